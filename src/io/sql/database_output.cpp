#include "io/sql/database_output.h"

#include <fmt/format.h>
#include <filesystem>

#include "base/option_marks.h"
#include "base/option_text.h"
#include "base/url.h"
#include "cellfill/error.h"
#include "io/sql/table_update.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kStagedRowCount = 8192;  // Bounds the evidence that is in memory at once.

class DatabaseOutput final : public TableOutput {
 public:
  DatabaseOutput(const TableReader& reader, const TableSnapshot& snapshot, std::string location)
      : location_(std::move(location)), reader_(reader), snapshot_(snapshot) {
    // A wrong URL or a table without a key fails before any training.
    check_table_key(snapshot.get_table());
    run_in_transaction([&] { begin_update(); });
    update_.reset();
  }

  [[nodiscard]] OutputTraits get_traits() const override {
    return {.note_format = NoteFormat::json};
  }

  void write_table(const TablePatch& patch) override {
    if (!patch.added_columns.empty()) {
      throw UsageError(
          fmt::format("the run would add the column {}, and a table's columns are never changed.",
                      quote_text(patch.added_columns[0].name)),
          "Add the column first, or write a file. The table cellfill_evidence marks filled cells.");
    }
    run_in_transaction([&] {
      begin_update();
      for (std::size_t row = 0; row < reader_.get_row_count(); row += kStagedRowCount)
        stage_cells(patch.take_cells(std::min(reader_.get_row_count(), row + kStagedRowCount)));
    });
  }

  void finish() override {
    run_in_transaction([&] { change_ = update_->write_staged_cells(); });
  }

  void commit(Summary& summary) override {
    try {
      update_->commit();
    } catch (const Error& error) {
      throw Error({location_, ""}, "the commit failed: " + get_marked_finding(error),
                  fmt::format("The table is unchanged, unless cellfill_evidence has run {}. {}",
                              change_.run, get_marked_remedy(error)));
    }
    update_.reset();
    summary.database = change_;
  }

 private:
  void begin_update() {
    update_ = std::make_unique<TableUpdate>(location_, snapshot_.get_table().display_name);
    update_->check_same_table(snapshot_.get_table());
  }

  static void run_in_transaction(const std::function<void()>& step) {
    try {
      step();
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      throw Error(error.place(), get_marked_finding(error),
                  "Nothing was changed. " + get_marked_remedy(error));
    }
  }

  [[nodiscard]] SqlValue::Type select_value_type(std::size_t column, std::string_view text) const {
    if (!snapshot_.has_numbers(column)) return SqlValue::Type::text;
    if (is_valid_text(PhysicalType::integer, text) &&
        reader_.get_physical_type(column) != PhysicalType::number)
      return SqlValue::Type::integer;
    return is_valid_text(PhysicalType::number, text) ? SqlValue::Type::real : SqlValue::Type::text;
  }

  void stage_cells(std::span<const CellPatch> cells) {
    constexpr SqlValue::Type kText = SqlValue::Type::text;
    std::vector<std::string> texts(cells.size());
    std::vector<SqlValue> values;
    std::vector<SqlValue> row;
    values.reserve(cells.size() * TableUpdate::kStagedValueCount);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const CellPatch& cell = cells[i];
      if (i == 0 || cell.row != cells[i - 1].row) snapshot_.read_row(cell.row, row);
      texts[i] = cell.format_plain(reader_.get_physical_type(cell.column));
      values.insert(values.end(),
                    {{kText, row.back().text},
                     {kText, snapshot_.get_table().columns[cell.column].name},
                     row[cell.column],
                     {select_value_type(cell.column, texts[i]), unescape_string(texts[i])},
                     {kText, trim(cell.note)}});
    }
    update_->stage_cells(values);
  }

  std::string location_;
  const TableReader& reader_;
  const TableSnapshot& snapshot_;
  std::unique_ptr<TableUpdate> update_;
  DatabaseChange change_;
};

}  // namespace

std::unique_ptr<TableOutput> create_database_output(const TableReader& reader,
                                                    const TableSnapshot& snapshot,
                                                    const std::string& input_location,
                                                    const std::string& output_location) {
  std::error_code error;
  if (!(is_url(input_location) && is_url(output_location)) &&
      !std::filesystem::equivalent(input_location, output_location, error)) {
    throw UsageError({output_location, ""},
                     cite_option("--output") + " names another database than the input.",
                     "To fill a copy, copy the database first, and name the copy as both.");
  }
  return std::make_unique<DatabaseOutput>(reader, snapshot, output_location);
}

}  // namespace cellfill
