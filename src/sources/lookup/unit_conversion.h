#pragma once

#include <span>
#include <utility>

#include "base/numeric.h"
#include "serialization/stored.h"

namespace cellfill {

// The scale on which a column's errors are measured: relative if nearly all its values are
// positive.
struct ErrorScale {
  bool is_relative = false;
  double mean_deviation = 0;  // The mean absolute deviation from the median, on this scale.
  double baseline_error = 0;  // compute_baseline_error() of the observed values.

  ErrorScale() = default;
  explicit ErrorScale(std::vector<double> observed_values);

  // The mean error of predicting `values` by their median, each clipped at `mean_deviation`.
  [[nodiscard]] double compute_baseline_error(const std::vector<double>& values) const;

  [[nodiscard]] double transform_value(double value) const {
    return is_relative ? std::log(std::max(value, 1e-300)) : value;
  }
  [[nodiscard]] double inverse_transform_value(double transformed) const {
    return is_relative ? std::exp(transformed) : transformed;
  }
  CELLFILL_STORED(is_relative, mean_deviation)
};

// Converts a lake column's numbers to the target's, which may differ in scale, unit or year.
struct AffineTransform {
  double scale = 1;
  double offset = 0;
  double error =
      kInfinity;  // The mean error on the ErrorScale, each clipped at its mean deviation.

  [[nodiscard]] double operator()(double value) const { return (scale * value) + offset; }
  CELLFILL_STORED(scale, offset, error)
};

// Fits `pairs` of a lake value and a target value. It prefers a power of ten, and uses an offset
// only for a near-exact line such as Celsius to Kelvin.
AffineTransform fit_affine_transform(std::span<const std::pair<double, double>> pairs,
                                     const ErrorScale& error_scale);

}  // namespace cellfill
