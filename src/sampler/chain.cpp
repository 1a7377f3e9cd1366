#include "sampler/chain.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/numeric.h"
#include "sampler/design_matrix.h"

namespace cellfill {
namespace {

// Features and latent variables have about unit variance.
struct PriorParameters {
  double linear_variance = 2;  // Shrinking a linear term would bias the analyses that follow.
  double probit_variance = 6;
  double horseshoe_scale = 0.1;
  double min_nonlinear_variance = 1e-8;
  double group_variance_offset = 0.02;  // The scale of an inverse chi-square prior.
  double max_squared_error = 25;        // Bounds an outlier's effect on the variance terms.
  double max_scoring_step = 0.5;
};
constexpr PriorParameters kPrior;

Eigen::VectorXd draw_normal_vector(Eigen::Index size, Random& random) {
  Eigen::VectorXd vector(size);
  for (double& element : vector) element = draw_normal(random);
  return vector;
}

Eigen::ArrayXd compute_stddevs(const Eigen::VectorXd& log_stddevs) {
  return log_stddevs.array().max(kLogStddevLimits.lower).min(kLogStddevLimits.upper).exp();
}

}  // namespace

struct Chain::Regression {
  const Equation& equation;
  std::size_t index;  // Among all equations.
  Eigen::MatrixXd design;
  std::vector<Eigen::Index> group_indices;  // By row. Empty without random effects.
  Eigen::Map<Eigen::VectorXf> coefficients;
  Eigen::Map<Eigen::VectorXf> effects;

  [[nodiscard]] Eigen::VectorXd predict() const {
    Eigen::VectorXd values = design * coefficients.cast<double>().eval();
    for (Eigen::Index i = 0; i < std::ssize(group_indices); ++i)
      values[i] += effects[group_indices[i]];
    return values;
  }
};

Chain::Chain(const Structure& structure, CompletedRows rows, std::uint64_t seed)
    : structure_(structure),
      layout_(structure),
      rows_(std::move(rows)),
      random_(seed),
      row_sampler_(structure),
      parameters_(layout_.first_parameters.back()),
      features_(build_feature_matrix(structure.variables, rows_)),
      intervals_(rows_.values.size()) {
  for (std::size_t cell = 0; cell < intervals_.size(); ++cell) update_interval(cell);
  for (std::size_t row = 0; row < rows_.get_row_count(); ++row) {
    std::size_t count = rows_.variable_count;
    while (count > 0 && rows_.is_missing[rows_.get_index(row, count - 1)] != 0) --count;
    informative_counts_.push_back(count);
  }
  for (const Equation& equation : structure.equations | std::views::join) {
    priors_.push_back({Eigen::ArrayXd::Ones(
        static_cast<Eigen::Index>(equation.terms.size() - equation.linear_count))});
  }
}

void Chain::update_interval(std::size_t cell) {
  const Variable& variable = structure_.variables[cell % rows_.variable_count];
  if (variable.kind == Variable::Kind::numeric)
    intervals_[cell] = variable.scale.get_interval(rows_.values[cell]);
}

std::vector<Eigen::Index> Chain::select_rows(std::size_t variable, double min_value) const {
  std::vector<Eigen::Index> rows;
  rows.reserve(informative_counts_.size());
  for (Eigen::Index row = 0; row < std::ssize(informative_counts_); ++row) {
    if (variable < informative_counts_[row] &&
        rows_.values[rows_.get_index(row, variable)] >= min_value)
      rows.push_back(row);
  }
  return rows;
}

Chain::Regression Chain::build_regression(std::size_t variable, std::size_t equation,
                                          std::span<const Eigen::Index> rows) {
  const Equation& definition = structure_.equations[variable][equation];
  const std::size_t index = layout_.first_equations[variable] + equation;
  std::vector<Eigen::Index> group_indices;
  Eigen::Index group_count = 0;
  if (const auto group = definition.group_variable) {
    const Variable& groups = structure_.variables[*group];
    group_count = static_cast<Eigen::Index>(groups.get_group_count());
    for (const Eigen::Index row : rows) {
      group_indices.push_back(static_cast<Eigen::Index>(
          groups.get_group_index(rows_.values[rows_.get_index(row, *group)])));
    }
  }
  float* coefficients = parameters_.data() + layout_.first_coefficients[index];
  const Eigen::Index term_count = std::ssize(definition.terms);
  return {definition,
          index,
          build_design_matrix(features_, rows, definition.terms),
          std::move(group_indices),
          {coefficients, term_count},
          {coefficients + term_count, group_count}};
}

// The random effects are integrated out of the coefficients' distribution and drawn afterwards, as
// a term that is constant within groups would otherwise mix slowly.
void Chain::draw_coefficients(Regression& regression, const Eigen::VectorXd& latents,
                              const Eigen::VectorXd& weights, bool is_probit) {
  const PriorState& prior = priors_[regression.index];
  const Eigen::MatrixXd& design = regression.design;
  Eigen::MatrixXd precision = compute_gram_matrix(weights.cwiseSqrt().asDiagonal() * design);
  const Eigen::Index nonlinear_count = prior.local_variances.size();
  precision.diagonal().head(design.cols() - nonlinear_count).array() +=
      1 / (is_probit ? kPrior.probit_variance : kPrior.linear_variance);
  precision.diagonal().tail(nonlinear_count).array() +=
      (prior.local_variances * prior.global_variance)
          .max(kPrior.min_nonlinear_variance)
          .min(kPrior.linear_variance)
          .inverse();
  const Eigen::VectorXd weighted_latents = weights.cwiseProduct(latents);
  Eigen::VectorXd projection = design.transpose() * weighted_latents;

  // By group. The sums are divided by the square roots of the precisions.
  const Eigen::Index group_count = regression.effects.size();
  Eigen::VectorXd group_stddevs = Eigen::VectorXd::Constant(group_count, 1 / prior.group_variance);
  Eigen::MatrixXd design_sums = Eigen::MatrixXd::Zero(group_count, design.cols());
  Eigen::VectorXd latent_sums = Eigen::VectorXd::Zero(group_count);
  if (group_count > 0) {
    for (Eigen::Index i = 0; i < design.rows(); ++i) {
      const Eigen::Index group = regression.group_indices[i];
      group_stddevs[group] += weights[i];
      design_sums.row(group) += weights[i] * design.row(i);
      latent_sums[group] += weighted_latents[i];
    }
    group_stddevs = group_stddevs.array().rsqrt();
    design_sums = group_stddevs.asDiagonal() * design_sums;
    latent_sums.array() *= group_stddevs.array();
    precision.triangularView<Eigen::Lower>() -= compute_gram_matrix(design_sums);
    projection -= design_sums.transpose() * latent_sums;
  }

  const Eigen::LLT<Eigen::MatrixXd> cholesky(precision);
  if (cholesky.info() != Eigen::Success) return;
  const Eigen::VectorXd whitened = cholesky.matrixL().solve(projection);
  // Parameter expansion (Liu and Wu, 1999): a probit's latent variables get a new common scale.
  double factor = 1;
  if (const double error =
          latents.squaredNorm() - latent_sums.squaredNorm() - whitened.squaredNorm();
      is_probit && error > 0)
    factor = std::sqrt(draw_chi_square(static_cast<double>(latents.size()), random_) / error);
  const Eigen::VectorXd coefficients = cholesky.matrixU().solve(
      ((factor * whitened) + draw_normal_vector(design.cols(), random_)).eval());
  regression.coefficients = coefficients.cast<float>();
  regression.effects = group_stddevs
                           .cwiseProduct((factor * latent_sums) - (design_sums * coefficients) +
                                         draw_normal_vector(group_count, random_))
                           .cast<float>();
  draw_hyperparameters(regression);
}

// The horseshoe's updates are those of Makalic and Schmidt (2016).
void Chain::draw_hyperparameters(const Regression& regression) {
  PriorState& prior = priors_[regression.index];
  if (regression.effects.size() > 0) {
    prior.group_variance =
        (kPrior.group_variance_offset + regression.effects.squaredNorm()) /
        draw_chi_square(static_cast<double>(regression.effects.size() + 1), random_);
  }
  const Eigen::Index count = prior.local_variances.size();
  if (count == 0) return;
  double scaled_sum = 0;
  for (Eigen::Index t = 0; t < count; ++t) {
    const double half_square = square(regression.coefficients.tail(count)[t]) / 2;
    double& variance = prior.local_variances[t];
    const double auxiliary = draw_exponential(random_) / (1 + (1 / variance));
    variance = (auxiliary + (half_square / prior.global_variance)) / draw_exponential(random_);
    scaled_sum += half_square / variance;
  }
  const double auxiliary = draw_exponential(random_) /
                           ((1 / square(kPrior.horseshoe_scale)) + (1 / prior.global_variance));
  prior.global_variance =
      (auxiliary + scaled_sum) / draw_gamma(static_cast<double>(count + 1) / 2, random_);
}

// The slopes get one step of Fisher scoring and its normal approximation. The intercept is exact.
void Chain::draw_log_stddev(Regression& regression, const Eigen::VectorXd& residuals) {
  const auto compute_squared_errors = [&] -> Eigen::VectorXd {
    return (residuals.array() * (-regression.predict()).array().exp()).square();
  };
  if (regression.design.cols() > 1) {
    Eigen::MatrixXd information = 2 * compute_gram_matrix(regression.design);
    information.diagonal().array() += 4;
    const Eigen::LLT<Eigen::MatrixXd> cholesky(information);
    Eigen::ArrayXd errors = compute_squared_errors();
    errors = (errors / (errors.mean() + 1e-12)).min(kPrior.max_squared_error);
    Eigen::VectorXd score = regression.design.transpose() * (errors - errors.mean()).matrix();
    const Eigen::Index slope_count = score.size() - 1;
    score.tail(slope_count) -= 4 * regression.coefficients.tail(slope_count).cast<double>();
    const Eigen::VectorXd step = cholesky.matrixU().solve(
        (cholesky.matrixL().solve(score) + draw_normal_vector(score.size(), random_)).eval());
    regression.coefficients +=
        step.cwiseMax(-kPrior.max_scoring_step).cwiseMin(kPrior.max_scoring_step).cast<float>();
  }
  const double ratio = (compute_squared_errors().sum() + 1e-12) /
                       draw_chi_square(static_cast<double>(residuals.size()), random_);
  regression.coefficients[0] =
      static_cast<float>(std::clamp(regression.coefficients[0] + (std::log(ratio) / 2),
                                    kLogStddevLimits.lower, kLogStddevLimits.upper));
}

void Chain::draw_numeric_parameters(std::size_t variable) {
  const std::vector<Eigen::Index> rows = select_rows(variable, -kInfinity);
  Regression mean = build_regression(variable, 0, rows);
  Regression log_stddev = build_regression(variable, 1, rows);
  const Eigen::ArrayXd stddevs = compute_stddevs(log_stddev.predict());
  Eigen::VectorXd latents = mean.predict();
  for (Eigen::Index i = 0; i < latents.size(); ++i) {
    const auto [lower, upper] = intervals_[rows_.get_index(rows[i], variable)];
    const Interval errors{(lower - latents[i]) / stddevs[i], (upper - latents[i]) / stddevs[i]};
    latents[i] =
        lower == upper ? lower : latents[i] + (stddevs[i] * draw_truncated_normal(errors, random_));
  }
  draw_coefficients(mean, latents, stddevs.square().inverse(), false);
  draw_log_stddev(log_stddev, latents - mean.predict());
}

void Chain::draw_level_parameters(std::size_t variable, std::size_t level) {
  const auto value = static_cast<double>(level);
  const std::vector<Eigen::Index> rows = select_rows(variable, value);
  Regression probit = build_regression(variable, level, rows);
  Eigen::VectorXd latents = probit.predict();
  for (Eigen::Index i = 0; i < latents.size(); ++i) {
    const bool has_level = rows_.values[rows_.get_index(rows[i], variable)] == value;
    latents[i] += draw_truncated_normal(
        has_level ? Interval{-latents[i], kInfinity} : Interval{-kInfinity, -latents[i]}, random_);
  }
  draw_coefficients(probit, latents, Eigen::VectorXd::Ones(latents.size()), true);
}

void Chain::draw_group_probabilities(std::size_t variable) {
  std::vector<double> weights(structure_.variables[variable].get_group_count());
  for (const Eigen::Index row : select_rows(variable, 0))
    ++weights[static_cast<std::size_t>(rows_.values[rows_.get_index(row, variable)])];
  double sum = 0;
  for (double& weight : weights) weight = sum += draw_gamma(std::max(1.0, weight), random_);
  std::ranges::transform(weights, parameters_.begin() + layout_.first_parameters[variable],
                         [&](double weight) { return static_cast<float>(weight / sum); });
}

void Chain::draw_parameters() {
  for (std::size_t v = 0; v < structure_.variables.size(); ++v) {
    const Variable::Kind kind = structure_.variables[v].kind;
    if (kind == Variable::Kind::numeric) {
      draw_numeric_parameters(v);
    } else if (kind == Variable::Kind::group) {
      draw_group_probabilities(v);
    } else {
      for (std::size_t level = 0; level < structure_.equations[v].size(); ++level)
        draw_level_parameters(v, level);
    }
  }
}

void Chain::draw_missing_cells() {
  row_sampler_.set_parameters(parameters_);
  for (std::size_t row = 0; row < rows_.get_row_count(); ++row) {
    const std::size_t begin = rows_.get_index(row, 0);
    const auto is_missing = std::span(rows_.is_missing).subspan(begin, rows_.variable_count);
    if (!std::ranges::contains(is_missing, 1)) continue;
    const auto values = std::span(rows_.values).subspan(begin, rows_.variable_count);
    row_sampler_.load_row(values, is_missing, random_);
    row_sampler_.run_sweeps(1, random_);
    std::ranges::copy(row_sampler_.get_values(), values.begin());
    features_.row(static_cast<Eigen::Index>(row)) =
        Eigen::RowVectorXd::Map(row_sampler_.get_features().data(), features_.cols());
    for (std::size_t v = 0; v < is_missing.size(); ++v) {
      if (is_missing[v] != 0) update_interval(begin + v);
    }
  }
}

}  // namespace cellfill
