#include "io/sql/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "io/physical_type.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Each returns the schema, the name, whether the name alone denotes it, and whether it is a base
// table.
constexpr const char* kSqliteTablesQuery = R"(
  SELECT schema, name, 1, type = 'table' FROM pragma_table_list
  WHERE schema = 'main' AND type <> 'shadow' AND name NOT GLOB 'sqlite_*' ORDER BY name)";
constexpr const char* kPostgresqlTablesQuery = R"(
  SELECT nspname, relname, pg_table_is_visible(c.oid)::int,
         (relkind IN ('r', 'p', 'm') AND NOT relispartition)::int
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND nspname !~ '^pg_|^information_schema$'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
  ORDER BY 1, 2)";

// Each returns the name, the position in the primary key or 0, whether the column is generated, and
// its type. PostgreSQL's resolves a domain, and adds the modifier, the category and the SQL name.
constexpr const char* kSqliteColumnsQuery = R"(
  SELECT name, pk, hidden > 1, upper(type) FROM pragma_table_xinfo($1, 'main') WHERE hidden <> 1)";
constexpr const char* kPostgresqlColumnsQuery = R"(
  SELECT attname, coalesce(array_position(conkey, attnum), 0),
         (attgenerated <> '' OR attidentity = 'a')::int, b.typname,
         CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE atttypmod END, b.typcategory,
         format_type(b.oid, -1)
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
  JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
  LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
  WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum)";

// By SQLite's rules of affinity. The reader widens it where the values need that.
std::string select_sqlite_format(std::string_view type) {
  if (type.contains("INT")) return "l";
  return type.contains("REAL") || type.contains("FLOA") || type.contains("DOUB") ? "g" : "u";
}

void set_postgresql_type(SqlColumn& column, std::string_view type, int modifier, char category) {
  static const std::map<std::string_view, std::string_view> formats{{"int2", "s"},
                                                                    {"int4", "i"},
                                                                    {"int8", "l"},
                                                                    {"float4", "f"},
                                                                    {"float8", "g"},
                                                                    {"numeric", "g"},
                                                                    {"bool", "b"},
                                                                    {"date", "tdD"},
                                                                    {"time", "ttu"},
                                                                    {"timestamp", "tsu:"},
                                                                    {"timestamptz", "tsu:UTC"}};
  const int size = modifier - 4;  // A modifier includes the length of a value's header.
  const int precision = size >> 16;
  const int scale = size & 0x7ff;
  if (type == "numeric" && size > 0 && precision <= 38 && scale <= precision) {
    column.arrow_format = fmt::format("d:{},{}", precision, scale);
  } else if (const auto format = formats.find(type); format != formats.end()) {
    column.arrow_format = format->second;
  } else if (category == 'S') {
    column.arrow_format = "u";
    if (size > 0) column.max_length = size;
  } else if (type == "uuid" || std::string_view("DEINT").contains(category)) {
    column.arrow_format = "u";  // An enum, a network address, money or an interval.
    column.accepts_any_text = false;
  }
}

// A SQLite primary key may contain nulls, and then identifies no row.
void add_sqlite_rowid(Connection& connection, SqlTable& table) {
  if (connection
          .query_value("SELECT 1 FROM pragma_table_list($1) WHERE type = 'table' AND NOT wr",
                       {table.name})
          .empty())
    return;
  for (const std::string name : {"rowid", "_rowid_", "oid"}) {
    if (std::ranges::contains(table.columns, name,
                              [](const SqlColumn& column) { return normalize_text(column.name); }))
      continue;
    table.order_clause = "ORDER BY t." + name;
    const auto has_null = [&](const SqlColumn& column) {
      return !connection
                  .query_value(fmt::format("SELECT 1 FROM {} t WHERE {} IS NULL LIMIT 1",
                                           table.quote(), column.format_read_expression()))
                  .empty();
    };
    if (!table.key.empty() && std::ranges::none_of(table.key, has_null)) return;
    table.key = {{.name = name}};
    table.is_key_rowid = true;
    table.identity = connection.query_value("PRAGMA schema_version");
    return;
  }
}

}  // namespace

std::string SqlColumn::format_read_expression() const {
  const std::string reference = "t." + quote_identifier(name);
  return cast_type.empty() ? reference : "CAST(" + reference + " AS text)";
}

std::string SqlColumn::format_cast(const std::string& expression) const {
  return cast_type.empty() ? expression : fmt::format("CAST({} AS {})", expression, cast_type);
}

std::string SqlTable::format_key_expression() const {
  const bool is_sqlite = key.front().cast_type.empty();
  std::vector<std::string> parts;
  for (const SqlColumn& column : key) {
    const std::string value = column.format_read_expression();
    parts.push_back(is_sqlite ? fmt::format("CASE typeof({0}) WHEN 'blob' THEN "
                                            "json_object('hex', hex({0})) ELSE {0} END",
                                            value)
                              : value);
  }
  return is_sqlite ? fmt::format("json_array({})", fmt::join(parts, ", "))
                   : fmt::format("to_json(ARRAY[{}])", fmt::join(parts, ", "));
}

std::string SqlTable::format_key_condition(std::string_view row_key) const {
  std::vector<std::string> terms;
  for (const SqlColumn& column : key) {
    const std::size_t i = terms.size();
    terms.push_back(fmt::format(
        "t.{} = {}", quote_identifier(column.name),
        column.cast_type.empty()
            ? fmt::format("coalesce(unhex({0} ->> '$[{1}].hex'), {0} ->> {1})", row_key, i)
            : column.format_cast(fmt::format("{}::json ->> {}", row_key, i))));
  }
  return fmt::to_string(fmt::join(terms, " AND "));
}

std::vector<SqlTableName> list_tables(Connection& connection) {
  std::vector<SqlTableName> tables;
  connection.execute(
      connection.is_sqlite() ? kSqliteTablesQuery : kPostgresqlTablesQuery, {}, [&](SqlRow row) {
        const std::string schema(row[0].text);
        const std::string name(row[1].text);
        tables.push_back(
            {schema, name, row[2].text == "1" ? name : schema + '.' + name, row[3].text == "1"});
      });
  return tables;
}

SqlTableName find_table(Connection& connection, const std::string& name) {
  std::vector<SqlTableName> tables = list_tables(connection);
  if (name.empty()) {
    std::erase_if(tables, [](const SqlTableName& t) { return t.name == kEvidenceTableName; });
    if (tables.size() == 1) return tables[0];
  }
  if (tables.empty())
    throw Error("the database has no table that can be read.", "Check its name and privileges.");
  const auto get_full_name = [](const SqlTableName& t) { return t.schema + '.' + t.name; };
  for (const auto& matches : std::to_array<std::function<bool(const SqlTableName&)>>({
           [&](const auto& t) { return t.display_name == name; },
           [&](const auto& t) { return get_full_name(t) == name; },
           [&](const auto& t) {
             return normalize_text(t.display_name) == normalize_text(name) ||
                    normalize_text(get_full_name(t)) == normalize_text(name);
           },
       })) {
    if (std::ranges::count_if(tables, matches) == 1) return *std::ranges::find_if(tables, matches);
  }
  std::vector<std::string> names(tables.size());
  std::ranges::transform(tables, names.begin(), &SqlTableName::display_name);
  if (name.empty()) {
    throw Error(fmt::format("the database has {} tables: {}.", names.size(),
                            truncate_for_display(join_list(names, "and"), 300)),
                "Name one with " + cite_option("--table") + '.');
  }
  throw Error(fmt::format("there is no table {} that can be read.", quote_text(name)),
              suggest_name(name, names));
}

SqlTable describe_table(Connection& connection, const SqlTableName& name) {
  SqlTable table{name};
  const bool is_sqlite = connection.is_sqlite();
  std::map<int, SqlColumn> key_by_position;
  const auto add_column = [&](SqlRow row) {
    const int key_position = parse_plain<int>(row[1].text).value_or(0);
    SqlColumn column{.name = std::string(row[0].text),
                     .is_writable = key_position == 0 && row[2].text == "0"};
    if (is_sqlite) {
      column.arrow_format = select_sqlite_format(row[3].text);
    } else {
      column.cast_type = row[6].text;
      set_postgresql_type(column, row[3].text, parse_plain<int>(row[4].text).value_or(-1),
                          row[5].text[0]);
    }
    if (key_position > 0) key_by_position[key_position] = column;
    table.columns.push_back(std::move(column));
  };
  connection.execute(is_sqlite ? kSqliteColumnsQuery : kPostgresqlColumnsQuery,
                     {is_sqlite ? table.name : table.quote()}, add_column);
  if (table.columns.empty())
    throw Error("table " + quote_text(table.display_name) + " has no column.", "Name another.");
  for (const auto& [position, column] : key_by_position) {
    table.key.push_back(column);
    table.order_clause += (position == 1 ? "ORDER BY t." : ", t.") + quote_identifier(column.name);
  }
  if (is_sqlite) {
    add_sqlite_rowid(connection, table);
  } else {
    table.identity = connection.query_value(
        "SELECT concat_ws(' ', pg_postmaster_start_time(), current_database(), $1::regclass::oid)",
        {table.quote()});
  }
  return table;
}

}  // namespace cellfill
