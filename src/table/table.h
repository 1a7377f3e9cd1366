#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "table/field.h"
#include "table/raw_table.h"
#include "table/series_key.h"

namespace cellfill {

using RowIndex = std::uint32_t;  // Within one Table.

inline constexpr std::size_t kMaxTextBytes = 65536;  // The prefix of a cell that learners read.

// A dictionary-encoded column of typed cells. Copies share storage until one masks a cell.
class Column {
 public:
  Column(Field field, RawColumn raw);

  [[nodiscard]] const Field& get_field() const { return values_->field; }
  [[nodiscard]] const std::string& get_name() const { return values_->field.name; }

  [[nodiscard]] bool is_null(RowIndex row) const { return get_key(row) == 0; }
  // Whether the cell is null and may be filled.
  [[nodiscard]] bool is_missing(RowIndex row) const {
    return values_->states[get_id(row)] == CellState::missing;
  }
  [[nodiscard]] bool is_censored(RowIndex row) const {
    return values_->states[get_id(row)] == CellState::censored;
  }
  [[nodiscard]] ValueHash get_key(RowIndex row) const { return values_->keys[get_id(row)]; }
  // NaN for a null cell, and for a cell that is not a number.
  [[nodiscard]] double get_number(RowIndex row) const { return values_->numbers[get_id(row)]; }
  // The trimmed text, or an empty one for a null cell.
  [[nodiscard]] std::string_view get_text(RowIndex row) const {
    return get_text_by_id(get_id(row));
  }
  // The input text. For a null cell it is the missing-value token.
  [[nodiscard]] const std::string& get_original_text(RowIndex row) const {
    return values_->texts[get_id(row)];
  }
  // Whether a learner can train on the cell: it is not null and, in a numeric column, it parses.
  [[nodiscard]] bool is_observed(RowIndex row) const {
    return get_field().is_numeric() ? !std::isnan(get_number(row)) : !is_null(row);
  }

  // Rows with identical text share a dictionary id, so a result for that text can be cached by id.
  [[nodiscard]] std::uint32_t get_id(RowIndex row) const { return (*ids_)[row]; }
  [[nodiscard]] std::size_t get_id_count() const { return values_->texts.size(); }
  [[nodiscard]] std::string_view get_text_by_id(std::uint32_t id) const;

  [[nodiscard]] std::size_t size() const { return ids_->size(); }
  [[nodiscard]] std::vector<RowIndex> get_observed_rows() const;
  [[nodiscard]] std::vector<RowIndex> get_null_rows() const;

  void mask_cell(RowIndex row);
  // Returns a copy in which each (row, text) pair of `cells` replaces that row's cell.
  [[nodiscard]] Column copy_with_cells(
      std::span<const std::pair<RowIndex, std::string>> cells) const;

 private:
  // A sentinel is read-only. A censored cell has a key, but no number.
  enum class CellState : std::uint8_t { present, missing, read_only, censored };
  struct Values {
    Field field;
    std::vector<std::string> texts;
    std::vector<ValueHash> keys;
    std::vector<double> numbers;
    std::vector<CellState> states;
  };

  std::shared_ptr<const Values> values_;
  std::shared_ptr<std::vector<std::uint32_t>> ids_;  // Copy-on-write.
};

// Rows in their logical order. It may be a batch or a sample of a larger table.
struct Table {
  std::vector<Column> columns;
  std::vector<std::size_t> row_numbers;  // In the input file, for messages.
  std::vector<std::size_t> positions;    // In the whole table's order; ascending.

  SeriesKey series_key;  // Empty unless the rows are in series order.

  Table() = default;
  // `raw` has the schema's columns, in its order. Without positions, the rows are consecutive.
  Table(const Schema& schema, RawTable raw, std::vector<std::size_t> positions = {});

  [[nodiscard]] std::size_t get_row_count() const { return row_numbers.size(); }
  [[nodiscard]] std::size_t get_column_count() const { return columns.size(); }
  const Column& operator[](std::size_t column) const { return columns[column]; }
};

}  // namespace cellfill
