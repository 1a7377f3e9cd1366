#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/physical_type.h"

namespace cellfill {

// The new value of one cell.
struct CellPatch {
  std::size_t row;       // An index among the input's data rows.
  std::uint32_t column;  // Added columns are numbered after the input's columns.
  bool is_seen_value;    // An observed cell of the column has this value.
  double number;         // NaN unless the column is numeric.
  std::string text;  // Empty makes the cell null, which only converters and Arrow output support.
  bool is_highlighted = true;  // Applies to formats that have cell styles.
  bool is_formula = false;     // `text` is a spreadsheet formula, with its equals sign.
  std::string note{};  // Its confidence and reason. Set only for a writer that can store notes.

  [[nodiscard]] std::string format_plain(PhysicalType storage) const {
    return text.empty() ? text : format_plain_text(storage, text, number);
  }
};

struct AddedColumn {
  std::string name;
  std::string default_text;  // The plain text of a cell without a CellPatch. Empty means null.
};

// The changes to a table: a sparse overlay that each TableWriter renders in its format.
struct TablePatch {
  // Returns the cells before `end_row` that no earlier call returned, by row and then column. They
  // are computed on demand, so a writer's memory is bounded by the rows that it requests at once.
  std::function<std::vector<CellPatch>(std::size_t end_row)> take_cells;
  std::vector<AddedColumn> added_columns;
  // Every column index, in output order. The input's columns keep their relative order. A writer
  // that cannot move existing cells ignores this, and appends the added columns in index order.
  std::vector<std::size_t> column_order;
  // By column, added ones included. A column that was not read has the kind `empty`.
  Schema schema;
  std::set<std::size_t> fillable_columns;  // The columns that may receive a value.
  // If not empty, by column: the field that a converter to delimited text writes for a null.
  std::vector<std::string> null_texts;
};

// Adds a boolean column NAME_filled after each of `source_columns`, which is true where the patch
// sets the source cell. `input_names` are the input's column names. Set `take_cells` first.
void add_indicator_columns(TablePatch& patch, std::vector<std::string> input_names,
                           const std::set<std::size_t>& source_columns);

// The type of a patched cell in a format whose cells each have their own type.
PhysicalType select_cell_type(const CellPatch& cell, PhysicalType column_type, const Field& field);

// Removes the cells of `row` from the front of `cells`, and returns them.
std::span<const CellPatch> take_row(std::span<const CellPatch>& cells, std::size_t row);

}  // namespace cellfill
