#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/table_reader.h"

// Finds the section headings and subtotals inside a table, from the text of its cells.
namespace cellfill {

// A report has few rows, so a table with more cells than this is not searched.
inline constexpr std::size_t kMaxSectionSearchCellCount = 500'000;

struct SectionLayout {
  std::vector<RowRole> roles;  // By row.
  // The (row, column) of each missing-value token in a column of a section that has a total.
  std::vector<std::pair<std::size_t, std::size_t>> summed_tokens;
};

// `cells` has all rows, in column-major order. `roles` has the roles that the file declares, by
// row. `rows_after_spacers` are the ascending indexes of the rows that follow an empty row.
SectionLayout find_sections(std::span<const std::string_view> cells, std::vector<RowRole> roles,
                            std::span<const std::size_t> rows_after_spacers, char decimal_mark);

}  // namespace cellfill
