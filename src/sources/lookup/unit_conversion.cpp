#include "sources/lookup/unit_conversion.h"

namespace cellfill {

namespace {

struct UnitConversionParameters {
  double max_nonpositive_fraction = 0.02;  // A few zeros or sentinels do not rule out a log scale.
  // A more flexible transform must reduce the error to this fraction, or it is overfitting.
  double max_scale_error_ratio = 0.97;
  double max_offset_error_ratio = 0.5;
  double max_offset_error = 0.06;  // In mean deviations: a unit conversion is nearly exact.
};
constexpr UnitConversionParameters kUnitConversion;

}  // namespace

ErrorScale::ErrorScale(std::vector<double> observed_values) {
  const auto is_nonpositive = [](double value) { return value <= 0; };
  is_relative = divide_or_zero(std::ranges::count_if(observed_values, is_nonpositive),
                               observed_values.size()) < kUnitConversion.max_nonpositive_fraction;
  if (is_relative) std::erase_if(observed_values, is_nonpositive);
  const double center = transform_value(compute_quantile(observed_values, 0.5));
  for (const double value : observed_values)
    mean_deviation +=
        divide_or_zero(std::abs(transform_value(value) - center), observed_values.size());
  baseline_error = compute_baseline_error(observed_values);
}

double ErrorScale::compute_baseline_error(const std::vector<double>& values) const {
  const double center = transform_value(compute_quantile(values, 0.5));
  double error = 0;
  for (const double value : values)
    error += std::min(mean_deviation, std::abs(transform_value(value) - center));
  return divide_or_zero(error, values.size());
}

AffineTransform fit_affine_transform(std::span<const std::pair<double, double>> pairs,
                                     const ErrorScale& error_scale) {
  const auto evaluate_transform = [&](double scale, double offset) {
    AffineTransform transform{scale, offset, 0};
    for (const auto& [lake_value, query_value] : pairs) {
      transform.error +=
          divide_or_zero(std::min(error_scale.mean_deviation,
                                  std::abs(error_scale.transform_value(transform(lake_value)) -
                                           error_scale.transform_value(query_value))),
                         pairs.size());
    }
    return transform;
  };
  std::vector<double> ratios;
  for (const auto& [lake_value, query_value] : pairs) {
    if (lake_value != 0 && query_value != 0) ratios.push_back(query_value / lake_value);
  }
  const double ratio = compute_quantile(ratios, 0.5);
  if (!(ratio > 0)) return evaluate_transform(1, 0);
  AffineTransform best = evaluate_transform(std::pow(10.0, std::round(std::log10(ratio))), 0);
  // Each fitted parameter matches one pair by construction, so the training error is penalized.
  const auto consider_transform = [&](AffineTransform fitted, std::size_t parameter_count,
                                      double margin) {
    fitted.error = (fitted.error + (1e-6 * error_scale.mean_deviation)) *
                   (1 + divide_or_zero(parameter_count + 1, pairs.size()));
    if (pairs.size() > parameter_count + 2 && fitted.error < margin * best.error) best = fitted;
  };
  consider_transform(evaluate_transform(ratio, 0), 1, kUnitConversion.max_scale_error_ratio);

  std::vector<double> slopes;
  for (std::size_t i = 0, half = pairs.size() / 2; i < half; ++i) {
    const double difference = pairs[i + half].first - pairs[i].first;
    if (difference != 0) slopes.push_back((pairs[i + half].second - pairs[i].second) / difference);
  }
  const double slope = compute_quantile(slopes, 0.5);
  if (!(slope > 0)) return best;
  std::vector<double> offsets;
  for (const auto& [lake_value, query_value] : pairs)
    offsets.push_back(query_value - (slope * lake_value));
  if (const AffineTransform line = evaluate_transform(slope, compute_quantile(offsets, 0.5));
      line.error < kUnitConversion.max_offset_error * error_scale.mean_deviation)
    consider_transform(line, 2, kUnitConversion.max_offset_error_ratio);
  return best;
}

}  // namespace cellfill
