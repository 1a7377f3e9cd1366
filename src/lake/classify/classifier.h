#pragma once

#include <array>

#include "lake/html_grid.h"

namespace cellfill {

enum TableClass : std::uint8_t { kLayout, kRelational, kEntity, kMatrix, kOther, kTableClassCount };
using ClassProbabilities = std::array<double, kTableClassCount>;  // They sum to 1.

// A random forest on the table's structure. training/table_classifier.py trains it.
ClassProbabilities classify_table(const HtmlGrid& grid);

}  // namespace cellfill
