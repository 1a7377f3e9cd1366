#include "ensemble/training_support.h"

#include <algorithm>
#include "base/random.h"

namespace cellfill {
namespace {

struct SupportParameters {
  std::size_t max_sample_row_count = 500;
  double min_weight = 0.2;  // A weaker feature hardly moves a prediction.
  // At a distance of one range width along a feature of weight 1. Both effects grow with the square
  // root of the distance, as the error of a random walk does.
  double scale_growth = 2;
  double confidence_loss = 1;
  // Where the table is sorted by the target, the rows beyond its end tend to have a new value.
  double sorted_position_weight = 3;

  // The chi-square test of a feature against a categorical target.
  std::size_t bin_count = 5;  // For a number with many values.
  std::size_t min_rows_per_level = 10;
  double min_z_score = 4;
  // A part of a text may give the target, which the test cannot see. A row that has such a text
  // keeps a prediction with this confidence.
  double untested_confidence = 0.8;
};
constexpr SupportParameters kSupport;

// The absolute correlation with a numeric target, or the correlation ratio for a text.
template <typename GetValue>
double compute_association(const TrainingData& data, std::span<const RowIndex> rows,
                           GetValue get_value) {
  std::vector<double> values;
  std::vector<double> targets;
  HashMap<std::pair<double, double>> label_sums;  // The sum of the values, and their count.
  for (const RowIndex row : rows) {
    if (std::isnan(get_value(row))) continue;
    values.push_back(get_value(row));
    targets.push_back(data.get_target().get_number(row));
    if (data.get_target_field().is_numeric()) continue;
    auto& [sum, count] = label_sums[data.get_target().get_key(row)];
    sum += values.back();
    ++count;
  }
  const double mean = compute_mean(values);
  const double total_squares = square(compute_stddev(values)) * static_cast<double>(values.size());
  if (data.get_target_field().is_numeric()) {
    const double target_mean = compute_mean(targets);
    double covariance = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
      covariance += (values[i] - mean) * (targets[i] - target_mean);
    return divide_or_zero(
        std::abs(covariance),
        std::sqrt(total_squares * static_cast<double>(values.size())) * compute_stddev(targets));
  }
  double between_squares = 0;
  for (const auto& [key, sums] : label_sums)
    between_squares += square((sums.first / sums.second) - mean) * sums.second;
  const double chance = divide_or_zero(label_sums.size(), values.size() + 1);
  return std::sqrt(
      std::max(0.0, (divide_or_zero(between_squares, total_squares) - chance) / (1 - chance)));
}

// Whether the target's values repeat, and each forms about one run of rows.
bool is_sorted_by_value(const TrainingData& data) {
  std::size_t run_count = 0;
  LabelId previous_label = kNoLabel;
  for (const RowIndex row : data.observed_rows)
    run_count += std::exchange(previous_label, data.label_ids[row]) == data.label_ids[row] ? 0 : 1;
  return run_count <= 2 * data.labels.size() && 3 * run_count <= data.observed_rows.size();
}

// Pearson's chi-square test of the target's label against get_level(row index).
template <typename GetLevel>
bool is_associated(const TrainingData& data, std::span<const RowIndex> rows, GetLevel get_level) {
  struct Cell {
    ValueHash level;
    LabelId label;
    double count;
  };
  HashMap<double> level_counts;
  HashMap<double> label_counts;
  HashMap<Cell> cells;
  for (const RowIndex row : rows) {
    const ValueHash level = get_level(row);
    const LabelId label = data.label_ids[row];
    ++level_counts[mix_hash(level)];
    ++label_counts[label];
    ++cells.try_emplace(combine_hashes(level, label), level, label, 0).first.value().count;
  }
  if (level_counts.size() < 2 || label_counts.size() < 2) return false;
  double phi_squared = -1;
  for (const auto& [key, cell] : cells)
    phi_squared +=
        square(cell.count) / (level_counts[mix_hash(cell.level)] * label_counts[cell.label]);
  const auto degrees_of_freedom =
      static_cast<double>((level_counts.size() - 1) * (label_counts.size() - 1));
  return phi_squared * static_cast<double>(rows.size()) >
         degrees_of_freedom + (kSupport.min_z_score * std::sqrt(2 * degrees_of_freedom));
}

}  // namespace

void TrainingSupport::find_informative_columns(const TrainingData& data,
                                               std::span<const RowIndex> sample) {
  untested_confidence_ = kSupport.untested_confidence;
  for (const std::size_t column : data.feature_columns) {
    const Column& cells = data.table[column];
    std::vector<RowIndex> rows;
    std::vector<double> numbers;
    HashSet keys;
    for (const RowIndex row : sample) {
      if (cells.is_null(row)) continue;
      rows.push_back(row);
      keys.insert(cells.get_key(row));
      if (!std::isnan(cells.get_number(row))) numbers.push_back(cells.get_number(row));
    }
    const bool has_many_levels = keys.size() * kSupport.min_rows_per_level > rows.size();
    const bool is_binned = has_many_levels && cells.get_field().is_numeric();
    std::ranges::sort(numbers);
    const auto get_level = [&](RowIndex row) -> ValueHash {
      if (!is_binned) return cells.get_key(row);
      const std::size_t rank =
          std::ranges::lower_bound(numbers, cells.get_number(row)) - numbers.begin();
      return rank * kSupport.bin_count / (numbers.size() + 1);
    };
    if (is_associated(data, rows, get_level)) {
      informative_columns_.push_back(column);
    } else if (has_many_levels && !is_binned) {
      untested_columns_.push_back(column);
    }
  }
  // The absence of the features may itself predict the target.
  if (is_associated(data, sample,
                    [&](RowIndex row) { return lacks_informative_features(data.table, row, 0); }))
    informative_columns_.clear();
}

bool TrainingSupport::lacks_informative_features(const Table& table, RowIndex row,
                                                 double confidence) const {
  const auto is_null = [&](std::size_t column) { return table[column].is_null(row); };
  return !informative_columns_.empty() && std::ranges::all_of(informative_columns_, is_null) &&
         (confidence < untested_confidence_ || std::ranges::all_of(untested_columns_, is_null));
}

TrainingSupport TrainingSupport::fit(const TrainingData& data) {
  TrainingSupport support;
  support.scale_growth_ = kSupport.scale_growth;
  support.confidence_loss_ = kSupport.confidence_loss;
  const auto sample = Random(data.seed).sample(data.observed_rows, kSupport.max_sample_row_count);
  const auto add_range = [&](Range range) {
    const auto get_value = [&](RowIndex row) { return range.get_value(data.table, row); };
    for (const RowIndex row : data.observed_rows) {
      // Both keep their first argument if the value is NaN.
      range.min_value = std::min(range.min_value, get_value(row));
      range.max_value = std::max(range.max_value, get_value(row));
    }
    const auto is_outside = [&](RowIndex row) {
      return get_value(row) < range.min_value || get_value(row) > range.max_value;
    };
    if (!(range.min_value < range.max_value) ||
        (data.is_transductive && std::ranges::none_of(data.missing_rows, is_outside)))
      return;
    if (range.weight == 0) range.weight = compute_association(data, sample, get_value);
    if (range.weight >= kSupport.min_weight) support.ranges_.push_back(range);
  };
  for (const std::size_t column : data.feature_columns) {
    if (data.table[column].get_field().is_numeric()) add_range({.column = column});
  }
  const bool follows_row_order = data.use_order && is_autocorrelated(data.get_target());
  if (!data.get_target_field().is_numeric() && !follows_row_order)
    support.find_informative_columns(data, sample);
  if (data.is_transductive && follows_row_order)
    add_range({.weight = is_sorted_by_value(data) ? kSupport.sorted_position_weight : 1});
  return support;
}

TrainingSupport::Extrapolation TrainingSupport::measure_extrapolation(const Table& table,
                                                                      RowIndex row) const {
  double risk = 0;
  for (const Range& range : ranges_) {
    const double value = range.get_value(table, row);
    const double distance = std::max(range.min_value - value, value - range.max_value);
    if (distance > 0)
      risk =
          std::max(risk, range.weight * std::sqrt(distance / (range.max_value - range.min_value)));
  }
  return {1 + (scale_growth_ * risk), 1 / (1 + (confidence_loss_ * risk))};
}

void TrainingSupport::validate(std::size_t column_count) const {
  for (const Range& range : ranges_)
    check_model(range.column == kPosition || range.column < column_count);
  for (const std::size_t column : informative_columns_) check_model(column < column_count);
  for (const std::size_t column : untested_columns_) check_model(column < column_count);
}

}  // namespace cellfill
