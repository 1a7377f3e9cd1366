#pragma once

#include <deque>
#include <ranges>

#include "io/xlsx/workbook.h"

namespace cellfill {

// Streams the rows of a sheet part, and resolves the indexes that the XML may leave implicit.
// Throws Error if rows or cells are out of order, or exceed the limits of a sheet.
class RowReader : public XmlChildReader {
 public:
  RowReader(const Zip& zip, const std::string& part) : XmlChildReader(zip, part, "sheetData") {}

  // Returns the next row element, or a null node after the last.
  pugi::xml_node read_row();
  [[nodiscard]] std::size_t get_row_index() const { return row_index_; }
  // The cell elements of the current row, each with its column index.
  [[nodiscard]] const std::vector<std::pair<std::size_t, pugi::xml_node>>& get_cells() const {
    return cells_;
  }

 private:
  std::size_t row_index_ = SIZE_MAX;
  std::vector<std::pair<std::size_t, pugi::xml_node>> cells_;
};

// A table that the workbook declares in a table part.
struct DeclaredTable {
  std::string part;
  CellRange range;  // Includes the header and totals rows.
  bool has_header = true;
  bool has_totals = false;
};

// The cells of one sheet that have a value or a formula, at 16 bytes each plus their text. Numbers
// are plain and exact, dates are ISO 8601, and durations are seconds. Threads may share it.
class Worksheet {
 public:
  struct Cell {
    std::uint32_t text_index;
    std::uint32_t style_index;
    std::uint16_t column;
    PhysicalType storage;
    bool is_shared_string : 1;
    bool is_error : 1;
    bool has_formula : 1;
  };
  struct Formula {
    std::string_view text;  // Without the equals sign.
    CellAddress origin;     // The cell that its relative references are written for.
    bool is_array = false;  // An array or data table formula, which its text does not define.
  };

  // `workbook` must outlive the worksheet. Throws Error.
  Worksheet(const Workbook& workbook, const Workbook::Entry& entry);

  [[nodiscard]] std::size_t get_row_count() const { return row_offsets_.size() - 1; }
  // Returns the cells in column order. Requires `row < get_row_count()`.
  [[nodiscard]] std::ranges::subrange<std::deque<Cell>::const_iterator> get_row(
      std::size_t row) const {
    return {cells_.begin() + row_offsets_[row], cells_.begin() + row_offsets_[row + 1]};
  }
  [[nodiscard]] const Cell* find_cell(CellAddress address) const;  // Null for a blank cell.
  [[nodiscard]] std::string_view get_text(const Cell& cell) const;
  // A cell of a shared formula returns the text and origin of the formula's first cell.
  [[nodiscard]] std::optional<Formula> find_formula(CellAddress address) const;

  [[nodiscard]] const std::vector<CellRange>& get_merged_ranges() const { return merged_ranges_; }
  // The multi-cell results of array, dynamic array and data table formulas.
  [[nodiscard]] const std::vector<CellRange>& get_array_ranges() const { return array_ranges_; }
  [[nodiscard]] const std::vector<DeclaredTable>& get_tables() const { return tables_; }

 private:
  struct FormulaEntry {
    CellAddress address;
    std::uint32_t text_index;
    std::optional<unsigned> shared_index;
    bool is_array = false;
  };

  void add_cell(CellAddress address, pugi::xml_node node);
  void add_formula(CellAddress address, pugi::xml_node node);
  void align_temporal_texts();
  void read_tables(const std::string& sheet_part);

  const Workbook* workbook_;
  StringPool texts_;
  std::deque<Cell> cells_;
  std::vector<std::uint32_t> row_offsets_{0};  // In `cells_`, and one past the last row.
  std::deque<FormulaEntry> formulas_;          // In address order.
  std::map<unsigned, FormulaEntry> shared_formulas_;
  std::vector<CellRange> merged_ranges_;
  std::vector<CellRange> array_ranges_;
  std::vector<DeclaredTable> tables_;
};

}  // namespace cellfill
