#include "ml/kriging.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace cellfill {

double KrigingKernel::compute_covariance(double distance) const {
  const double scaled = std::abs(distance) / length_scale;
  return (is_smooth ? 1 + scaled : 1) * std::exp(-scaled);
}

KrigingWeights compute_kriging_weights(const KrigingKernel& kernel,
                                       std::span<const double> offsets) {
  const auto count = std::ssize(offsets);
  const double step_variance = 1 - kernel.compute_covariance(1);
  // The constant keeps the matrix invertible when two observations have the same time.
  const double noise = (kernel.noise_ratio + 1e-4) * step_variance;
  Eigen::MatrixXd covariance(count, count);
  Eigen::MatrixXd right_sides = Eigen::MatrixXd::Ones(count, 2);
  for (Eigen::Index i = 0; i < count; ++i) {
    for (Eigen::Index j = 0; j < i; ++j)
      covariance(i, j) = covariance(j, i) = kernel.compute_covariance(offsets[i] - offsets[j]);
    covariance(i, i) = 1 + noise;
    right_sides(i, 0) = kernel.compute_covariance(offsets[i]);
  }
  const Eigen::MatrixXd solutions = covariance.llt().solve(right_sides);
  const double multiplier = (1 - solutions.col(0).sum()) / solutions.col(1).sum();

  KrigingWeights result;
  double variance = 1 + noise + multiplier;
  for (Eigen::Index i = 0; i < count; ++i) {
    result.weights.push_back(solutions(i, 0) + (multiplier * solutions(i, 1)));
    variance -= result.weights.back() * right_sides(i, 0);
  }
  result.standard_error = std::sqrt(std::max(variance / step_variance, 1e-4));
  return result;
}

}  // namespace cellfill
