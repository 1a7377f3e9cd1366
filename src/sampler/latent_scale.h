#pragma once

#include <span>
#include <vector>

#include "sampler/distributions.h"
#include "serialization/stored.h"

namespace cellfill {

// A monotone, piecewise linear map between a numeric column's values and a latent variable of about
// unit variance, on which errors are normal. A frequent value, such as the zero of a mostly-zero
// column or a level of a rating scale, covers an interval of the latent variable. So one model is a
// linear regression, a Tobit model or an ordinal probit, as the column requires.
class LatentScale {
 public:
  // Returns the scales that suit the column, simplest first: linear, logarithmic, normal scores.
  // `sorted_values` has at least two distinct values.
  static std::vector<LatentScale> create_candidates(std::span<const double> sorted_values);

  [[nodiscard]] double get_value(double latent) const;
  // A single point, unless the value is frequent or at a limit.
  [[nodiscard]] Interval get_interval(double value) const;
  // A finite point of get_interval(value).
  [[nodiscard]] double get_score(double value) const;
  [[nodiscard]] bool is_linear() const { return values_.size() == 2; }
  [[nodiscard]] std::size_t get_knot_count() const { return values_.size(); }
  // The logarithm of the latent variable's derivative at a value that is a single point.
  [[nodiscard]] double compute_log_slope(double value) const;

  void validate() const;
  CELLFILL_STORED(values_, latents_)

 private:
  static LatentScale create_normal_scores(std::span<const double> sorted_values, Interval limits);
  void add_knot(double value, double latent);
  [[nodiscard]] Interval get_finite_interval(double value) const;

  // The knots; neither vector decreases. Beyond the first and the last, the value is constant.
  std::vector<double> values_;
  std::vector<double> latents_;
};

}  // namespace cellfill
