#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cellfill/options.h"
#include "io/table_reader.h"
#include "table/table.h"

namespace cellfill {

// An input as typed rows: a bounded sample to train on, and batches to fill. Ignored and nested
// columns are never read. A position is a row's index after sorting by series and time.
class Dataset {
 public:
  // Infers the schema, and sorts the rows by the series that the target columns with missing cells
  // form. With `considers_complete_columns`, the other target columns count too.
  Dataset(std::shared_ptr<const TableReader> reader, const TableOptions& table,
          const FillOptions& options, bool considers_complete_columns = false);
  // Maps a model's schema to the input, and takes no sample. An ignored column is read as null.
  Dataset(std::shared_ptr<const TableReader> reader, const TableOptions& table,
          const std::string& order_by, std::span<const std::string> group_by, Schema schema);

  [[nodiscard]] const TableReader& get_reader() const { return *reader_; }
  [[nodiscard]] const Schema& get_schema() const { return schema_; }
  [[nodiscard]] std::size_t get_row_count() const { return input_rows_.size(); }
  [[nodiscard]] const std::vector<std::string>& get_notes() const { return notes_; }
  // The names of the target columns that the input lacks. They follow its columns, and are empty.
  [[nodiscard]] std::vector<std::string> get_added_names() const {
    return {names_.begin() + std::ssize(reader_->get_column_names()), names_.end()};
  }

  // All rows of a small table, or else randomly placed runs of consecutive rows.
  [[nodiscard]] const Table& get_sample() const { return sample_; }
  [[nodiscard]] bool is_fully_sampled() const { return sample_.get_row_count() == get_row_count(); }
  // Reads a few thousand rows in the same way. It also serves a dataset that has no sample.
  [[nodiscard]] Table read_small_sample() const;
  // Reads those of the rows with `row_numbers` that exist.
  [[nodiscard]] Table read_numbered_rows(const std::set<std::size_t>& row_numbers) const;

  // Reads all rows, in a table that has only `columns`.
  [[nodiscard]] Table read_columns(std::span<const std::size_t> columns) const;
  [[nodiscard]] const SeriesKey& get_series_key() const { return series_key_; }

  // The sample, plus a few rows for each value of `columns` that is rare or absent in it.
  [[nodiscard]] Table sample_with_rare_values(std::span<const std::size_t> columns) const;

  // Returns the indexes of the named columns, or of all columns if `names` is empty.
  [[nodiscard]] std::vector<std::size_t> find_columns(std::span<const std::string> names) const;
  // Returns those of `columns` that have a missing cell, in ascending order.
  [[nodiscard]] std::vector<std::size_t> select_incomplete_columns(
      std::vector<std::size_t> columns) const;

  struct Batch {
    Table table;
    RowIndex begin;  // The rows outside [begin, end) serve only as neighbors.
    RowIndex end;
  };
  [[nodiscard]] std::size_t get_batch_count() const {
    return (get_row_count() + get_batch_size() - 1) / get_batch_size();
  }
  // The batch's table is empty if no column of `targets` has a missing cell in it, which is much
  // cheaper to check than to parse the rows.
  [[nodiscard]] Batch read_batch(std::size_t index, std::span<const std::size_t> targets) const;
  // Passes all rows to `visit`, in order, in tables that have only `columns`.
  void scan_rows(std::span<const std::size_t> columns,
                 const std::function<void(const Table&)>& visit) const;

  [[nodiscard]] std::size_t get_input_row(std::size_t position) const {
    return input_rows_[position];
  }
  [[nodiscard]] std::size_t get_input_column(std::size_t column) const {
    return input_columns_[column];
  }
  [[nodiscard]] bool is_reordered() const { return is_reordered_; }
  [[nodiscard]] bool has_column(std::size_t column) const {
    return input_columns_[column] != kAbsent;
  }

 private:
  static constexpr std::size_t kAbsent = SIZE_MAX;

  [[nodiscard]] std::size_t get_batch_size() const;
  [[nodiscard]] RawTable read_raw_table(std::span<const std::size_t> positions,
                                        std::span<const std::size_t> columns) const;
  // Returns those of `columns` that have a missing cell in the input's `rows`.
  [[nodiscard]] std::vector<std::size_t> scan_for_missing_cells(
      std::span<const std::size_t> rows, std::span<const std::size_t> columns) const;
  [[nodiscard]] Table read_typed_table(std::vector<std::size_t> positions) const;
  [[nodiscard]] std::size_t find_key_column(const std::string& name, std::string_view option) const;
  void find_series(const FillOptions& options, bool considers_complete_columns);
  void sort_rows(std::span<const std::size_t> finer_time_columns = {});
  void adapt_value_formats(const TableOptions& table);

  std::shared_ptr<const TableReader> reader_;
  std::vector<std::string> names_;          // The input's columns, then the added ones.
  std::vector<std::size_t> input_columns_;  // By schema column: an index in `names_`, or kAbsent.
  std::vector<std::size_t> input_rows_;     // By position.
  bool is_reordered_ = false;
  SeriesKey series_key_;
  Schema schema_;
  Table sample_;
  std::vector<std::string> notes_;
};

}  // namespace cellfill
