#include "ensemble/regression_blender.h"

#include <algorithm>
#include <bit>

namespace cellfill {

RegressionBlender::Estimates RegressionBlender::gather_estimates(
    const CandidateList& candidates) const {
  Estimates estimates{.values = std::vector<double>(channel_count_, mean_),
                      .standard_errors = std::vector<double>(channel_count_)};
  for (const Candidate& candidate : candidates) {
    const std::uint32_t channel = channels_[candidate.output_index];
    if (channel == 0 || !std::isfinite(candidate.number)) continue;
    estimates.present_channels |= ChannelMask{1} << channel;
    estimates.values[channel] = candidate.number;
    estimates.standard_errors[channel] = candidate.score;
  }
  return estimates;
}

const std::vector<double>& RegressionBlender::find_weights(const WeightTable& table,
                                                           ChannelMask present_channels) {
  auto best = table.begin();  // The mean alone.
  for (auto entry = table.begin(); entry != table.end(); ++entry) {
    if ((entry->first & ~present_channels) == 0 &&
        std::popcount(entry->first) > std::popcount(best->first))
      best = entry;
  }
  return best->second;
}

// The stored scale weights refer to these features, so their definition is part of the model
// format.
std::vector<double> RegressionBlender::build_error_features(const Estimates& estimates,
                                                            double blended_value) const {
  const auto compute_log_size = [&](double value) { return std::log((value / stddev_) + 0.003); };
  const std::vector<double>& weights = find_weights(weights_, estimates.present_channels);
  double disagreement = 0;
  std::vector<double> features;
  features.reserve((2 * channel_count_) + 1);
  for (std::size_t channel = 1; channel < channel_count_; ++channel) {
    const bool is_present = has_channel(estimates.present_channels, channel);
    const double standard_error = estimates.standard_errors[channel];
    disagreement += (weights[channel] + 0.05) *
                    square(is_present ? estimates.values[channel] - blended_value : 0);
    features.push_back(is_present ? 1 : 0);
    features.push_back(standard_error > 0 ? compute_log_size(standard_error) : 0);
  }
  features.push_back(compute_log_size(std::sqrt(disagreement)));
  features.push_back(compute_log_size(std::abs(blended_value - min_value_) + (0.05 * stddev_)));
  features.push_back(std::min(3.0, std::abs(blended_value - median_) / stddev_));
  return features;
}

double RegressionBlender::predict_scale(std::span<const double> error_features) const {
  return stddev_ *
         std::exp(std::min(3.0, scale_weights_.back() + dot(error_features, scale_weights_)));
}

double RegressionBlender::compute_stated_error(const Estimates& estimates) const {
  const std::vector<double>& weights = find_weights(weights_, estimates.present_channels);
  return (weights[0] * stddev_) + dot(weights, estimates.standard_errors);
}

Prediction RegressionBlender::format_estimate(double value, double lower_bound, double upper_bound,
                                              const Field& field) const {
  const auto snap_to_grid = [&](double number, double (*round_steps)(double)) {
    if (field.step == 0) return number;
    return field.origin + (field.step * round_steps((number - field.origin) / field.step));
  };
  const auto round_nearest = [](double steps) { return std::round(steps); };
  const auto round_up = [](double steps) { return std::ceil(steps - 1e-6); };
  const auto round_down = [](double steps) { return std::floor(steps + 1e-6); };
  const double min_allowed = snap_to_grid(field.low, round_up);
  const double max_allowed = std::max(min_allowed, snap_to_grid(field.high, round_down));
  if (!levels_.empty() && value >= min_value_ && value <= max_value_)
    value = std::ranges::min(levels_, {}, [&](double level) { return std::abs(level - value); });

  Prediction prediction{.form = Prediction::Form::estimate};
  prediction.text =
      field.format_value(std::clamp(snap_to_grid(value, round_nearest), min_allowed, max_allowed));
  prediction.number = field.parse(prediction.text);
  prediction.lower_bound =
      std::min(prediction.number,
               field.round_to_format(std::max(min_allowed, snap_to_grid(lower_bound, round_up))));
  prediction.upper_bound =
      std::max(prediction.number,
               field.round_to_format(std::min(max_allowed, snap_to_grid(upper_bound, round_down))));
  return prediction;
}

// Validation says nothing about values outside the observed range, and the models cannot reach
// them. An external estimate there is used alone, with the error that its source states.
Prediction RegressionBlender::predict_external_outlier(const CandidateList& candidates,
                                                       const TargetColumn& target) const {
  const auto outlier = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
    return has_channel(external_channels_, channels_[candidate.output_index]) &&
           (candidate.number < min_value_ || candidate.number > max_value_);
  });
  if (outlier == candidates.end()) return {};
  constexpr double laplace_90_half_width = 2.3;  // In mean absolute errors.
  const double value = outlier->number;
  const double half_width = laplace_90_half_width * outlier->score;
  const double lower_bound =
      min_value_ > 0 ? value * std::exp(-half_width / value) : value - half_width;
  Prediction prediction = format_estimate(value, lower_bound, value + half_width, target.field);
  const double variance = 2 * square(outlier->score);
  prediction.expected_error = outlier->score;
  prediction.r_squared = 1 - (variance / (variance + square(value - median_)));
  prediction.beats_baseline = prediction.r_squared >= 1 - square(target.thresholds.max_error_ratio);
  prediction.supporting_candidates = {*outlier};
  return prediction;
}

Prediction RegressionBlender::blend_estimates(const CandidateList& candidates,
                                              const TargetColumn& target, double scale_factor,
                                              PredictiveDistribution& distribution) const {
  if (Prediction outlier = predict_external_outlier(candidates, target); outlier.beats_baseline) {
    distribution.continuous = {outlier.number, outlier.expected_error, {}};
    return outlier;
  }
  const Estimates estimates = gather_estimates(candidates);
  if (estimates.present_channels == 1 || weights_.empty()) return {};
  const std::vector<double>& weights = find_weights(weights_, estimates.present_channels);
  if (weights[0] == 1) return {};
  const double value = dot(weights, estimates.values);

  // A row that lacks the main features may be too rare to occur in validation. The predictors'
  // stated error is then a lower limit.
  const double min_error = 0.95 * stated_error_factor_ * compute_stated_error(estimates);
  double scale = predict_scale(build_error_features(estimates, value));
  if (min_error > target.thresholds.max_stated_error_ratio * rms_residual_ * scale)
    scale = divide_or_zero(min_error, rms_residual_);
  const double validated_scale = scale;
  scale *= scale_factor;

  // The interval stays in the observed range, unless the value or the row is outside it.
  const Field& field = target.field;
  const bool is_extrapolated = scale_factor > 1;
  const double open_min_value = min_value_ >= 0 && value >= 0 ? 0 : -kInfinity;
  const double min_value = value < min_value_ || is_extrapolated ? open_min_value : min_value_;
  const double max_value = value > max_value_ || is_extrapolated ? kInfinity : max_value_;
  distribution.continuous = {value,
                             residual_quantiles_.empty() ? mean_absolute_residual_ * scale : scale,
                             residual_quantiles_, min_value, max_value};
  Prediction prediction =
      format_estimate(value, std::max(value + (lower_quantile_ * scale), min_value),
                      std::min(value + (upper_quantile_ * scale), max_value), field);
  prediction.expected_error = mean_absolute_residual_ * scale;
  const double bias = value - std::clamp(value, field.low, field.high);
  const double variance =
      square(std::max(rms_residual_ * validated_scale, min_error)) + square(bias);
  prediction.r_squared =
      1 - (variance / std::max(square(stddev_), variance + square(value - median_)));
  prediction.beats_baseline =
      beats_baseline_ && prediction.r_squared >= 1 - square(target.thresholds.max_error_ratio);

  const auto get_weight = [&](const Candidate& candidate) {
    const std::uint32_t channel = channels_[candidate.output_index];
    return channel > 0 ? weights[channel] : 0;
  };
  std::ranges::copy_if(candidates, std::back_inserter(prediction.supporting_candidates),
                       [&](const Candidate& candidate) { return get_weight(candidate) > 0; });
  std::ranges::stable_sort(prediction.supporting_candidates, std::greater(), get_weight);
  return prediction;
}

Prediction RegressionBlender::predict_median(const Field& field) const {
  if (std::isnan(median_)) return {};
  Prediction prediction =
      format_estimate(median_, baseline_lower_bound_, baseline_upper_bound_, field);
  prediction.expected_error = median_error_;
  return prediction;
}

void RegressionBlender::validate(std::size_t output_count) const {
  check_model(channels_.size() == output_count && channel_count_ >= 1 &&
              channel_count_ <= std::numeric_limits<ChannelMask>::digits);
  for (const std::uint32_t channel : channels_) check_model(channel < channel_count_);
  for (const auto& [mask, weights] : weights_) check_model(weights.size() == channel_count_);
  check_model(weights_.empty() || scale_weights_.size() == (2 * channel_count_) + 2);
}

}  // namespace cellfill
