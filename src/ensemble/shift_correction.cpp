#include "ensemble/shift_correction.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ml/ridge.h"

namespace cellfill {
namespace {

struct ShiftParameters {
  // Each of the two rank tests passes by chance in about one column of 1,000.
  double min_z_score = 3.3;
  // The correction's leave-one-out squared error, as a fraction of the models', is at most this.
  double max_squared_error_ratio = 0.9;
  std::size_t max_feature_count = 6;  // The sample may have only a few more rows.
  // From almost no shrinkage to almost a constant. A finer grid overfits a small sample.
  std::array<double, 3> ridge_penalties{0.1, 3, 30};
  // Residuals are scaled by 1 + this / sample size: they also selected the regression, and a small
  // sample lacks the tails.
  double residual_inflation = 2;
  double tail_probability = 0.05;  // On each side of the interval.
};
constexpr ShiftParameters kShift;

// The Mann-Whitney statistic of two samples that are not empty, as a z-score.
double compute_rank_z_score(std::span<const double> first, std::span<const double> second) {
  double sign_sum = 0;
  for (const double a : first) {
    for (const double b : second) sign_sum += (a > b ? 1 : 0) - (a < b ? 1 : 0);
  }
  return sign_sum / std::sqrt(divide_or_zero(
                        first.size() * second.size() * (first.size() + second.size() + 1), 3));
}

// Tests the location, and the spread, which differs if both tails of a column are missing.
bool have_different_distributions(std::vector<double> first, std::vector<double> second) {
  if (std::abs(compute_rank_z_score(first, second)) > kShift.min_z_score) return true;
  const double median = compute_quantile(second, 0.5);
  for (double& value : first) value = std::abs(value - median);
  for (double& value : second) value = std::abs(value - median);
  return compute_rank_z_score(first, second) > kShift.min_z_score;
}

std::vector<double> subtract_values(std::span<const double> targets,
                                    std::span<const double> predictions) {
  std::vector<double> residuals(targets.size());
  std::ranges::transform(targets, predictions, residuals.begin(), std::minus());
  return residuals;
}

double compute_mean_square(std::span<const double> values) {
  return divide_or_zero(dot(values, values), values.size());
}

template <typename Range>
double compute_mean_magnitude(const Range& values) {
  double sum = 0;
  for (const double value : values) sum += std::abs(value);
  return divide_or_zero(sum, values.size());
}

// With the target, on the observed rows. Returns 0 if either is constant.
double compute_target_correlation(const TrainingData& data, const Column& column) {
  std::vector<double> values;
  std::vector<double> targets;
  for (const RowIndex row : data.observed_rows) {
    if (std::isnan(column.get_number(row))) continue;
    values.push_back(column.get_number(row));
    targets.push_back(data.get_target().get_number(row));
  }
  const double mean = compute_mean(values);
  for (double& value : values) value -= mean;
  return divide_or_zero(divide_or_zero(dot(values, targets), values.size()),
                        compute_stddev(values) * compute_stddev(targets));
}

}  // namespace

ShiftCorrection::Regression ShiftCorrection::Regression::fit(
    std::span<const std::vector<double>> features, std::span<const double> targets,
    double lambda_l2) {
  const auto [min_value, max_value] = std::ranges::minmax(targets);
  return {fit_ridge(features, targets, lambda_l2), min_value, max_value};
}

double ShiftCorrection::Regression::predict_value(std::span<const double> features) const {
  return std::clamp(weights.back() + dot(features.first(weights.size() - 1), weights), min_value,
                    max_value);
}

Prediction ShiftCorrection::blend_estimates(const CandidateList& candidates,
                                            const TargetColumn& target) const {
  PredictiveDistribution distribution;
  Prediction prediction = blender_.blend_estimates(candidates, target, 1, distribution);
  if (prediction.form == Prediction::Form::none) return blender_.predict_median(target.field);
  return prediction;
}

// The observed rows select the columns, so that the sample's leave-one-out error stays unbiased.
void ShiftCorrection::select_features(const TrainingData& data,
                                      std::span<const RowIndex> sample_rows) {
  struct ScoredColumn {
    double correlation;
    std::size_t index;
    double mean;
  };
  std::vector<ScoredColumn> scored_columns;
  for (const std::size_t index : data.feature_columns) {
    const Column& column = data.table[index];
    if (!column.get_field().is_numeric()) continue;
    std::vector<double> values;
    for (const RowIndex row : sample_rows) {
      if (!std::isnan(column.get_number(row))) values.push_back(column.get_number(row));
    }
    if (values.size() < kMinSampleSize) continue;
    scored_columns.push_back(
        {std::abs(compute_target_correlation(data, column)), index, compute_mean(values)});
  }
  keep_top_k(scored_columns, kShift.max_feature_count, [](const auto& a, const auto& b) {
    return std::tie(b.correlation, a.index) < std::tie(a.correlation, b.index);
  });
  for (const ScoredColumn& column : scored_columns) {
    feature_columns_.push_back(column.index);
    feature_means_.push_back(column.mean);
  }
}

std::vector<double> ShiftCorrection::build_features(const Table& table, RowIndex row,
                                                    double estimate) const {
  std::vector<double> features{estimate};
  for (std::size_t i = 0; i < feature_columns_.size(); ++i) {
    const double value = table[feature_columns_[i]].get_number(row);
    features.push_back(std::isnan(value) ? feature_means_[i] : value);
  }
  return features;
}

std::vector<double> ShiftCorrection::select_regression(
    std::span<const std::vector<double>> features, std::span<const double> targets) {
  std::vector<double> best_predictions;
  double best_error = kInfinity;
  // The models' estimate alone competes with all features.
  for (const std::size_t feature_count : {1UZ, features[0].size()}) {
    std::vector<std::vector<double>> rows(features.begin(), features.end());
    for (std::vector<double>& row : rows) row.resize(feature_count);
    std::vector<double> values(targets.begin(), targets.end());
    for (const double penalty : kShift.ridge_penalties) {
      std::vector<double> predictions;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const auto swap_with_first = [&] {
          std::swap(rows[0], rows[i]);
          std::swap(values[0], values[i]);
        };
        swap_with_first();
        predictions.push_back(
            Regression::fit(std::span(rows).subspan(1), std::span(values).subspan(1), penalty)
                .predict_value(rows[0]));
        swap_with_first();
      }
      const double error = compute_mean_square(subtract_values(targets, predictions));
      if (!best_predictions.empty() && !(error < best_error)) continue;
      best_error = error;
      best_predictions = std::move(predictions);
      regression_ = Regression::fit(rows, values, penalty);
    }
  }
  return best_predictions;
}

// Chooses between absolute and relative errors by their Laplace likelihood.
void ShiftCorrection::fit_error_model(std::span<const double> targets,
                                      std::span<const double> predictions) {
  std::vector<double> residuals = subtract_values(targets, predictions);
  corrected_error_ = compute_mean_magnitude(residuals);
  if (regression_.min_value > 0) {
    std::vector<double> relative_residuals;
    double mean_log_scale = 0;
    for (std::size_t i = 0; i < residuals.size(); ++i) {
      relative_residuals.push_back(residuals[i] / predictions[i]);
      mean_log_scale += divide_or_zero(std::log(predictions[i]), residuals.size());
    }
    has_relative_errors_ =
        compute_mean_magnitude(relative_residuals) * std::exp(mean_log_scale) < corrected_error_;
    if (has_relative_errors_) residuals = std::move(relative_residuals);
  }
  std::ranges::sort(residuals);
  const double inflation = 1 + divide_or_zero(kShift.residual_inflation, residuals.size());
  for (const double residual : residuals)
    residuals_.push_back(static_cast<float>(inflation * residual));
}

std::optional<ShiftCorrection> ShiftCorrection::fit(const TrainingData& data,
                                                    const TargetColumn& target,
                                                    RegressionBlender blender,
                                                    const Sample& observed, const Sample& missing) {
  if (std::min(observed.rows.size(), missing.rows.size()) < kMinSampleSize) return std::nullopt;
  ShiftCorrection correction;
  correction.blender_ = std::move(blender);
  const auto compute_estimates = [&](const Sample& sample) {
    std::vector<double> estimates;
    for (const CandidateList& candidates : sample.internal_candidates)
      estimates.push_back(correction.blend_estimates(candidates, target).number);
    return estimates;
  };
  // Both samples use external values, so a bias of the lake's values or coverage is not a shift.
  const std::vector<double>& targets = missing.external_values;
  const std::vector<double> estimates = compute_estimates(missing);
  const std::vector<double> shifts = subtract_values(targets, estimates);
  if (!have_different_distributions(
          shifts, subtract_values(observed.external_values, compute_estimates(observed))))
    return std::nullopt;

  correction.select_features(data, missing.rows);
  std::vector<std::vector<double>> features;
  for (std::size_t i = 0; i < targets.size(); ++i)
    features.push_back(correction.build_features(data.table, missing.rows[i], estimates[i]));
  const std::vector<double> predictions = correction.select_regression(features, targets);
  const double squared_error = compute_mean_square(subtract_values(targets, predictions));
  if (!(squared_error < kShift.max_squared_error_ratio * compute_mean_square(shifts)))
    return std::nullopt;

  correction.fit_error_model(targets, predictions);
  correction.is_nonnegative_ = correction.regression_.min_value >= 0 &&
                               std::ranges::none_of(data.observed_rows, [&](RowIndex row) {
                                 return data.get_target().get_number(row) < 0;
                               });
  correction.sample_size_ = targets.size();
  correction.mean_shift_ = compute_mean(shifts);
  correction.uncorrected_error_ = compute_mean_magnitude(shifts);
  const double median = correction.blender_.predict_median(target.field).number;
  const double median_error =
      square(compute_stddev(targets)) + square(compute_mean(targets) - median);
  correction.r_squared_ = divide_or_zero(median_error - squared_error, median_error);
  return correction;
}

void ShiftCorrection::correct_result(const Table& table, RowIndex row,
                                     const CandidateList& estimates, const TargetColumn& target,
                                     EnsembleResult& result) const {
  Prediction blend = blend_estimates(estimates, target);
  const double value = regression_.predict_value(build_features(table, row, blend.number));
  const ScaledResiduals distribution{value, has_relative_errors_ ? value : 1, residuals_,
                                     is_nonnegative_ ? 0 : -kInfinity};
  // The conformal correction for a finite sample.
  const double tail =
      kShift.tail_probability - divide_or_zero(1 - kShift.tail_probability, residuals_.size());
  Prediction prediction =
      blender_.format_estimate(value, distribution.compute_quantile(tail),
                               distribution.compute_quantile(1 - tail), target.field);
  prediction.is_shift_corrected = true;
  prediction.expected_error = distribution.scale * compute_mean_magnitude(residuals_);
  prediction.r_squared = r_squared_;
  prediction.beats_baseline = r_squared_ >= 1 - square(target.thresholds.max_error_ratio);
  prediction.supporting_candidates = std::move(blend.supporting_candidates);
  if (prediction.supporting_candidates.empty()) prediction.supporting_candidates = estimates;
  result.prediction = std::move(prediction);
  result.distribution = {.continuous = distribution};
  // A later stage is validated on observed cells, so it would undo the correction.
  result.is_resolved = true;
}

std::string ShiftCorrection::describe_correction(const Field& field) const {
  return fmt::format(
      "corrected by {} missing cells that were looked up: their values are on average {} {} the "
      "models' estimates, and the correction changes their leave-one-out error from {} to {}",
      sample_size_, field.format_difference(std::abs(mean_shift_)),
      mean_shift_ < 0 ? "below" : "above", field.format_difference(uncorrected_error_),
      field.format_difference(corrected_error_));
}

void ShiftCorrection::validate(std::size_t column_count, std::size_t output_count) const {
  blender_.validate(output_count);
  for (const std::size_t column : feature_columns_) check_model(column < column_count);
  check_model(feature_means_.size() == feature_columns_.size() && !regression_.weights.empty() &&
              regression_.weights.size() <= feature_columns_.size() + 2 &&
              regression_.min_value <= regression_.max_value && !residuals_.empty());
}

}  // namespace cellfill
