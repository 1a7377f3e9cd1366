#pragma once

#include <vector>

#include "table/table.h"

namespace cellfill {

// The lists of `columns` that may hold the parts of one time, such as a year and a month, coarsest
// first. A part is recognized by the range of its values.
std::vector<std::vector<std::size_t>> find_calendar_columns(const Table& table,
                                                            std::span<const std::size_t> columns);

}  // namespace cellfill
