#include "sampler/distributions.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "base/numeric.h"

namespace cellfill {
namespace {

// Beyond this many standard deviations, a tail's probability is about to underflow.
constexpr double kMaxTailDistance = 30;

double draw_open_uniform(Random& random) { return random.next_uniform() + 0x1p-54; }

double compute_normal_mass(Interval interval) {
  return compute_normal_cdf(interval.upper) -
         (interval.lower == -kInfinity ? 0 : compute_normal_cdf(interval.lower));
}

// The lower tail is the numerically accurate one.
bool is_in_upper_tail(Interval interval) { return interval.lower > -interval.upper; }

}  // namespace

double compute_normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double compute_normal_quantile(double probability) {
  return Eigen::numext::ndtri(std::clamp(probability, 1e-300, 1 - 0x1p-53));
}

double compute_normal_log_mass(Interval interval) {
  if (is_in_upper_tail(interval)) interval = {-interval.upper, -interval.lower};
  if (interval.upper < -kMaxTailDistance) return -square(interval.upper) / 2 - 5;
  return std::log(std::max(compute_normal_mass(interval), 1e-300));
}

double draw_normal(Random& random) { return compute_normal_quantile(draw_open_uniform(random)); }

double draw_truncated_normal(Interval interval, Random& random) {
  const double sign = is_in_upper_tail(interval) ? -1 : 1;
  if (sign < 0) interval = {-interval.upper, -interval.lower};
  if (interval.upper < -kMaxTailDistance) return sign * interval.upper;
  const double lower = interval.lower == -kInfinity ? 0 : compute_normal_cdf(interval.lower);
  const double probability =
      std::lerp(lower, compute_normal_cdf(interval.upper), draw_open_uniform(random));
  return sign * std::clamp(compute_normal_quantile(probability), interval.lower, interval.upper);
}

double draw_exponential(Random& random) {
  return std::max(1e-16, -std::log(draw_open_uniform(random)));
}

// Marsaglia and Tsang (2000), "A simple method for generating gamma variables".
double draw_gamma(double shape, Random& random) {
  const double offset_shape = shape - (1.0 / 3);
  while (true) {
    const double z = draw_normal(random);
    const double cube = std::pow(1 + (z / std::sqrt(9 * offset_shape)), 3);
    if (cube > 0 &&
        -draw_exponential(random) < (square(z) / 2) + (offset_shape * (1 - cube + std::log(cube))))
      return offset_shape * cube;
  }
}

}  // namespace cellfill
