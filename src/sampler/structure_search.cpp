#include "sampler/structure_search.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/numeric.h"
#include "base/parallel.h"
#include "sampler/design_matrix.h"

namespace cellfill {
namespace {

struct StructureSearchParameters {
  std::size_t max_linear_term_count = 60;
  std::size_t min_rows_per_linear_term = 4;
  // Products are formed among this many features, those with the largest effects.
  std::size_t max_factor_count = 10;
  std::size_t max_nonlinear_term_count = 16;
  std::size_t min_rows_per_nonlinear_term = 20;
  // The prior shrinks a nonlinear term that is noise, so this threshold only saves time.
  double min_nonlinear_chi_square = 1;
  double min_group_z_score = 1.5;
  double min_numbered_group_z_score = 4;  // Most integer columns are not numbers of groups.
  // A variable whose groups explain this fraction of its variance describes the groups.
  double min_group_level_r_squared = 0.98;
  std::size_t max_variance_term_count = 3;
  double min_variance_chi_square = 9;
  double min_order_gain = 10;  // In deviance. A smaller gain does not affect the order.
  // In log-likelihood, for each of its parameters. The linear scale is the one that analysts use.
  double log_scale_penalty = 3;
  double knot_penalty = 1.5;
};
constexpr StructureSearchParameters kStructureSearch;

struct ScoredTerm {
  FeatureProduct term;
  double score;
};

std::vector<FeatureProduct> select_best_terms(std::vector<ScoredTerm> candidates,
                                              std::size_t max_count, double min_score = 0) {
  std::erase_if(candidates, [&](const ScoredTerm& scored) { return !(scored.score >= min_score); });
  std::ranges::stable_sort(candidates, std::greater(), &ScoredTerm::score);
  return candidates | std::views::take(max_count) | std::views::transform(&ScoredTerm::term) |
         std::ranges::to<std::vector>();
}

// Selects terms for one response by least squares.
class EquationSearch {
 public:
  // The parents are the variables before `parent_count`, except `variable`.
  EquationSearch(std::span<const Variable> variables, const CompletedRows& rows,
                 const Eigen::MatrixXd& features, std::size_t variable, std::size_t parent_count)
      : variables_(variables),
        rows_(rows),
        features_(features),
        variable_(variable),
        parent_count_(parent_count) {
    std::uint32_t feature = 1;
    for (std::size_t v = 0; v < parent_count; ++v) {
      for (std::size_t i = 0; i < variables[v].get_feature_count(); ++i, ++feature) {
        owners_.push_back(v);
        if (v == variable) continue;
        const bool is_square =
            variables[v].kind == Variable::Kind::numeric && i == Variable::kSquareFeatureIndex;
        (is_square ? square_terms_ : linear_terms_).push_back({feature, 0});
      }
    }
  }

  struct Result {
    Equation equation;
    Eigen::VectorXd residuals;
    double nonlinear_gain = 0;  // The fall in deviance, less what noise would give.
    double group_r_squared = 0;
  };

  // The rows in which the variable is observed and at least `min_value`, and its values there.
  Eigen::VectorXd select_rows(double min_value) {
    selected_rows_.clear();
    std::vector<double> values;
    for (std::size_t row = 0; row < rows_.get_row_count(); ++row) {
      const std::size_t index = rows_.get_index(row, variable_);
      if (rows_.is_missing[index] != 0 || rows_.values[index] < min_value) continue;
      selected_rows_.push_back(static_cast<Eigen::Index>(row));
      values.push_back(rows_.values[index]);
    }
    return Eigen::Map<Eigen::VectorXd>(values.data(), std::ssize(values));
  }

  [[nodiscard]] Result search_mean(const Eigen::VectorXd& response) const {
    const std::size_t row_count = selected_rows_.size();
    Result result;
    if (row_count == 0) return result;
    std::vector<FeatureProduct>& terms = result.equation.terms;
    terms.append_range(
        select_best_terms(score_terms(linear_terms_, response),
                          std::min(kStructureSearch.max_linear_term_count,
                                   row_count / kStructureSearch.min_rows_per_linear_term)));
    result.equation.linear_count = terms.size();
    const Eigen::VectorXd effects = fit_least_squares(terms, response, result.residuals);
    select_group(response, result);

    const std::vector<FeatureProduct> candidates = list_nonlinear_terms(terms, effects);
    terms.append_range(
        select_best_terms(score_terms(candidates, result.residuals),
                          std::min(kStructureSearch.max_nonlinear_term_count,
                                   row_count / kStructureSearch.min_rows_per_nonlinear_term),
                          kStructureSearch.min_nonlinear_chi_square));
    const double linear_error = result.residuals.squaredNorm();
    fit_least_squares(terms, response, result.residuals);
    result.nonlinear_gain =
        (static_cast<double>(row_count) *
         std::log((linear_error + 1e-3) / (result.residuals.squaredNorm() + 1e-3))) -
        (4.0 * static_cast<double>(terms.size() - result.equation.linear_count));
    return result;
  }

  [[nodiscard]] Equation search_log_stddev(const Eigen::VectorXd& residuals) const {
    std::vector<FeatureProduct> candidates = linear_terms_;
    candidates.append_range(square_terms_);
    Equation equation;
    Eigen::VectorXd sizes = residuals.cwiseAbs();
    Eigen::VectorXd unexplained_sizes = sizes;
    while (equation.terms.size() <= kStructureSearch.max_variance_term_count) {
      const std::vector<FeatureProduct> best = select_best_terms(
          score_terms(candidates, unexplained_sizes), 1, kStructureSearch.min_variance_chi_square);
      if (best.empty()) break;
      equation.terms.push_back(best[0]);
      fit_least_squares(equation.terms, sizes, unexplained_sizes);
    }
    equation.linear_count = equation.terms.size();
    return equation;
  }

 private:
  // The score of a term is the chi-square statistic of its correlation with `response`.
  [[nodiscard]] std::vector<ScoredTerm> score_terms(std::span<const FeatureProduct> terms,
                                                    const Eigen::VectorXd& response) const {
    const Eigen::VectorXd centered = response.array() - response.mean();
    const double variance = divide_or_zero(centered.squaredNorm(), centered.size());
    std::vector<ScoredTerm> scored_terms;
    for (const FeatureProduct& term : terms) {
      Eigen::VectorXd values = build_design_matrix(features_, selected_rows_, {&term, 1});
      values.array() -= values.mean();
      scored_terms.push_back(
          {term, divide_or_zero(square(values.dot(centered)), values.squaredNorm() * variance)});
    }
    return scored_terms;
  }

  // Returns the coefficients.
  Eigen::VectorXd fit_least_squares(std::span<const FeatureProduct> terms,
                                    const Eigen::VectorXd& response,
                                    Eigen::VectorXd& residuals) const {
    const Eigen::MatrixXd design = build_design_matrix(features_, selected_rows_, terms);
    Eigen::MatrixXd gram = compute_gram_matrix(design);
    gram.diagonal().array() += 0.1;
    Eigen::VectorXd coefficients = gram.llt().solve(design.transpose() * response);
    residuals = response - (design * coefficients);
    return coefficients;
  }

  [[nodiscard]] std::vector<FeatureProduct> list_nonlinear_terms(
      std::span<const FeatureProduct> linear_terms, const Eigen::VectorXd& effects) const {
    std::vector<ScoredTerm> scored_factors;
    for (Eigen::Index t = 1; t < effects.size(); ++t)
      scored_factors.push_back({linear_terms[t], std::abs(effects[t])});
    const std::vector<FeatureProduct> factors =
        select_best_terms(scored_factors, kStructureSearch.max_factor_count);
    std::vector<FeatureProduct> terms = square_terms_;
    for (const FeatureProduct& a : factors) {
      for (const FeatureProduct& b : factors) {
        if (owners_[a.first] < owners_[b.first]) terms.push_back({a.first, b.first});
      }
    }
    return terms;
  }

  // The fraction of the variance of `values` that lies between the groups of a variable, and the
  // number of those groups.
  [[nodiscard]] std::pair<double, double> analyze_variance(std::size_t group_variable,
                                                           const Eigen::VectorXd& values) const {
    const Variable& variable = variables_[group_variable];
    std::vector<std::pair<double, double>> sums_and_counts(variable.get_group_count());
    const Eigen::VectorXd centered = values.array() - values.mean();
    for (Eigen::Index i = 0; i < centered.size(); ++i) {
      auto& [sum, count] = sums_and_counts[variable.get_group_index(
          rows_.values[rows_.get_index(selected_rows_[i], group_variable)])];
      sum += centered[i];
      ++count;
    }
    double between_sum = 0;
    double group_count = 0;
    for (const auto [sum, count] : sums_and_counts) {
      between_sum += divide_or_zero(square(sum), count);
      group_count += count > 0 ? 1 : 0;
    }
    return {divide_or_zero(between_sum, centered.squaredNorm()), group_count};
  }

  void select_group(const Eigen::VectorXd& response, Result& result) const {
    const auto row_count = static_cast<double>(response.size());
    double best_z_score = 0;
    for (std::size_t v = 0; v < parent_count_; ++v) {
      if (v == variable_ || variables_[v].get_group_count() == 0) continue;
      const auto [r_squared, group_count] = analyze_variance(v, result.residuals);
      if (group_count < 2 || group_count >= row_count) continue;
      const double noise_r_squared = (group_count - 1) / (row_count - 1);
      const double z_score =
          (r_squared - noise_r_squared) /
          std::sqrt(2 * noise_r_squared * (1 - noise_r_squared) / (row_count + 1));
      const double threshold = variables_[v].kind == Variable::Kind::group
                                   ? kStructureSearch.min_group_z_score
                                   : kStructureSearch.min_numbered_group_z_score;
      if (z_score <= std::max(threshold, best_z_score)) continue;
      best_z_score = z_score;
      result.equation.group_variable = v;
      result.group_r_squared = analyze_variance(v, response).first;
    }
  }

  std::span<const Variable> variables_;
  const CompletedRows& rows_;
  const Eigen::MatrixXd& features_;
  std::size_t variable_;
  std::size_t parent_count_;
  std::vector<std::size_t> owners_{SIZE_MAX};  // By feature, the variable.
  std::vector<FeatureProduct> linear_terms_;
  std::vector<FeatureProduct> square_terms_;
  std::vector<Eigen::Index> selected_rows_;
};

Eigen::VectorXd compute_scores(const LatentScale& scale, const Eigen::VectorXd& values) {
  return values.unaryExpr([&](double value) { return scale.get_score(value); });
}

EquationSearch::Result search_level(EquationSearch& search, std::size_t level) {
  const auto value = static_cast<double>(level);
  const Eigen::VectorXd levels = search.select_rows(value);
  return search.search_mean((levels.array() == value).cast<double>());
}

// Sets `scale` to the one on which the observed values are most probable, given the parents.
EquationSearch::Result search_scale(EquationSearch& search, LatentScale& scale) {
  const Eigen::VectorXd values = search.select_rows(-kInfinity);
  std::vector<double> sorted_values(values.begin(), values.end());
  std::ranges::sort(sorted_values);
  const std::vector<LatentScale> scales = LatentScale::create_candidates(sorted_values);
  EquationSearch::Result best;
  double best_score = -kInfinity;
  for (const LatentScale& candidate : scales) {
    EquationSearch::Result result = search.search_mean(compute_scores(candidate, values));
    double score =
        -0.5 * static_cast<double>(values.size()) * std::log(result.residuals.squaredNorm() + 1e-3);
    for (const double value : values) score += candidate.compute_log_slope(value);
    if (&candidate == &scales.back()) {
      score -= kStructureSearch.knot_penalty * static_cast<double>(candidate.get_knot_count());
    } else if (!candidate.is_linear()) {
      score -= kStructureSearch.log_scale_penalty;
    }
    if (&candidate != &scales.front() && !(score > best_score)) continue;
    std::tie(best, best_score, scale) = std::tuple(std::move(result), score, candidate);
  }
  return best;
}

// Also chooses the scales. Groups come first, then the variables that describe them.
std::vector<std::size_t> search_order(std::vector<Variable>& variables, const CompletedRows& rows) {
  const std::vector<Variable> parents = variables;
  const Eigen::MatrixXd features = build_feature_matrix(parents, rows);
  std::vector<EquationSearch::Result> results(variables.size());
  parallel_for(variables.size(), [&](std::size_t v) {
    if (variables[v].kind == Variable::Kind::group) return;
    EquationSearch search(parents, rows, features, v, parents.size());
    results[v] = variables[v].kind == Variable::Kind::numeric
                     ? search_scale(search, variables[v].scale)
                     : search_level(search, 0);
    results[v].residuals = {};
  });

  std::vector<bool> defines_groups(variables.size());
  for (const EquationSearch::Result& result : results) {
    if (result.equation.group_variable) defines_groups[*result.equation.group_variable] = true;
  }
  std::vector<std::size_t> missing_counts(variables.size());
  for (std::size_t i = 0; i < rows.is_missing.size(); ++i)
    missing_counts[i % variables.size()] += rows.is_missing[i];
  std::vector<std::size_t> order = make_index_range(variables.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t v) {
    return std::tuple(variables[v].kind != Variable::Kind::group, !defines_groups[v],
                      results[v].group_r_squared < kStructureSearch.min_group_level_r_squared,
                      std::max(results[v].nonlinear_gain, kStructureSearch.min_order_gain),
                      variables[v].kind == Variable::Kind::numeric, missing_counts[v]);
  });
  return order;
}

}  // namespace

Structure search_structure(std::vector<Variable> variables, CompletedRows& rows) {
  const std::vector<std::size_t> order = search_order(variables, rows);
  Structure structure{.equations = std::vector<std::vector<Equation>>(order.size())};
  const CompletedRows unordered_rows = rows;
  for (std::size_t v = 0; v < order.size(); ++v) {
    structure.variables.push_back(std::move(variables[order[v]]));
    for (std::size_t row = 0; row < rows.get_row_count(); ++row) {
      const std::size_t source = rows.get_index(row, order[v]);
      rows.values[rows.get_index(row, v)] = unordered_rows.values[source];
      rows.is_missing[rows.get_index(row, v)] = unordered_rows.is_missing[source];
    }
  }

  const Eigen::MatrixXd features = build_feature_matrix(structure.variables, rows);
  parallel_for(order.size(), [&](std::size_t v) {
    const Variable& variable = structure.variables[v];
    EquationSearch search(structure.variables, rows, features, v, v);
    if (variable.kind == Variable::Kind::numeric) {
      const EquationSearch::Result mean =
          search.search_mean(compute_scores(variable.scale, search.select_rows(-kInfinity)));
      structure.equations[v] = {mean.equation, search.search_log_stddev(mean.residuals)};
      return;
    }
    for (std::size_t level = 0; level < variable.get_feature_count(); ++level)
      structure.equations[v].push_back(search_level(search, level).equation);
  });
  return structure;
}

}  // namespace cellfill
