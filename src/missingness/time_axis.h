#pragma once

#include <cstddef>
#include <optional>

#include "table/table.h"

namespace cellfill {

// A column that advances in equal steps down the table, and may restart for each series of a panel.
struct TimeAxis {
  std::size_t column;
  // An integer that never restarts or repeats may be only a row number.
  bool may_be_row_number;
};

// Prefers a date to a number.
std::optional<TimeAxis> find_time_axis(const Table& table);

}  // namespace cellfill
