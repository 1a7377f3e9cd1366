#include "io/sql/table_update.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "io/physical_type.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr int kEvidenceTableFormat = 1;
constexpr std::size_t kMaxHashedColumnCount = 100;  // SQLite limits a function's arguments.

std::size_t query_count(Connection& connection, const std::string& sql,
                        const std::vector<std::string>& parameters = {}) {
  return parse_plain<std::size_t>(connection.query_value(sql, parameters)).value_or(0);
}

std::string format_key_names(const SqlTable& table) {
  const auto quote_name = [](const SqlColumn& column) { return quote_identifier(column.name); };
  return fmt::to_string(fmt::join(table.key | std::views::transform(quote_name), ", "));
}

// Recognizes a row of `t` after VACUUM has renumbered the rowids.
std::string format_row_hash_expression(const SqlTable& table) {
  std::vector<std::string> parts;
  for (const SqlColumn& column : table.columns | std::views::take(kMaxHashedColumnCount))
    parts.push_back("quote(" + column.format_read_expression() + ')');
  return fmt::format("cellfill_hash(concat_ws(',', {}))", fmt::join(parts, ", "));
}

}  // namespace

void check_table_key(const SqlTable& table) {
  if (!table.key.empty()) return;
  throw Error(fmt::format("{} has no primary key, so its rows cannot be updated.",
                          quote_text(table.display_name)),
              "Add a primary key, or name a file with " + cite_option("--output") + '.');
}

TableUpdate::TableUpdate(const std::string& location, const std::string& table_name)
    : connection_(open_connection(location)) {
  connection_->begin_transaction(true);
  table_ = describe_table(*connection_, find_table(*connection_, table_name));
  check_table_key(table_);
  evidence_table_ = quote_identifier(table_.schema) + '.' + quote_identifier(kEvidenceTableName);
  if (connection_->is_sqlite()) {
    // Releases the read lock, which would block other writers while the cells are computed.
    connection_->execute("COMMIT");
    connection_->execute("BEGIN");
  }
  // A SQLite column without a type keeps each value's own.
  connection_->execute(fmt::format(
      "CREATE TEMPORARY TABLE cellfill_patch (row_key text, column_name text, expected {0}, "
      "replacement {0}, evidence text) {1}",
      connection_->is_sqlite() ? "" : "text", connection_->is_sqlite() ? "" : "ON COMMIT DROP"));
}

void TableUpdate::check_same_table(const SqlTable& snapshot_table) const {
  if (snapshot_table.identity == table_.identity &&
      format_key_names(snapshot_table) == format_key_names(table_))
    return;
  throw Error(fmt::format("{} is not the table that was read: it is in another database, or was "
                          "restarted, altered or vacuumed during the run.",
                          quote_text(table_.display_name)),
              "Run again, with the same database as input and output.");
}

void TableUpdate::stage_cells(std::span<const SqlValue> values) {
  if (!values.empty()) connection_->insert_rows("cellfill_patch", kStagedValueCount, values);
}

// Runs take turns from here on, so that each gets its own number.
void TableUpdate::lock_evidence_table() {
  if (!connection_->is_sqlite()) {
    connection_->execute("SELECT pg_advisory_xact_lock(hashtext($1))", {evidence_table_});
    return;
  }
  connection_->execute("COMMIT");  // It has written only the temporary table.
  connection_->execute("BEGIN IMMEDIATE");
  check_same_table(describe_table(*connection_, table_));
}

bool TableUpdate::has_evidence_table() const {
  return std::ranges::contains(list_tables(*connection_), evidence_table_, &SqlTableName::quote);
}

std::size_t TableUpdate::find_last_run() const {
  if (!has_evidence_table()) return 0;
  return query_count(*connection_,
                     "SELECT max(run) FROM " + evidence_table_ + " WHERE table_name = $1",
                     {table_.name});
}

// The parameters are the names of `staged_columns_`.
std::string TableUpdate::format_cell_expression() const {
  std::string expression = "CASE p.column_name";
  for (const auto& [i, column] : std::views::enumerate(staged_columns_))
    expression += fmt::format(" WHEN ${} THEN {}", i + 1, column.format_read_expression());
  return expression + " END";
}

// Afterwards, cellfill_patch has only the cells that were written.
DatabaseChange TableUpdate::replace_cells() {
  Connection& connection = *connection_;
  const bool is_sqlite = connection.is_sqlite();
  std::vector<std::string> names;
  connection.execute("SELECT DISTINCT column_name FROM cellfill_patch", {}, [&](SqlRow row) {
    const auto column = std::ranges::find(table_.columns, row[0].text, &SqlColumn::name);
    if (column == table_.columns.end()) {
      throw Error(fmt::format("{} no longer has the column {}.", quote_text(table_.display_name),
                              quote_text(row[0].text)),
                  "Give the column its earlier name.");
    }
    staged_columns_.push_back(*column);
    names.push_back(column->name);
  });
  DatabaseChange change{.table = table_.display_name};
  if (names.empty()) return change;
  const std::string target = table_.quote() + " AS t";
  const std::string key_condition = table_.format_key_condition("p.row_key");
  if (!is_sqlite) {
    connection.execute("ANALYZE cellfill_patch");
    connection.execute(fmt::format(
        "SELECT count(*) FROM (SELECT FROM {} WHERE EXISTS (SELECT FROM cellfill_patch p WHERE {}) "
        "FOR NO KEY UPDATE) locked",
        target, key_condition));
  }
  change.skipped_count = connection.execute(
      fmt::format("DELETE FROM cellfill_patch AS p WHERE NOT EXISTS (SELECT 1 FROM {} WHERE {} AND "
                  "{} IS NOT DISTINCT FROM p.expected)",
                  target, key_condition, format_cell_expression()),
      names);
  // One update for each row, so that a constraint on several columns sees all its new values.
  std::vector<std::string> pivot_columns;
  std::vector<std::string> assignments;
  for (const auto& [i, column] : std::views::enumerate(staged_columns_)) {
    pivot_columns.push_back(
        fmt::format("count(*) FILTER (WHERE column_name = ${0}) AS count{0}, "
                    "max(replacement) FILTER (WHERE column_name = ${0}) AS value{0}",
                    i + 1));
    assignments.push_back(fmt::format("{0} = CASE p.count{1} WHEN 0 THEN t.{0} ELSE {2} END",
                                      quote_identifier(column.name), i + 1,
                                      column.format_cast(fmt::format("p.value{}", i + 1))));
  }
  // OR ABORT overrides a table's ON CONFLICT REPLACE, which would delete other rows.
  const std::size_t updated_row_count = connection.execute(
      fmt::format("UPDATE {} {} SET {} FROM (SELECT row_key, {} FROM cellfill_patch GROUP BY "
                  "row_key) AS p WHERE {}",
                  is_sqlite ? "OR ABORT" : "", target, fmt::join(assignments, ", "),
                  fmt::join(pivot_columns, ", "), key_condition),
      names);
  const std::size_t expected_row_count =
      query_count(connection, "SELECT count(DISTINCT row_key) FROM cellfill_patch");
  if (updated_row_count != expected_row_count) {
    throw Error(fmt::format("the update of {} reached {} rows in place of {}.",
                            quote_text(table_.display_name), updated_row_count, expected_row_count),
                "Check the table's triggers, rules, row policies and child tables.");
  }
  if (!is_sqlite) connection.execute("SET CONSTRAINTS ALL IMMEDIATE");
  change.written_count = query_count(connection, "SELECT count(*) FROM cellfill_patch");
  return change;
}

DatabaseChange TableUpdate::write_staged_cells() {
  lock_evidence_table();
  DatabaseChange change = replace_cells();
  if (change.written_count == 0) return change;
  const bool is_sqlite = connection_->is_sqlite();
  change.run = find_last_run() + 1;
  if (!has_evidence_table()) {
    connection_->execute(fmt::format(
        "CREATE TABLE {0} (format integer NOT NULL, table_name text NOT NULL, run integer NOT "
        "NULL, "
        "filled_at {1} NOT NULL, key_columns text NOT NULL, row_key text NOT NULL, column_name "
        "text "
        "NOT NULL, original {2}, value {2}, confidence double precision, source text, evidence "
        "{3}{4})",
        evidence_table_, is_sqlite ? "text" : "timestamptz", is_sqlite ? "" : "text",
        is_sqlite ? "text" : "json", is_sqlite ? ", schema_version text, row_hash integer" : ""));
    connection_->execute(fmt::format("CREATE INDEX cellfill_evidence_run ON {} (table_name, run)",
                                     is_sqlite ? kEvidenceTableName : evidence_table_));
  }
  std::vector<std::string> parameters(staged_columns_.size());
  std::ranges::transform(staged_columns_, parameters.begin(), &SqlColumn::name);
  parameters.append_range(std::array{table_.name, format_key_names(table_)});
  std::string rowid_values = is_sqlite ? ", NULL, NULL" : "";
  if (table_.is_key_rowid) {
    rowid_values = fmt::format(", {}, {}", query_count(*connection_, "PRAGMA schema_version"),
                               format_row_hash_expression(table_));
  }
  // The value is read back, so that it is in the form in which the database stores it.
  connection_->execute(
      fmt::format("INSERT INTO {0} SELECT {1}, ${2}, {3}, CURRENT_TIMESTAMP, ${4}, p.row_key, "
                  "p.column_name, p.expected, {5}, CAST({6} ->> 'confidence' AS double precision), "
                  "{6} ->> 'source', {6}{7} FROM cellfill_patch AS p JOIN {8} AS t ON {9}",
                  evidence_table_, kEvidenceTableFormat, parameters.size() - 1, change.run,
                  parameters.size(), format_cell_expression(),
                  is_sqlite ? "p.evidence" : "p.evidence::json", rowid_values, table_.quote(),
                  table_.format_key_condition("p.row_key")),
      parameters);
  return change;
}

DatabaseChange TableUpdate::undo_last_run() {
  lock_evidence_table();
  const std::size_t run = find_last_run();
  if (run == 0) {
    throw Error(fmt::format("{} has no run to undo for table {}.", kEvidenceTableName,
                            quote_text(table_.display_name)),
                "Only a fill or apply whose output is the database can be undone.");
  }
  const std::string run_rows =
      fmt::format("FROM {} AS e WHERE table_name = $1 AND run = {}", evidence_table_, run);
  connection_->execute("SELECT format, key_columns " + run_rows + " LIMIT 1", {table_.name},
                       [&](SqlRow row) {
                         if (row[0].text != std::to_string(kEvidenceTableFormat))
                           throw Error("a newer cellfill wrote the last run.", "Upgrade.");
                         if (row[1].text == format_key_names(table_)) return;
                         throw Error(fmt::format("the key was {} at the last run, and is now {}.",
                                                 row[1].text, format_key_names(table_)),
                                     "Restore the earlier key.");
                       });
  // After a change of the schema version, a rowid counts only if its row is wholly unchanged.
  const std::string row_condition =
      table_.is_key_rowid
          ? fmt::format(
                " AND (schema_version = {} OR row_hash = (SELECT {} FROM {} AS t WHERE {}))",
                parse_plain<std::size_t>(table_.identity).value_or(0),
                format_row_hash_expression(table_), table_.quote(),
                table_.format_key_condition("e.row_key"))
          : "";
  connection_->execute(
      "INSERT INTO cellfill_patch SELECT row_key, column_name, value, original, NULL " + run_rows +
          row_condition,
      {table_.name});
  DatabaseChange change = replace_cells();
  change.run = run;
  change.skipped_count =
      connection_->execute("DELETE " + run_rows, {table_.name}) - change.written_count;
  return change;
}

void TableUpdate::commit() { connection_->execute("COMMIT"); }

}  // namespace cellfill
