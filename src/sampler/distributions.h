#pragma once

#include "base/random.h"

// Probability functions and random variates. Unlike those of <random>, the variates do not depend
// on the standard library.
namespace cellfill {

struct Interval {
  double lower = 0;
  double upper = 0;
};

double compute_normal_cdf(double z);
double compute_normal_quantile(double probability);
// The logarithm of a standard normal variable's probability of `interval`. Always finite.
double compute_normal_log_mass(Interval interval);

double draw_normal(Random& random);
double draw_truncated_normal(Interval interval, Random& random);
double draw_exponential(Random& random);
double draw_gamma(double shape, Random& random);  // With scale 1. Requires `shape` >= 1.
inline double draw_chi_square(double degrees_of_freedom, Random& random) {
  return 2 * draw_gamma(std::max(1.0, degrees_of_freedom / 2), random);
}

}  // namespace cellfill
