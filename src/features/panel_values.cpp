#include "features/panel_values.h"

#include <algorithm>
#include <numeric>

namespace cellfill {
namespace {

struct PanelParameters {
  double min_density = 0.25;                    // Of the series and times that have a row.
  std::size_t max_compared_series_count = 200;  // Keeps the cost linear in the rows.
  std::size_t max_averaged_series_count = 24;
  double similarity_prior_count = 10;  // Shrinks a correlation that rests on few changes.
};
constexpr PanelParameters kPanel;

// The season is the cumulative sum of each phase's mean change, less the mean of those.
void remove_season(std::span<double> values, std::size_t period) {
  std::vector<double> changes(period);
  std::vector<double> counts(period);
  for (std::size_t t = 1; t < values.size(); ++t) {
    const double change = values[t] - values[t - 1];
    if (!std::isnan(change))
      changes[t % period] += (change - changes[t % period]) / ++counts[t % period];
  }
  const double trend = compute_mean(changes);
  double season = 0;
  for (std::size_t t = 0; t < values.size(); ++t)
    values[t] -= season += changes[t % period] - trend;
}

// Gives each row its own index within its coarse time, such as a month within its year. A series
// may begin in the middle of its first period. Returns the number of indices.
std::uint32_t subdivide_times(std::span<const std::uint32_t> series_indices,
                              std::span<std::uint32_t> time_indices, std::uint32_t time_count) {
  std::vector<std::pair<std::size_t, std::uint32_t>> runs;  // The first row and the length.
  std::vector<std::uint32_t> lengths(time_count);           // Of each time's longest run.
  for (std::size_t row = 0; row < time_indices.size(); ++row) {
    if (row == 0 || series_indices[row] != series_indices[row - 1] ||
        time_indices[row] != time_indices[row - 1])
      runs.emplace_back(row, 0);
    lengths[time_indices[row]] = std::max(lengths[time_indices[row]], ++runs.back().second);
  }
  std::vector<std::uint32_t> ends(time_count);
  std::partial_sum(lengths.begin(), lengths.end(), ends.begin());
  for (const auto& [row, length] : runs) {
    const bool starts_series = row == 0 || series_indices[row] != series_indices[row - 1];
    const std::uint32_t time = time_indices[row];
    std::ranges::iota(time_indices.subspan(row, length),
                      ends[time] - (starts_series ? length : lengths[time]));
  }
  return ends.back();
}

}  // namespace

PanelValues::PanelValues(const Table& table, std::size_t column, const SeriesScale& scale,
                         std::size_t period) {
  const SeriesKey& key = table.series_key;
  if (key.group_columns.empty() || !key.time_column) return;
  const Column& time = table[*key.time_column];
  const RowOrder order = create_row_order(table, column);

  std::vector<RowIndex> rows = make_index_range<RowIndex>(table.get_row_count());
  std::ranges::stable_sort(rows, {}, [&](RowIndex row) {
    return std::pair(std::isnan(time.get_number(row)) ? -kInfinity : time.get_number(row),
                     time.get_text(row));
  });
  time_indices_.resize(rows.size());
  std::uint32_t time_count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || time.get_key(rows[i]) != time.get_key(rows[i - 1])) ++time_count;
    time_indices_[rows[i]] = time_count - 1;
  }
  std::uint32_t series_count = 0;
  for (RowIndex row = 0; row < rows.size(); ++row) {
    if (row == 0 || !order.is_same_group(row, row - 1)) ++series_count;
    series_indices_.push_back(series_count - 1);
  }
  if (compute_time_step(table) == 0)
    time_count = subdivide_times(series_indices_, time_indices_, time_count);
  if (series_count < 2 ||
      divide_or_zero(rows.size(), std::size_t{series_count} * time_count) < kPanel.min_density)
    return;

  values_.assign(series_count, std::vector<double>(time_count, kNaN));
  for (RowIndex row = 0; row < rows.size(); ++row) {
    if (!time.is_null(row))
      values_[series_indices_[row]][time_indices_[row]] =
          scale.transform_value(table[column].get_number(row));
  }
  for (std::size_t i = 0; i < values_.size() && period > 0; ++i) remove_season(values_[i], period);
  find_partners();
}

void PanelValues::find_partners() {
  const std::size_t compared_count = std::min(values_.size(), kPanel.max_compared_series_count);
  for (std::size_t series = 0; series < values_.size(); ++series) {
    const std::vector<double>& own = values_[series];
    std::vector<std::tuple<double, std::size_t, double>> ranked;  // Distance, series and slope.
    for (std::size_t other = 0; other < compared_count; ++other) {
      if (other == series) continue;
      double product = 0;
      double own_squares = 0;
      double other_squares = 0;
      double count = 0;
      for (std::size_t t = 1; t < own.size(); ++t) {
        const double own_change = own[t] - own[t - 1];
        const double other_change = values_[other][t] - values_[other][t - 1];
        if (std::isnan(own_change + other_change)) continue;
        product += own_change * other_change;
        own_squares += square(own_change);
        other_squares += square(other_change);
        ++count;
      }
      const double shrinkage = count / (count + kPanel.similarity_prior_count);
      ranked.emplace_back(
          -shrinkage * divide_or_zero(product, std::sqrt(own_squares * other_squares)), other,
          std::sqrt(divide_or_zero(own_squares, other_squares)));
    }
    keep_top_k(ranked, kPanel.max_averaged_series_count, std::less());
    std::vector<Partner>& partners = partners_.emplace_back();
    for (const auto& [distance, other, slope] : ranked) partners.push_back({other, slope});
  }
}

void PanelValues::append_differences(const SeriesWindow& window,
                                     std::vector<std::vector<double>>& features) const {
  const std::size_t first_index = features.size();
  features.resize(first_index + kFeatureCount);
  std::vector<double>& mean = features.back();
  std::size_t count = 0;
  for (const auto [series, slope] : partners_[series_indices_[window.get_row()]]) {
    const auto get_value = [&](RowIndex row) { return values_[series][time_indices_[row]]; };
    if (values_.size() > kFeatureCount && !window.has_nearest_values(get_value)) continue;
    std::vector<double> differences = window.compute_differences(get_value);
    if (differences.empty()) continue;
    mean.resize(differences.size());
    ++count;
    for (std::size_t i = 0; i < mean.size(); ++i) {
      mean[i] += (differences[i] - mean[i]) / static_cast<double>(count);
      differences[i] *= slope;
    }
    if (count <= kPartnerCount) features[first_index + count - 1] = std::move(differences);
  }
}

}  // namespace cellfill
