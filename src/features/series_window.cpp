#include "features/series_window.h"

#include <algorithm>
#include <numbers>

#include "base/random.h"

namespace cellfill {
namespace {

// The ranks of a window's visible cells on each side. Part of the stored feature definition.
constexpr std::array<std::size_t, 8> kNeighborRanks{1, 2, 3, 4, 7, 13, 25, 49};

struct PeriodParameters {
  std::size_t max_period = 400;  // A year of days, or a week of half hours.
  std::size_t sample_count = 800;
  std::size_t min_pair_count = 20;
  // Changes one period apart must differ this much less than those half a period apart.
  double max_ratio = 0.85;
  double multiple_tolerance = 1.15;  // A divisor with nearly as good a ratio is the true period.
  // A wrapping column crosses its limit by a jump, and otherwise moves by a small part of its
  // range.
  double max_wrapped_step = 0.15;
  std::size_t min_wrap_count = 2;
};
constexpr PeriodParameters kPeriod;

double get_time(const Table& table, RowIndex row) {
  const auto& column = table.series_key.time_column;
  return column && table[*column].get_field().is_numeric()
             ? table[*column].get_number(row)
             : static_cast<double>(table.positions[row]);
}

// Whether `other` is in the same series, with no rows absent from the table in between.
bool is_contiguous(const RowOrder& order, RowIndex row, std::ptrdiff_t other) {
  const auto& positions = order.table.positions;
  return other >= 0 && other < std::ssize(positions) &&
         positions[other] - positions[row] == static_cast<std::size_t>(other - row) &&
         order.is_same_group(row, static_cast<RowIndex>(other));
}

// A smooth season fixes its period only roughly. Returns the nearby period that most often spans
// whole days, if the rows are less than a day apart.
std::size_t snap_period_to_days(const RowOrder& order, std::span<const RowIndex> rows,
                                std::size_t period) {
  const auto count_whole_days = [&](std::size_t lag) {
    return std::ranges::count_if(rows, [&](RowIndex row) {
      const auto other = static_cast<RowIndex>(row + lag);
      if (!is_contiguous(order, row, other)) return false;
      const double distance = get_time(order.table, other) - get_time(order.table, row);
      return distance != 0 && std::fmod(distance, kSecondsPerDay) == 0;
    });
  };
  const std::size_t margin = period / 20;
  for (std::size_t lag = period - margin; lag <= period + margin; ++lag) {
    if (count_whole_days(lag) > 2 * count_whole_days(period)) return lag;
  }
  return period;
}

}  // namespace

SeriesWindow::SeriesWindow(const PredictionRequest& request, std::size_t target_column,
                           RowIndex row, double time_step)
    : request_(&request),
      target_(&request.table[target_column]),
      order_(create_row_order(request.table, target_column, request.mask)),
      row_(row) {
  const Table& table = request.table;
  for (const std::ptrdiff_t direction : {-1, 1}) {
    std::size_t rank = 0;
    for (std::ptrdiff_t other = row + direction;
         rank < kNeighborRanks.back() &&
         std::cmp_less(std::abs(other - row), 2 * kMaxRowDistance) &&
         is_contiguous(order_, row, other);
         other += direction) {
      const auto neighbor = static_cast<RowIndex>(other);
      if (!is_visible(neighbor) || !std::ranges::contains(kNeighborRanks, ++rank)) continue;
      const double distance =
          std::abs(get_time(table, neighbor) - get_time(table, row)) / time_step;
      rows_.push_back(neighbor);
      offsets_.push_back(std::isfinite(distance) ? static_cast<double>(direction) * distance
                                                 : static_cast<double>(other - row));
    }
    if (direction > 0) break;
    std::ranges::reverse(rows_);
    std::ranges::reverse(offsets_);
    next_index_ = rows_.size();
  }
}

bool SeriesWindow::is_visible(RowIndex row) const {
  return row != row_ && target_->is_observed(row) &&
         !request_->mask.is_masked(row_, row, row > row_ ? row - row_ : row_ - row);
}

double SeriesWindow::get_lagged_value(const Column& column, RowIndex row,
                                      std::ptrdiff_t lag) const {
  const auto other = static_cast<RowIndex>(row + lag);
  return is_contiguous(order_, row, row + lag) && (&column != target_ || is_visible(other))
             ? column.get_number(other)
             : kNaN;
}

bool SeriesWindow::interpolate_differences(std::span<double> differences) const {
  const auto is_null = [](double value) { return std::isnan(value); };
  if (std::ranges::all_of(differences, is_null)) return false;
  // Each side is filled outward from the center, whose difference is 0.
  for (const std::ptrdiff_t direction : {-1, 1}) {
    const auto is_in_window = [&](std::ptrdiff_t i) {
      return i >= 0 && i < std::ssize(differences);
    };
    double inner_offset = 0;
    double inner_value = 0;
    for (auto i = static_cast<std::ptrdiff_t>(next_index_) - (direction < 0 ? 1 : 0);
         is_in_window(i); i += direction) {
      std::ptrdiff_t outer = i;
      while (is_in_window(outer) && is_null(differences[outer])) outer += direction;
      if (!is_in_window(outer)) {
        differences[i] = inner_value;
      } else if (outer != i) {
        differences[i] = inner_value + ((differences[outer] - inner_value) *
                                        divide_or_zero(std::abs(offsets_[i] - inner_offset),
                                                       std::abs(offsets_[outer] - inner_offset)));
      }
      inner_offset = offsets_[i];
      inner_value = differences[i];
    }
  }
  return true;
}

double compute_time_step(const Table& table) {
  const RowOrder order{table, {}, table.series_key.group_columns};
  std::vector<double> steps;
  std::size_t tie_count = 0;
  for (RowIndex row = 0; row < table.get_row_count(); ++row) {
    if (!is_contiguous(order, row, row + 1)) continue;
    const double step = std::abs(get_time(table, row + 1) - get_time(table, row));
    if (step > 0) steps.push_back(step);
    if (step == 0) ++tie_count;
  }
  if (steps.empty()) return 1;
  const double median = compute_quantile(steps, 0.5);
  const bool is_regular = 2 * std::ranges::count(steps, median) > std::ssize(steps);
  return is_regular && tie_count > 2 * steps.size() ? 0 : median;
}

std::size_t find_seasonal_period(const Table& table, std::size_t column, const SeriesScale& scale) {
  const RowOrder order = create_row_order(table, column);
  std::vector<double> values;
  std::vector<std::size_t> series_ends(
      table.get_row_count());  // By row, one past its series' last.
  for (RowIndex row = 0; row < table.get_row_count(); ++row)
    values.push_back(scale.transform_value(table[column].get_number(row)));
  for (auto row = static_cast<RowIndex>(values.size()); row-- > 0;)
    series_ends[row] = is_contiguous(order, row, row + 1) ? series_ends[row + 1] : row + 1;
  const auto rows = Random(0).sample(table[column].get_observed_rows(), kPeriod.sample_count);

  std::vector<double> ratios(kPeriod.max_period + 1, kInfinity);
  for (std::size_t period = 3; period <= kPeriod.max_period; ++period) {
    const std::size_t span = std::max<std::size_t>(1, period / 4);
    double full_sum = 0;
    double half_sum = 0;
    std::size_t pair_count = 0;
    for (const RowIndex row : rows) {
      if (row + (2 * period) >= series_ends[row]) continue;
      const auto get_change = [&](std::size_t lag) {
        return values[row + lag + span] - values[row + lag];
      };
      const double full = std::abs(get_change(0) - get_change(period));
      const double half = std::abs(get_change(0) - get_change(period / 2));
      if (std::isnan(full + half)) continue;
      full_sum += full;
      half_sum += half;
      ++pair_count;
    }
    // The penalty keeps a long period with few pairs from winning by chance.
    if (pair_count >= kPeriod.min_pair_count && half_sum > 0)
      ratios[period] = (full_sum / half_sum) + (1.5 / std::sqrt(pair_count));
  }
  const std::size_t best = std::ranges::min_element(ratios) - ratios.begin();
  if (ratios[best] > kPeriod.max_ratio) return 0;
  for (std::size_t period = 3; period < best; ++period) {
    if (best % period == 0 && ratios[period] < kPeriod.multiple_tolerance * ratios[best])
      return snap_period_to_days(order, rows, period);
  }
  return snap_period_to_days(order, rows, best);
}

double find_wrap_period(const Table& table, std::size_t column) {
  const Column& cells = table[column];
  const std::vector<RowIndex> rows = cells.get_observed_rows();
  std::vector<double> values;
  for (const RowIndex row : rows) values.push_back(cells.get_number(row));
  if (values.empty()) return 0;
  const auto [min_value, max_value] = std::ranges::minmax(values);
  const RowOrder order = create_row_order(table, column);
  for (const double period : {2 * std::numbers::pi, 24.0, 360.0, kSecondsPerDay}) {
    const double range = max_value - min_value;
    if (range > 1.001 * period || range < 0.85 * period || max_value > 1.001 * period) continue;
    std::vector<double> steps;
    std::size_t wrap_count = 0;
    std::size_t far_count = 0;  // Steps that are long in either direction around the circle.
    for (std::size_t i = 1; i < rows.size(); ++i) {
      if (!is_contiguous(order, rows[i - 1], rows[i])) continue;
      const double step = std::abs(values[i] - values[i - 1]) / period;
      steps.push_back(std::min(step, 1 - step));
      wrap_count += step > 1 - kPeriod.max_wrapped_step ? 1 : 0;
      far_count += step > 0.5 && step <= 1 - kPeriod.max_wrapped_step ? 1 : 0;
    }
    if (wrap_count >= kPeriod.min_wrap_count && wrap_count > far_count &&
        compute_mean(steps) < kPeriod.max_wrapped_step)
      return period;
  }
  return 0;
}

}  // namespace cellfill
