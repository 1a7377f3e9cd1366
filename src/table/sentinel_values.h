#pragma once

#include <cstddef>
#include <vector>

#include "table/field.h"
#include "table/raw_table.h"

// Detects numbers and dates that stand for "unknown".

namespace cellfill {

// Returns the values at either end of `column` that are isolated from the rest and look like codes:
// -999, 99 on a short scale, 1900-01-01. A value that another column confirms as real is omitted.
std::vector<double> find_isolated_values(const RawTable& table, const Schema& schema,
                                         std::size_t column);

// Returns the columns of each pair of coordinates in which 0,0 stands for an unknown position.
std::vector<std::size_t> find_zero_coordinate_columns(const RawTable& table, const Schema& schema);

}  // namespace cellfill
