#include "ml/gaussian.h"

#include <array>
#include <utility>

#include <Eigen/Cholesky>

#include "base/numeric.h"
#include "ml/lanes.h"

namespace cellfill {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

using MeanAndPrecision = std::pair<std::vector<double>, std::vector<double>>;
struct GaussianParameters {
  std::size_t max_em_row_count = 600;  // The early EM steps only need a rough model.
  std::size_t max_row_count = 3000;    // Bounds the cost of the final EM step.
  int em_step_count = 7;
  std::size_t min_em_rows_per_dimension = 8;
  Index high_dimension_count = 40;  // Above this, a step is expensive and fewer are taken.
  int high_dimension_em_step_count = 4;
  // The ridge penalty is at least min_penalty + dimension_penalty * columns / rows, which keeps the
  // covariance matrix invertible.
  double min_penalty = 1e-5;
  double dimension_penalty = 0.01;
  // With fewer rows, a fold's values leak through the entries that they helped to impute, so EM is
  // repeated without each fold.
  std::size_t min_rows_per_dimension = 8;
  // Relative to unit variance: from an almost exact fit to strong shrinkage.
  std::array<double, 6> penalty_grid{1e-4, 2e-3, 0.02, 0.1, 0.4, 1.5};
};
constexpr GaussianParameters kGaussian;

// Takes plain matrices, because Eigen instantiates its solver again for each expression type.
MatrixXd solve_cholesky(const MatrixXd& matrix, MatrixXd right_hand_side) {
  Eigen::LLT<MatrixXd>(matrix).solveInPlace(right_hand_side);
  return right_hand_side;
}

// The distribution of a row's missing entries given its observed entries. The systems are small and
// numerous, so direct elimination is several times faster than a general solver.
class ConditionalGaussian {
 public:
  // Without `needs_covariance`, it finds only the means and the first entry's variance, in a sixth
  // of the operations.
  CELLFILL_VECTORIZED void impute_row(std::span<const double> mean,
                                      std::span<const double> precision, std::span<float> row,
                                      bool needs_covariance) {
    const std::size_t width = mean.size();
    missing_indices_.resize(width);
    centered_row_.resize(width);
    std::size_t count = 0;
    for (std::size_t i = 0; i < width; ++i) {
      missing_indices_[count] = static_cast<Index>(i);
      count += static_cast<std::size_t>(std::isnan(row[i]));
      centered_row_[i] = zero_nan(row[i] - mean[i]);
    }
    missing_indices_.resize(count);
    covariance_.resize(count * count);
    gradient_.resize(count);
    for (std::size_t a = 0; a < count; ++a) {
      const double* const matrix_row = &precision[missing_indices_[a] * width];
      gradient_[a] = compute_dot_product(matrix_row, centered_row_.data(), width);
      for (std::size_t b = 0; b < (needs_covariance ? count : a + 1); ++b)
        covariance_[(a * count) + b] = matrix_row[missing_indices_[b]];
    }
    needs_covariance ? invert_covariance() : solve_offsets();
    for (std::size_t a = 0; a < count; ++a) {
      const double offset =
          needs_covariance ? compute_dot_product(gradient_.data(), &covariance_[a * count], count)
                           : gradient_[a];
      row[missing_indices_[a]] = static_cast<float>(mean[missing_indices_[a]] - offset);
    }
  }

  [[nodiscard]] double get_first_variance() const {
    return missing_indices_.empty() ? 0 : covariance_[0];
  }

  void add_covariance(MatrixXd& sums) const {
    const double* entry = covariance_.data();
    for (const Index a : missing_indices_) {
      for (const Index b : missing_indices_) sums(b, a) += *entry++;
    }
  }

 private:
  // Four partial sums, in an order that does not depend on the instruction set.
  [[gnu::always_inline]] static double compute_dot_product(const double* a, const double* b,
                                                           std::size_t count) {
    std::array<double, 4> sums{};
    std::size_t i = 0;
    for (; i + sums.size() <= count; i += sums.size()) {
      for (std::size_t lane = 0; lane < sums.size(); ++lane)
        sums[lane] += a[i + lane] * b[i + lane];
    }
    double total = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (; i < count; ++i) total += a[i] * b[i];
    return total;
  }

  // Eliminates the lower triangle from the last entry to the first, whose pivot is then the inverse
  // of its variance. `gradient_` becomes the solution, and the diagonal the pivots' inverses.
  [[gnu::always_inline]] void solve_offsets() {
    const std::size_t count = missing_indices_.size();
    for (std::size_t k = count; k-- > 0;) {
      double* __restrict pivot = &covariance_[k * count];
      pivot[k] = 1 / pivot[k];
      for (std::size_t a = 0; a < k; ++a) {
        double* __restrict matrix_row = &covariance_[a * count];
        const double factor = pivot[a] * pivot[k];
        for (std::size_t b = 0; b <= a; ++b) matrix_row[b] -= factor * pivot[b];
        gradient_[a] -= factor * gradient_[k];
      }
    }
    for (std::size_t k = 0; k < count; ++k) {
      const double* const pivot = &covariance_[k * count];
      gradient_[k] = (gradient_[k] - compute_dot_product(pivot, gradient_.data(), k)) * pivot[k];
    }
  }

  // In-place Gauss-Jordan; a positive definite matrix needs no pivoting.
  [[gnu::always_inline]] void invert_covariance() {
    const std::size_t count = missing_indices_.size();
    for (std::size_t k = 0; k < count; ++k) {
      double* __restrict pivot = &covariance_[k * count];
      const double scale = 1 / std::exchange(pivot[k], 1);
      for (std::size_t b = 0; b < count; ++b) pivot[b] *= scale;
      for (std::size_t a = 0; a < count; ++a) {
        if (a == k) continue;
        double* __restrict matrix_row = &covariance_[a * count];
        const double factor = std::exchange(matrix_row[k], 0);
        for (std::size_t b = 0; b < count; ++b) matrix_row[b] -= factor * pivot[b];
      }
    }
  }

  std::vector<Index> missing_indices_;
  std::vector<double> centered_row_;
  std::vector<double> gradient_;
  std::vector<double> covariance_;
};

// The sufficient statistics: the expected sum of outer products of rows, each with a 1 appended.
class Moments {
 public:
  explicit Moments(MatrixXd sums) : sums_(std::move(sums)), dimension_count_(sums_.rows() - 1) {}

  [[nodiscard]] VectorXd compute_mean() const {
    return sums_.row(dimension_count_).head(dimension_count_) / get_count();
  }
  [[nodiscard]] MatrixXd compute_covariance(double lambda_l2) const {
    const VectorXd mean = compute_mean();
    MatrixXd covariance = (sums_.topLeftCorner(dimension_count_, dimension_count_) / get_count()) -
                          mean.lazyProduct(mean.transpose());
    covariance.diagonal().array() += lambda_l2;
    return covariance;
  }
  [[nodiscard]] MeanAndPrecision compute_parameters(double lambda_l2) const {
    const VectorXd mean = compute_mean();
    const MatrixXd precision = solve_cholesky(
        compute_covariance(lambda_l2), MatrixXd::Identity(dimension_count_, dimension_count_));
    return {{mean.begin(), mean.end()}, {precision.data(), precision.data() + precision.size()}};
  }
  // Returns the validation error of the regression of the first `target_count` entries on the rest.
  [[nodiscard]] double compute_squared_error(const MatrixXd& validation_sums, Index target_count,
                                             double lambda_l2) const {
    const Index feature_count = dimension_count_ - target_count;
    const MatrixXd covariance = compute_covariance(lambda_l2);
    MatrixXd residual = MatrixXd::Identity(dimension_count_ + 1, target_count);
    residual.middleRows(target_count, feature_count) =
        -solve_cholesky(covariance.bottomRightCorner(feature_count, feature_count),
                        covariance.bottomLeftCorner(feature_count, target_count));
    residual.row(dimension_count_) =
        -compute_mean().transpose() * residual.topRows(dimension_count_);
    return (residual.transpose() * validation_sums * residual).trace();
  }

 private:
  [[nodiscard]] double get_count() const {
    return std::max(1.0, sums_(dimension_count_, dimension_count_));
  }

  MatrixXd sums_;
  Index dimension_count_;
};

MatrixXd compute_expected_sums(const Matrix& rows, std::span<const std::size_t> row_indices,
                               const MeanAndPrecision& model) {
  const auto& [mean, precision] = model;
  const auto dimension_count = std::ssize(mean);
  MatrixXd sums = MatrixXd::Zero(dimension_count + 1, dimension_count + 1);
  MatrixXd imputed_rows = MatrixXd::Ones(dimension_count + 1, std::ssize(row_indices));
  ConditionalGaussian conditional;
  std::vector<float> row;
  for (Index i = 0; i < std::ssize(row_indices); ++i) {
    row.assign(rows[row_indices[i]].begin(), rows[row_indices[i]].end());
    conditional.impute_row(mean, precision, row, true);
    conditional.add_covariance(sums);
    std::ranges::copy(row, imputed_rows.col(i).begin());
  }
  if (!row_indices.empty()) sums.selfadjointView<Eigen::Lower>().rankUpdate(imputed_rows);
  return sums.selfadjointView<Eigen::Lower>();
}

std::vector<std::size_t> sample_evenly(std::size_t row_count, std::size_t max_count) {
  std::vector<std::size_t> row_indices = make_index_range(std::min(row_count, max_count));
  for (std::size_t& row : row_indices) row = row * row_count / row_indices.size();
  return row_indices;
}

double compute_min_penalty(const Matrix& rows) {
  return kGaussian.min_penalty + (kGaussian.dimension_penalty *
                                  divide_or_zero(rows.get_column_count(), rows.get_row_count()));
}

MeanAndPrecision run_em(const Matrix& rows, std::span<const std::size_t> row_indices) {
  const auto dimension_count = static_cast<Index>(rows.get_column_count());
  MeanAndPrecision model =
      Moments(MatrixXd::Zero(dimension_count + 1, dimension_count + 1)).compute_parameters(1);
  const bool has_missing_entries =
      std::any_of(rows.data(), rows.data() + (rows.get_row_count() * dimension_count),
                  [](float x) { return std::isnan(x); });
  const int step_count = dimension_count > kGaussian.high_dimension_count
                             ? kGaussian.high_dimension_em_step_count
                             : kGaussian.em_step_count;
  for (int step = 0; step < step_count && has_missing_entries; ++step) {
    // Every second step doubles the rows, as an earlier one only has to get near the solution.
    const std::size_t count =
        std::max(kGaussian.min_em_rows_per_dimension * rows.get_column_count(),
                 row_indices.size() >> ((step_count - 1 - step) / 2));
    std::vector<std::size_t> step_rows = sample_evenly(row_indices.size(), count);
    for (std::size_t& row : step_rows) row = row_indices[row];
    model = Moments(compute_expected_sums(rows, step_rows, model))
                .compute_parameters(compute_min_penalty(rows));
  }
  return model;
}

}  // namespace

double Gaussian::impute_row(std::span<float> row) const {
  thread_local ConditionalGaussian conditional;
  conditional.impute_row(mean_, precision_, row, false);
  return conditional.get_first_variance();
}

double Gaussian::get_coefficient(std::size_t target, std::size_t feature) const {
  return -precision_[(target * mean_.size()) + feature] /
         precision_[(target * mean_.size()) + target];
}

void Gaussian::validate(std::size_t dimension_count) const {
  check_model(mean_.size() == dimension_count &&
              precision_.size() == dimension_count * dimension_count);
}

std::vector<Gaussian> fit_gaussians(const Matrix& rows, std::size_t target_count,
                                    std::span<const std::int8_t> fold_ids, int fold_count) {
  // Returns each fold's expected sums under `model`, followed by those of fold id -1.
  const auto compute_fold_sums = [&](const MeanAndPrecision& model) {
    std::vector<std::vector<std::size_t>> fold_rows(fold_count + 1);
    for (const std::size_t row : sample_evenly(rows.get_row_count(), kGaussian.max_row_count)) {
      fold_rows[fold_ids[row] < 0 ? fold_count : fold_ids[row]].push_back(row);
    }
    std::vector<MatrixXd> fold_sums;
    for (const auto& row_indices : fold_rows)
      fold_sums.push_back(compute_expected_sums(rows, row_indices, model));
    return fold_sums;
  };
  const std::vector<std::size_t> em_rows =
      sample_evenly(rows.get_row_count(), kGaussian.max_em_row_count);
  const std::vector<MatrixXd> shared_sums = compute_fold_sums(run_em(rows, em_rows));

  std::vector<Moments> training_moments;
  std::vector<MatrixXd> validation_sums;
  for (int fold = 0; fold <= fold_count; ++fold) {
    std::vector<MatrixXd> fold_sums = shared_sums;
    if (fold < fold_count &&
        rows.get_row_count() < kGaussian.min_rows_per_dimension * rows.get_column_count()) {
      std::vector<std::size_t> training_rows = em_rows;
      std::erase_if(training_rows, [&](std::size_t row) { return fold_ids[row] == fold; });
      fold_sums = compute_fold_sums(run_em(rows, training_rows));
    }
    MatrixXd training_sums = std::accumulate(fold_sums.begin() + 1, fold_sums.end(), fold_sums[0]);
    if (fold < fold_count) training_sums -= validation_sums.emplace_back(fold_sums[fold]);
    training_moments.emplace_back(training_sums);
  }

  double lambda_l2 = 0;
  double min_error = kInfinity;
  for (const double candidate_penalty : kGaussian.penalty_grid) {
    double error = 0;
    for (int fold = 0; fold < fold_count; ++fold) {
      error += training_moments[fold].compute_squared_error(
          validation_sums[fold], static_cast<Index>(target_count), candidate_penalty);
    }
    if (error >= min_error) continue;
    min_error = error;
    lambda_l2 = std::max(candidate_penalty, compute_min_penalty(rows));
  }
  std::vector<Gaussian> models;
  for (const Moments& moments : training_moments)
    models.push_back(std::make_from_tuple<Gaussian>(moments.compute_parameters(lambda_l2)));
  return models;
}

}  // namespace cellfill
