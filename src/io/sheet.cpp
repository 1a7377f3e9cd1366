#include "io/sheet.h"

#include <algorithm>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "text/unicode.h"

namespace cellfill {

CellAddress parse_cell_address(std::string_view reference) {
  CellAddress address;
  for (const char c : reference.substr(0, 14)) {
    if (is_ascii_letter(c)) address.column = (address.column * 26) + (c & 31);
    if (is_digit(c)) address.row = (address.row * 10) + (c - '0');
  }
  return {address.row - 1, address.column - 1};
}

CellRange parse_cell_range(std::string_view reference) {
  const std::size_t colon = reference.find(':');
  return {parse_cell_address(reference.substr(0, colon)),
          parse_cell_address(reference.substr(colon + 1))};
}

std::string format_cell_address(CellAddress address) {
  std::string letters;
  for (std::size_t number = address.column + 1; number > 0; number = (number - 1) / 26)
    letters.insert(0, 1, static_cast<char>('A' + ((number - 1) % 26)));
  return letters + std::to_string(address.row + 1);
}

std::string format_cell_range(const CellRange& range) {
  return format_cell_address(range.first) + ':' + format_cell_address(range.last);
}

void check_sheet_limits(CellAddress address, std::size_t cell_count) {
  if (address.row < kMaxSheetRowCount && address.column < kMaxSheetColumnCount &&
      cell_count <= kMaxSheetCellCount)
    return;
  throw Error(fmt::format("at cell {}, the sheet exceeds the limit of 1,048,576 rows, 16,384 "
                          "columns or 30 million cells.",
                          format_cell_address(address)),
              "Use CSV or Parquet.");
}

std::string& Sheet::at(CellAddress address) {
  check_sheet_limits(address, cells);
  rows.resize(std::max(rows.size(), address.row + 1));
  Line& line = rows[address.row];
  if (line.size() <= address.column) {
    cells += address.column + 1 - line.size();
    line.resize(address.column + 1);
  }
  return line[address.column];
}

void Sheet::expand_merged_ranges() {
  std::size_t width = 0;
  for (const Line& line : rows) width = std::max(width, line.size());
  std::size_t budget = 4 * (cells + 100000);  // Bounds the overlapping ranges of a corrupt file.
  for (const auto& [first, last] : merges) {
    if (first.row >= rows.size() || first.column >= width) continue;
    const std::string text = at(first).substr(0, 1000);
    for (std::size_t row = first.row; row <= last.row && row < rows.size(); ++row) {
      for (std::size_t column = first.column; column <= last.column && column < width && budget > 0;
           ++column, --budget) {
        if (CellAddress{row, column} != first) at({row, column}) = text;
      }
    }
  }
}

}  // namespace cellfill
