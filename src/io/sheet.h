#pragma once

#include <string>
#include <vector>

#include "io/layout.h"

namespace cellfill {

inline constexpr std::size_t kMaxSheetRowCount = 1 << 20;
inline constexpr std::size_t kMaxSheetColumnCount = 1 << 14;
// Includes the blank cells before the last cell of each row.
inline constexpr std::size_t kMaxSheetCellCount = 30'000'000;

struct CellAddress {
  std::size_t row = 0;  // Both indexes are zero-based.
  std::size_t column = 0;
  auto operator<=>(const CellAddress&) const = default;
};

struct CellRange {
  CellAddress first;
  CellAddress last;  // Inclusive.
};

CellAddress parse_cell_address(std::string_view reference);  // "B7" is {6, 1}.
CellRange parse_cell_range(std::string_view reference);      // Accepts "B7:C9" and "B7".
std::string format_cell_address(CellAddress address);
std::string format_cell_range(const CellRange& range);

// Throws Error if `address` or `cell_count` exceeds a limit of a sheet.
void check_sheet_limits(CellAddress address, std::size_t cell_count);

// A dense grid of text, from which the lake extracts tables. Dates are ISO 8601.
struct Sheet {
  std::string name;
  std::vector<Line> rows;
  std::vector<CellRange> merges;
  std::size_t cells = 0;  // The sum of the row lengths.

  // Grows the grid to contain `address`. Throws Error if that exceeds a limit.
  std::string& at(CellAddress address);
  // Copies the first cell of each merged range into the other cells of the range.
  void expand_merged_ranges();
};

}  // namespace cellfill
