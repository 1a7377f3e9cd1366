#pragma once

#include <map>

#include "io/table_reader.h"
#include "io/xlsx/formula.h"

namespace cellfill {

// What the formulas of a sheet imply about its table. Rows and columns are the table's indexes.
// Threads may share it.
class SheetFormulas {
 public:
  using CellIndex = std::pair<std::size_t, std::size_t>;  // The row and the column.

  // `rows` has the sheet row of each table row. The arguments must outlive the object.
  SheetFormulas(const Worksheet& sheet, std::span<const std::size_t> rows, std::size_t first_column,
                std::span<const std::string> names);

  // Whether a formula of the row sums only other rows of its own column.
  [[nodiscard]] bool is_subtotal(std::size_t row) const { return is_subtotal_[row]; }
  // The cells with a missing-value token that are in the range of a sum.
  [[nodiscard]] std::vector<CellIndex> find_summed_tokens() const;
  // The columns of `row` whose formulas read a missing cell: one of this row, also through other
  // formulas, or a single cell of another row. An aggregate of other rows stays usable.
  [[nodiscard]] std::vector<std::size_t> find_unknown_results(std::size_t row) const;

  // Finds the columns in which most records have a formula. `roles` must outlive the object.
  void index_formula_columns(std::span<const RowRole> roles);
  // Returns nullopt unless `column` is such a column.
  [[nodiscard]] std::optional<ColumnFormula> find_column_formula(std::size_t row,
                                                                 std::size_t column) const;
  // Whether blanks stand for zero, as in a discount column: the column has many of them and no
  // zero, and formulas that read them have a nonzero result. Call index_formula_columns() first.
  [[nodiscard]] bool is_blank_zero(std::size_t column) const;

 private:
  struct FormulaColumn {
    std::vector<std::uint32_t> rows;   // The records that have a formula, ascending.
    std::size_t value_count = 0;       // The records that have a formula or a constant.
    std::size_t used_blank_count = 0;  // The blanks that a formula with a nonzero result reads.
    bool has_zero = false;
  };

  [[nodiscard]] FormulaInputs get_inputs(CellAddress address) const;
  void count_used_blanks(std::size_t sheet_row);
  [[nodiscard]] bool is_missing(CellAddress address) const;
  [[nodiscard]] std::optional<std::size_t> find_row(std::size_t sheet_row) const;
  // The formula of `source_row` as `row` would have it, or an empty text if it does not apply.
  [[nodiscard]] std::string copy_to_row(std::size_t source_row, std::size_t row,
                                        std::size_t column) const;

  const Worksheet& sheet_;
  std::span<const std::size_t> rows_;
  std::size_t first_column_;
  std::size_t column_count_;
  std::map<std::string_view, std::size_t> columns_by_name_;
  std::vector<bool> is_subtotal_;
  std::vector<CellRange> summed_ranges_;
  std::span<const RowRole> roles_;
  std::vector<std::uint32_t>
      section_ids_;  // By row. Headings, subtotals and spacers end a section.
  std::vector<FormulaColumn> formula_columns_;
};

}  // namespace cellfill
