#pragma once

#include <vector>

#include "table/table.h"

namespace cellfill {

// The leading columns of a pivot export, each of which has a label only in a group's first row.
struct PivotLayout {
  std::vector<std::size_t> label_columns;  // Outermost first. Empty for any other table.
  std::size_t item_column = 0;             // The next column, whose order restarts in each group.
};

// Masking cannot validate a fill-down, so the layout needs structural proof: in the file's row
// order, the items ascend between labels and restart at them, and outer labels start inner groups.
PivotLayout find_pivot_layout(const Table& table);

}  // namespace cellfill
