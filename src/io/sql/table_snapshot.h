#pragma once

#include "file/snapshot.h"
#include "io/arrow/structs.h"
#include "io/sql/catalog.h"

namespace cellfill {

// The rows of one query of a table, as the database returned them, and as Arrow batches that are
// decoded on demand. A large snapshot lives in a temporary file, so no transaction stays open while
// the models train.
class TableSnapshot final : public Batches {
 public:
  // Reads at most `max_row_count` rows. Throws Error for text that is not UTF-8.
  TableSnapshot(Connection& connection, SqlTable table, std::size_t max_row_count);

  // The columns have the formats that their values need.
  [[nodiscard]] const SqlTable& get_table() const { return table_; }
  // Sets `values` to the row's cells, followed by its key if the table has one.
  void read_row(std::size_t row, std::vector<SqlValue>& values) const;
  // Whether SQLite stores any cell of `column` as a number.
  [[nodiscard]] bool has_numbers(std::size_t column) const { return contents_[column].has_number; }

  [[nodiscard]] Shared<ArrowSchema> get_schema() const override;
  [[nodiscard]] std::vector<std::size_t> get_batch_sizes() const override;
  [[nodiscard]] Shared<ArrowArray> read_batch(std::size_t batch) const override;

 private:
  struct ColumnContents {
    bool has_null = false;
    bool has_number = false;
    bool has_real = false;
    bool has_blob = false;
    bool has_wide_integer = false;  // One that a double would round.
    bool needs_text = false;        // A value does not fit a type other than text.
  };

  void observe_sqlite_value(const SqlValue& value, std::size_t column);
  void observe_postgresql_value(const SqlValue& value, std::size_t column);
  [[nodiscard]] std::size_t get_batch_row_count() const;

  SqlTable table_;
  bool is_sqlite_;
  std::vector<ColumnContents> contents_;
  PageReleaser page_releaser_;
  Bytes bytes_;  // For each value: its type, its length and its text.
  std::vector<std::size_t> row_offsets_;
};

}  // namespace cellfill
