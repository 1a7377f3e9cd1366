#pragma once

#include <vector>

#include "lake/html_grid.h"

namespace cellfill {

// Computes the hybrid paper's features of a nonempty `grid`: global features of its structure, and
// local features of its first, second and last rows and columns. None uses a CSS class name.
std::vector<float> compute_table_features(const HtmlGrid& grid);

}  // namespace cellfill
