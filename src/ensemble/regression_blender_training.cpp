#include <algorithm>

#include "ensemble/regression_blender.h"
#include "ml/ridge.h"
#include "ml/simplex_least_squares.h"

namespace cellfill {
namespace {

struct BlenderParameters {
  std::size_t fold_count = 5;
  std::size_t min_cell_count = 4;  // For a set of channels to get its own weights.
  // Smaller weights are dropped: a little of the mean would swamp a skewed column's small values.
  double min_weight = 0.04;
  // An external estimate is shrunk toward the mean only if the mean gets at least this weight.
  double min_mean_weight_with_external = 0.6;
  // To beat the baseline, the validation cells must be this many times likelier under the blend.
  double min_likelihood_ratio = 100;
  double scale_ridge_penalty = 30;
  // Added to each absolute error, as a fraction of their mean, so that its logarithm is finite.
  double error_floor_fraction = 0.2;
  double max_stated_error_factor = 1.1;
  double tail_probability = 0.05;  // On each side of the interval.
  std::size_t max_residual_quantile_count = 200;
  // A column with at most this many values, none of them rare, will not have a new one.
  std::size_t max_level_count = 12;
  std::uint32_t min_rows_per_level = 3;
};
constexpr BlenderParameters kBlender;

}  // namespace

// The validation cells that have an estimate.
struct RegressionBlender::ValidationCells {
  std::vector<Estimates> estimates;
  std::vector<double> true_values;
  std::vector<double> oof_values;  // Blended with the other folds' weights.
};

void RegressionBlender::fit_baseline(const TrainingData& data) {
  std::vector<double> values;
  for (const RowIndex row : data.observed_rows) values.push_back(data.get_target().get_number(row));
  mean_ = compute_mean(values);
  stddev_ = compute_stddev(values);
  median_ = compute_quantile(values, 0.5);
  baseline_lower_bound_ = compute_quantile(values, kBlender.tail_probability);
  baseline_upper_bound_ = compute_quantile(values, 1 - kBlender.tail_probability);
  min_value_ = std::ranges::min(values);
  max_value_ = std::ranges::max(values);
  for (const double value : values)
    median_error_ += divide_or_zero(std::abs(value - median_), values.size());

  const auto rarest_label = static_cast<LabelId>(data.labels.size() - 1);
  if (data.labels.size() <= kBlender.max_level_count &&
      data.labels[rarest_label].count >= kBlender.min_rows_per_level &&
      !data.get_target_field().is_high_precision) {
    for (LabelId label = 0; label <= rarest_label; ++label)
      levels_.push_back(data.labels[label].number);
    std::ranges::sort(levels_);
  }
}

RegressionBlender::WeightTable RegressionBlender::fit_weights(const ValidationCells& cells,
                                                              std::size_t excluded_fold) const {
  WeightTable table{{1, {}}};
  // The channels that all cells have serve any combination that is too rare to be weighted.
  ChannelMask common_channels = ~ChannelMask{0};
  for (const Estimates& estimates : cells.estimates) {
    table[estimates.present_channels];
    common_channels &= estimates.present_channels;
  }
  table[common_channels];
  std::erase_if(table, [&](auto& entry) {
    auto& [channels, weights] = entry;
    SimplexLeastSquares least_squares(channel_count_);
    std::size_t cell_count = 0;
    for (std::size_t i = 0; i < cells.estimates.size(); ++i) {
      if (i % kBlender.fold_count == excluded_fold ||
          (channels & ~cells.estimates[i].present_channels) != 0)
        continue;
      ++cell_count;
      least_squares.add_example(cells.estimates[i].values, cells.true_values[i]);
    }
    weights = least_squares.solve_weights(channels);
    if ((channels & external_channels_) != 0 && weights[0] < kBlender.min_mean_weight_with_external)
      weights[0] = 0;
    for (double& weight : weights) weight = weight < kBlender.min_weight ? 0 : weight;
    const double total_weight = compute_sum(weights);
    for (double& weight : weights) weight /= total_weight;
    return channels != 1 && cell_count < kBlender.min_cell_count;
  });
  return table;
}

void RegressionBlender::fit_error_model(const ValidationCells& cells) {
  const std::size_t cell_count = cells.estimates.size();
  std::vector<double> errors;
  double absolute_sum = 0;
  double squared_sum = 0;
  double stated_squared_sum = 0;
  for (std::size_t i = 0; i < cell_count; ++i) {
    errors.push_back(cells.true_values[i] - cells.oof_values[i]);
    absolute_sum += std::abs(errors[i]);
    squared_sum += square(errors[i]);
    stated_squared_sum += square(compute_stated_error(cells.estimates[i]));
  }
  stated_error_factor_ = std::min(kBlender.max_stated_error_factor,
                                  std::sqrt(divide_or_zero(squared_sum, stated_squared_sum)));

  const double error_floor =
      (kBlender.error_floor_fraction * divide_or_zero(absolute_sum, cell_count)) + (1e-9 * stddev_);
  std::vector<std::vector<double>> features;
  std::vector<double> log_errors;
  for (std::size_t i = 0; i < cell_count; ++i) {
    features.push_back(build_error_features(cells.estimates[i], cells.oof_values[i]));
    log_errors.push_back(std::log((std::abs(errors[i]) + error_floor) / stddev_));
  }
  scale_weights_ = fit_ridge(features, log_errors, kBlender.scale_ridge_penalty);

  std::vector<double> residuals;
  double scale_sum = 0;
  double mean_square = 0;
  for (std::size_t i = 0; i < cell_count; ++i) {
    const double scale = predict_scale(features[i]);
    residuals.push_back(errors[i] / scale);
    scale_sum += scale;
    mean_square += divide_or_zero(square(residuals.back()), cell_count);
  }
  mean_absolute_residual_ = absolute_sum / scale_sum;
  rms_residual_ = std::sqrt(mean_square);
  // The conformal correction for a finite sample.
  const double tail = std::max(
      0.0, kBlender.tail_probability - divide_or_zero(1 - kBlender.tail_probability, cell_count));
  lower_quantile_ = std::min(0.0, compute_quantile(residuals, tail));
  upper_quantile_ = std::max(0.0, compute_quantile(residuals, 1 - tail));

  std::erase_if(residuals, [](double residual) { return std::isnan(residual); });
  std::ranges::sort(residuals);
  const std::size_t count = std::min(residuals.size(), kBlender.max_residual_quantile_count);
  for (std::size_t i = 0; i < count; ++i) {
    residual_quantiles_.push_back(
        static_cast<float>(residuals[((2 * i) + 1) * residuals.size() / (2 * count)]));
  }
}

RegressionBlender RegressionBlender::fit(const TrainingData& data, const Thresholds& thresholds,
                                         std::span<const OutputSpec> specs,
                                         const CandidateBatch& oof_candidates) {
  RegressionBlender blender;
  for (const OutputSpec& spec : specs) {
    const bool is_estimate = spec.kind == OutputKind::point_estimate;
    if (is_estimate && spec.is_external)
      blender.external_channels_ |= ChannelMask{1} << blender.channel_count_;
    blender.channels_.push_back(is_estimate ? static_cast<std::uint32_t>(blender.channel_count_++)
                                            : 0);
  }
  if (data.observed_rows.empty()) return blender;
  blender.fit_baseline(data);

  ValidationCells cells;
  for (std::size_t i = 0; i < oof_candidates.size(); ++i) {
    Estimates estimates = blender.gather_estimates(oof_candidates[i]);
    if (estimates.present_channels == 1) continue;
    cells.estimates.push_back(std::move(estimates));
    cells.true_values.push_back(data.get_target().get_number(data.split.validation_rows[i]));
  }
  const std::size_t cell_count = cells.estimates.size();
  if (cell_count <= kBlender.min_cell_count || blender.stddev_ == 0) return blender;

  blender.weights_ = blender.fit_weights(cells, kBlender.fold_count);
  cells.oof_values.resize(cell_count);
  for (std::size_t fold = 0; fold < kBlender.fold_count; ++fold) {
    const WeightTable table = blender.fit_weights(cells, fold);
    for (std::size_t i = fold; i < cell_count; i += kBlender.fold_count) {
      cells.oof_values[i] =
          dot(find_weights(table, cells.estimates[i].present_channels), cells.estimates[i].values);
    }
  }
  blender.fit_error_model(cells);

  // Squared errors are compared with the mean's, which beats the median on any skewed noise.
  double absolute_sum = 0;
  double squared_sum = 0;
  double baseline_absolute_sum = 0;
  for (std::size_t i = 0; i < cell_count; ++i) {
    absolute_sum += std::abs(cells.true_values[i] - cells.oof_values[i]);
    squared_sum += square(cells.true_values[i] - cells.oof_values[i]);
    baseline_absolute_sum += std::abs(cells.true_values[i] - blender.median_);
  }
  const double absolute_ratio = absolute_sum / baseline_absolute_sum;
  const double squared_ratio =
      std::sqrt(divide_or_zero(squared_sum, cell_count)) / compute_stddev(cells.true_values);
  const double best_ratio = std::min(absolute_ratio, squared_ratio);
  blender.beats_baseline_ =
      best_ratio <= thresholds.max_error_ratio && std::max(absolute_ratio, squared_ratio) < 1 &&
      static_cast<double>(cell_count) *
              std::min(-std::log(best_ratio), data.labels.compute_entropy()) >
          std::log(kBlender.min_likelihood_ratio) +
              (blender.external_channels_ != 0 ? 0 : data.compute_multiplicity_penalty());
  return blender;
}

}  // namespace cellfill
