#include "ml/robust_ridge.h"

#include <Eigen/Cholesky>

#include "base/numeric.h"

namespace cellfill {

// Iteratively reweighted least squares. The loss's scale is the median absolute residual.
std::vector<double> fit_robust_ridge(std::span<const std::vector<double>> rows,
                                     std::span<const double> targets,
                                     std::span<const double> prior_stddevs) {
  constexpr int iteration_count = 12;
  constexpr double width = 2;  // In median absolute residuals.
  const auto row_count = std::ssize(rows);
  const auto feature_count = std::ssize(prior_stddevs);
  std::vector<double> weights(feature_count);
  for (int iteration = 0; iteration < iteration_count; ++iteration) {
    std::vector<double> errors;
    for (Eigen::Index i = 0; i < row_count; ++i)
      errors.push_back(std::abs(targets[i] - dot(rows[i], weights)));
    const double scale = width * compute_quantile(errors, 0.5);
    if (!(scale > 1e-9)) break;

    // The features are multiplied by their prior deviations, so each penalty is 1.
    Eigen::MatrixXd x(row_count, feature_count);
    Eigen::VectorXd y(row_count);
    for (Eigen::Index i = 0; i < row_count; ++i) {
      const double row_weight = std::sqrt(2 / (square(scale) + square(errors[i])));
      for (Eigen::Index j = 0; j < feature_count; ++j)
        x(i, j) = row_weight * rows[i][j] * prior_stddevs[j];
      y[i] = row_weight * targets[i];
    }
    Eigen::MatrixXd gram = x.transpose() * x;
    gram.diagonal().array() += 1;
    const Eigen::VectorXd cross_products = x.transpose() * y;
    const Eigen::VectorXd solution = gram.ldlt().solve(cross_products);
    for (Eigen::Index j = 0; j < feature_count; ++j) weights[j] = solution[j] * prior_stddevs[j];
  }
  return weights;
}

}  // namespace cellfill
