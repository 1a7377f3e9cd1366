#include "table/row_order.h"

namespace cellfill {
namespace {

struct SignTestParameters {
  std::size_t max_pair_count = 5000;  // Bounds the cost on a long table.
  double min_z_score = 3.2;           // Strict, since every column is tested.
  std::size_t small_row_count = 40;   // Fewer rows cannot reach that z-score.
  double small_min_z_score = 2;
};
constexpr SignTestParameters kSignTest;

}  // namespace

AdjacentObservations::AdjacentObservations(const RowOrder& order, const Column& column,
                                           RowIndex row) {
  NeighborRowCursor backward(order, row, Direction::backward);
  NeighborRowCursor forward(order, row, Direction::forward);
  if (backward.advance_to_visible(column)) previous_row = backward.get_row();
  if (forward.advance_to_visible(column)) next_row = forward.get_row();
  next_weight =
      divide_or_zero(backward.get_distance(), backward.get_distance() + forward.get_distance());
  if (previous_row || next_row) {
    min_distance = std::min(previous_row ? backward.get_distance() : kInfinity,
                            next_row ? forward.get_distance() : kInfinity);
  }
}

bool is_autocorrelated(const Column& column) {
  const std::vector<RowIndex> rows = column.get_observed_rows();
  const auto compute_distance = [&](RowIndex a, RowIndex b) {
    if (column.get_field().is_numeric())
      return std::abs(column.get_number(a) - column.get_number(b));
    return column.get_key(a) == column.get_key(b) ? 0.0 : 1.0;
  };
  double win_count = 0;
  double loss_count = 0;
  for (std::size_t i = 0; i + 1 < rows.size(); i += (rows.size() / kSignTest.max_pair_count) + 1) {
    const double next_distance = compute_distance(rows[i], rows[i + 1]);
    const double random_distance =
        compute_distance(rows[i], rows[(i + 1 + (mix_hash(i) % (rows.size() - 1))) % rows.size()]);
    win_count += next_distance < random_distance ? 1 : 0;
    loss_count += next_distance > random_distance ? 1 : 0;
  }
  const double min_z_score =
      rows.size() < kSignTest.small_row_count ? kSignTest.small_min_z_score : kSignTest.min_z_score;
  return win_count - loss_count > min_z_score * std::sqrt(win_count + loss_count);
}

}  // namespace cellfill
