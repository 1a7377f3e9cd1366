#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "table/table.h"

namespace cellfill {

// Rows whose positions differ by more than this are never neighbors. Batches overlap by as much.
inline constexpr std::size_t kMaxRowDistance = 256;

// The number of positions on each side of a row that are masked with it.
struct MaskWindow {
  std::uint16_t before = 0;
  std::uint16_t after = 0;
};

// The rows whose target cell is masked together with a row's own during validation. It is a view
// of a ValidationSplit. The default masks nothing.
struct ValidationMask {
  std::span<const RowIndex> cv_group_ids;    // By row index.
  std::span<const MaskWindow> mask_windows;  // By row index.

  [[nodiscard]] bool empty() const { return cv_group_ids.empty(); }
  [[nodiscard]] bool is_same_group(RowIndex row, RowIndex other) const {
    return !empty() && cv_group_ids[row] == cv_group_ids[other];
  }
  // `distance` is the number of positions between the two rows.
  [[nodiscard]] bool is_masked(RowIndex row, RowIndex other, std::size_t distance) const {
    return !empty() &&
           (is_same_group(row, other) ||
            distance <= (other < row ? mask_windows[row].before : mask_windows[row].after));
  }
};

// Defines which rows of a table are neighbors, and how far apart. It is a view, and cheap to
// create.
struct RowOrder {
  const Table& table;
  ValidationMask mask{};
  // Only rows with equal, observed cells in these columns are neighbors. Empty means all rows.
  std::span<const std::size_t> group_columns{};
  // A numeric column that measures the distance. Unset: it is the number of the group's rows.
  std::optional<std::size_t> time_column{};

  [[nodiscard]] bool is_same_group(RowIndex row, RowIndex other) const {
    return std::ranges::all_of(group_columns, [&](std::size_t column) {
      return !table[column].is_null(row) &&
             table[column].get_key(row) == table[column].get_key(other);
    });
  }
};

// The order in which to predict `target_column`: within the table's series, unless it is one of the
// columns that identify them.
inline RowOrder create_row_order(const Table& table, std::size_t target_column,
                                 ValidationMask mask = {}) {
  const std::vector<std::size_t>& groups = table.series_key.group_columns;
  return {table, mask,
          std::ranges::contains(groups, target_column) ? std::span<const std::size_t>() : groups};
}

enum class Direction : std::uint8_t { backward, forward };
inline constexpr std::array kDirections{Direction::backward, Direction::forward};

// Iterates over the neighbors of one row in one direction, nearest first.
class NeighborRowCursor {
 public:
  // `order` outlives the cursor.
  NeighborRowCursor(const RowOrder& order, RowIndex start_row, Direction direction)
      : order_(order),
        start_row_(start_row),
        row_(start_row),
        is_forward_(direction == Direction::forward) {}

  // Moves to the group's next row. Returns false at the table's end or beyond kMaxRowDistance.
  bool advance() {
    const std::vector<std::size_t>& positions = order_.table.positions;
    while (is_forward_ ? row_ + 1 < positions.size() : row_ > 0) {
      row_ = is_forward_ ? row_ + 1 : row_ - 1;
      position_distance_ = is_forward_ ? positions[row_] - positions[start_row_]
                                       : positions[start_row_] - positions[row_];
      if (position_distance_ > kMaxRowDistance) return false;
      if (order_.is_same_group(start_row_, row_)) {
        ++step_count_;
        return true;
      }
    }
    return false;
  }
  // Whether the current row's cell is observed and not masked.
  [[nodiscard]] bool is_visible(const Column& column) const {
    return column.is_observed(row_) && !order_.mask.is_masked(start_row_, row_, position_distance_);
  }
  // Moves to the next visible cell of `column`. Returns false if there is none.
  bool advance_to_visible(const Column& column) {
    while (advance()) {
      if (is_visible(column)) return true;
    }
    return false;
  }

  [[nodiscard]] RowIndex get_row() const { return row_; }
  // The number of successful calls of advance().
  [[nodiscard]] std::size_t get_step_count() const { return step_count_; }
  // The distance from the start row, as RowOrder defines it. NaN if either row lacks its time.
  [[nodiscard]] double get_distance() const {
    if (!order_.time_column)
      return static_cast<double>(order_.group_columns.empty() ? position_distance_ : step_count_);
    const Column& time = order_.table[*order_.time_column];
    return std::abs(time.get_number(row_) - time.get_number(start_row_));
  }

 private:
  const RowOrder& order_;
  RowIndex start_row_;
  RowIndex row_;
  bool is_forward_;
  std::size_t position_distance_ = 0;
  std::size_t step_count_ = 0;
};

// The nearest visible cells before and after a row.
struct AdjacentObservations {
  std::optional<RowIndex> previous_row;
  std::optional<RowIndex> next_row;
  double next_weight = 0;  // Of `next_row` in a linear interpolation.
  double min_distance = kMaxRowDistance;

  AdjacentObservations(const RowOrder& order, const Column& column, RowIndex row);

  // Interpolates get_value(row index). With one neighbor it is that one's value, with none NaN.
  template <typename GetValue>
  [[nodiscard]] double interpolate(GetValue get_value) const {
    if (!previous_row || !next_row)
      return previous_row ? get_value(*previous_row) : (next_row ? get_value(*next_row) : kNaN);
    return get_value(*previous_row) +
           (next_weight * (get_value(*next_row) - get_value(*previous_row)));
  }
};

// Whether consecutive observed cells are significantly more similar than random pairs.
bool is_autocorrelated(const Column& column);

}  // namespace cellfill
