#pragma once

#include <span>
#include <vector>

#include "serialization/stored.h"

namespace cellfill {

// The covariance of a process in one dimension, with variance 1 apart from its noise.
struct KrigingKernel {
  double length_scale = 1;
  bool is_smooth = false;  // Matérn 3/2. Otherwise exponential, which is an AR(1) process.
  double noise_ratio = 0;  // The noise variance, over the semivariance at a distance of 1.

  [[nodiscard]] double compute_covariance(double distance) const;
  CELLFILL_STORED(length_scale, is_smooth, noise_ratio)
};

struct KrigingWeights {
  std::vector<double> weights;  // By observation. Their sum is 1.
  double standard_error = 0;    // In units of the error for a random walk's single step.
};

// Ordinary kriging: the best linear estimate at 0, from at least one observation at `offsets`.
KrigingWeights compute_kriging_weights(const KrigingKernel& kernel,
                                       std::span<const double> offsets);

}  // namespace cellfill
