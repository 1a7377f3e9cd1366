#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace cellfill {

// The columns by which a table's rows form series. Each series has consecutive rows, in time order.
struct SeriesKey {
  std::vector<std::size_t> group_columns;  // Empty for a single series.
  std::optional<std::size_t> time_column;  // Unset: the rows are evenly spaced.

  [[nodiscard]] bool contains(std::size_t column) const {
    return column == time_column || std::ranges::contains(group_columns, column);
  }
  [[nodiscard]] bool empty() const { return group_columns.empty() && !time_column; }
};

}  // namespace cellfill
