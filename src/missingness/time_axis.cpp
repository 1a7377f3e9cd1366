#include "missingness/time_axis.h"

#include <algorithm>

namespace cellfill {
namespace {

struct TimeAxisParameters {
  std::size_t max_row_count = 2000;
  double min_observed_fraction = 0.9;
  double min_regular_fraction = 0.75;  // Allows for weekends and restarts.
  double step_tolerance = 0.12;        // Calendar months differ by this much.
  std::size_t min_step_count = 4;
};
constexpr TimeAxisParameters kTimeAxis;

double compute_fraction_near(std::span<const double> values, double center, double tolerance) {
  const auto count = std::ranges::count_if(values, [&](double value) {
    return std::abs(value - center) <= tolerance * std::abs(center);
  });
  return divide_or_zero(count, values.size());
}

std::optional<TimeAxis> test_time_axis(const Table& table, std::size_t column_index) {
  const Column& column = table[column_index];
  const std::size_t row_count = std::min(column.size(), kTimeAxis.max_row_count);
  std::vector<double> steps;
  std::vector<double> run_lengths{1};  // Interleaved series repeat each time equally often.
  for (RowIndex row = 1; row < row_count; ++row) {
    const double step = column.get_number(row) - column.get_number(row - 1);
    if (step == 0) {
      ++run_lengths.back();
    } else if (!std::isnan(step)) {
      steps.push_back(step);
      run_lengths.push_back(1);
    }
  }
  if (steps.size() < kTimeAxis.min_step_count ||
      divide_or_zero(compute_sum(run_lengths), row_count) < kTimeAxis.min_observed_fraction)
    return std::nullopt;
  const double step = compute_quantile(steps, 0.5);
  const double run_length = compute_quantile(run_lengths, 0.5);
  if (compute_fraction_near(steps, step, kTimeAxis.step_tolerance) <
          kTimeAxis.min_regular_fraction ||
      compute_fraction_near(run_lengths, run_length, 0) < kTimeAxis.min_regular_fraction)
    return std::nullopt;
  const bool restarts = std::ranges::any_of(steps, [&](double other) { return other * step < 0; });
  return TimeAxis{column_index, column.get_field().kind != LogicalType::date && !restarts};
}

}  // namespace

std::optional<TimeAxis> find_time_axis(const Table& table) {
  std::optional<TimeAxis> best;
  for (std::size_t column = 0; column < table.get_column_count(); ++column) {
    const Field& field = table[column].get_field();
    if (!field.is_numeric()) continue;
    const auto axis = test_time_axis(table, column);
    if (axis && field.kind == LogicalType::date) return axis;
    if (axis && (!best || (best->may_be_row_number && !axis->may_be_row_number))) best = axis;
  }
  return best;
}

}  // namespace cellfill
