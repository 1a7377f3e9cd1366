#include "ml/ridge.h"

#include <Eigen/Cholesky>

#include "base/numeric.h"

namespace cellfill {

std::vector<double> fit_ridge(std::span<const std::vector<double>> rows,
                              std::span<const double> targets, double lambda_l2) {
  const auto row_count = std::ssize(rows);
  const auto feature_count = std::ssize(rows.front());
  Eigen::MatrixXd x(row_count, feature_count);
  for (Eigen::Index i = 0; i < row_count; ++i) {
    x.row(i) = Eigen::Map<const Eigen::RowVectorXd>(rows[i].data(), feature_count);
  }
  const Eigen::RowVectorXd feature_means = x.colwise().mean();
  x.rowwise() -= feature_means;
  Eigen::MatrixXd gram = x.transpose() * x;
  gram.diagonal() = gram.diagonal().array() * (1 + divide_or_zero(lambda_l2, row_count)) + 1e-9;
  // A plain vector shares the solver instantiation of ConditionalLogit::fit_weights().
  const Eigen::VectorXd cross_products =
      x.transpose() * Eigen::Map<const Eigen::VectorXd>(targets.data(), row_count);
  const Eigen::VectorXd weights = gram.ldlt().solve(cross_products);
  std::vector<double> coefficients(weights.begin(), weights.end());
  coefficients.push_back(compute_mean(targets) - feature_means.dot(weights));
  return coefficients;
}

}  // namespace cellfill
