#include "sampler/row_sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/numeric.h"

namespace cellfill {
namespace {

constexpr std::size_t kGroupProposalCount = 12;
constexpr int kMaxSliceStepCount = 40;  // The bracket is then far below any step size.

}  // namespace

RowSampler::RowSampler(const Structure& structure)
    : structure_(structure),
      layout_(structure),
      feature_uses_(layout_.first_features.back()),
      group_uses_(structure.variables.size()),
      values_(structure.variables.size()),
      errors_(values_.size()),
      intervals_(values_.size()),
      features_(feature_uses_.size()),
      predictors_(layout_.first_equations.back()) {
  std::uint32_t index = 0;
  for (const std::vector<Equation>& equations : structure.equations) {
    for (const Equation& equation : equations) {
      std::uint32_t parameter = layout_.first_coefficients[index];
      for (const auto [first, second] : equation.terms) {
        feature_uses_[first].push_back({index, parameter, second});
        if (second != 0) feature_uses_[second].push_back({index, parameter, first});
        ++parameter;
      }
      if (const auto group = equation.group_variable)
        group_uses_[*group].push_back({index, parameter, 0});
      ++index;
    }
  }
}

// The linear predictors are updated by the difference that the new value makes.
void RowSampler::assign_value(std::size_t variable, double value) {
  const Variable& definition = structure_.variables[variable];
  const double old_value = std::exchange(values_[variable], value);
  if (value == old_value) return;
  std::array<double, Variable::kMaxFeatureCount> features;  // NOLINT(*-member-init)
  definition.compute_features(value, features);
  const std::uint32_t first_feature = layout_.first_features[variable];
  for (std::uint32_t f = first_feature; f < layout_.first_features[variable + 1]; ++f) {
    const double feature = features[f - first_feature];  // NOLINT(*-constant-array-index)
    const double change = feature - std::exchange(features_[f], feature);
    if (change == 0) continue;
    for (const auto [equation, parameter, other_feature] : feature_uses_[f])
      predictors_[equation] += parameters_[parameter] * change * features_[other_feature];
  }
  for (const FeatureUse& use : group_uses_[variable]) {
    const auto effects = parameters_.subspan(use.parameter);
    predictors_[use.equation] +=
        static_cast<double>(effects[definition.get_group_index(value)]) -
        (std::isnan(old_value) ? 0 : effects[definition.get_group_index(old_value)]);
  }
}

void RowSampler::assign_error(std::size_t variable, double error) {
  errors_[variable] = error;
  assign_value(variable, structure_.variables[variable].scale.get_value(
                             get_mean(variable) + (std::exp(get_log_stddev(variable)) * error)));
}

double RowSampler::get_log_stddev(std::size_t variable) const {
  return std::clamp(predictors_[layout_.first_equations[variable] + 1], kLogStddevLimits.lower,
                    kLogStddevLimits.upper);
}

Interval RowSampler::standardize_interval(std::size_t variable) const {
  const double inverse_stddev = std::exp(-get_log_stddev(variable));
  return {(intervals_[variable].lower - get_mean(variable)) * inverse_stddev,
          (intervals_[variable].upper - get_mean(variable)) * inverse_stddev};
}

double RowSampler::compute_log_likelihood(std::size_t variable) const {
  if (structure_.variables[variable].kind == Variable::Kind::numeric) {
    const Interval errors = standardize_interval(variable);
    return errors.lower == errors.upper ? (-square(errors.lower) / 2) - get_log_stddev(variable)
                                        : compute_normal_log_mass(errors);
  }
  const std::size_t own_equation =
      layout_.first_equations[variable] + static_cast<std::size_t>(values_[variable]);
  double sum = 0;
  for (std::size_t e = layout_.first_equations[variable];
       e <= own_equation && e < layout_.first_equations[variable + 1]; ++e)
    sum += compute_normal_log_mass({-kInfinity, (e == own_equation ? 1 : -1) * predictors_[e]});
  return sum;
}

double RowSampler::propagate_change(std::size_t variable) {
  double sum = 0;
  for (std::size_t v = variable + 1; v < informative_count_; ++v) {
    if (is_missing_[v] != 0 && structure_.variables[v].kind == Variable::Kind::numeric) {
      assign_error(v, errors_[v]);
    } else {
      sum += compute_log_likelihood(v);
    }
  }
  return sum;
}

double RowSampler::draw_level_from_prior(std::size_t variable, Random& random) const {
  const Variable& definition = structure_.variables[variable];
  if (definition.kind == Variable::Kind::group) {
    const auto cumulative =
        parameters_.subspan(layout_.first_parameters[variable], definition.get_group_count() - 1);
    return static_cast<double>(
        std::ranges::upper_bound(cumulative, random.next_uniform(), std::less()) -
        cumulative.begin());
  }
  const std::size_t first = layout_.first_equations[variable];
  std::size_t level = 0;
  while (level + 1 < definition.level_texts.size() &&
         draw_normal(random) > predictors_[first + level])
    ++level;
  return static_cast<double>(level);
}

void RowSampler::load_row(std::span<const double> values, std::span<const std::uint8_t> is_missing,
                          Random& random) {
  is_missing_ = is_missing;
  informative_count_ = values.size();
  while (informative_count_ > 0 && is_missing[informative_count_ - 1] != 0) --informative_count_;
  std::ranges::fill(values_, kNaN);
  std::ranges::fill(features_, 0);
  features_[0] = 1;
  for (std::size_t e = 0; e < predictors_.size(); ++e)
    predictors_[e] = parameters_[layout_.first_coefficients[e]];

  for (std::size_t v = 0; v < informative_count_; ++v) {
    const Variable& variable = structure_.variables[v];
    if (variable.kind != Variable::Kind::numeric) {
      assign_value(v, std::isnan(values[v]) ? draw_level_from_prior(v, random) : values[v]);
    } else if (std::isnan(values[v])) {
      assign_error(v, draw_normal(random));
    } else {
      assign_value(v, values[v]);
      intervals_[v] = variable.scale.get_interval(values[v]);
      if (is_missing[v] == 0) continue;
      const Interval errors = standardize_interval(v);
      errors_[v] =
          errors.lower == errors.upper ? errors.lower : draw_truncated_normal(errors, random);
    }
  }
}

void RowSampler::update_number(std::size_t variable, Random& random) {
  const double threshold = propagate_change(variable) - draw_exponential(random);
  const double error = errors_[variable];
  const double auxiliary = draw_normal(random);
  double angle = 2 * std::numbers::pi * random.next_uniform();
  Interval bracket{angle - (2 * std::numbers::pi), angle};
  for (int step = 0; step < kMaxSliceStepCount; ++step) {
    assign_error(variable, (error * std::cos(angle)) + (auxiliary * std::sin(angle)));
    if (propagate_change(variable) > threshold) return;
    (angle < 0 ? bracket.lower : bracket.upper) = angle;
    angle = bracket.lower + ((bracket.upper - bracket.lower) * random.next_uniform());
  }
}

// A category's levels are enumerated. A group's are proposed from the prior, beside the current
// one. The Gumbel-max trick selects among them.
void RowSampler::update_level(std::size_t variable, Random& random) {
  const Variable& definition = structure_.variables[variable];
  const bool is_group = definition.kind == Variable::Kind::group;
  double best_level = 0;
  double best_score = -kInfinity;
  for (std::size_t i = 0; i < (is_group ? kGroupProposalCount : definition.level_texts.size());
       ++i) {
    if (!is_group || i > 0)
      assign_value(variable,
                   is_group ? draw_level_from_prior(variable, random) : static_cast<double>(i));
    const double score = compute_log_likelihood(variable) + propagate_change(variable) -
                         std::log(draw_exponential(random));
    if (score > best_score) std::tie(best_level, best_score) = std::pair(values_[variable], score);
  }
  assign_value(variable, best_level);
  propagate_change(variable);
}

void RowSampler::run_sweeps(std::size_t sweep_count, Random& random) {
  const auto is_numeric = [&](std::size_t v) {
    return structure_.variables[v].kind == Variable::Kind::numeric;
  };
  for (std::size_t sweep = 0; sweep < sweep_count; ++sweep) {
    for (std::size_t v = 0; v < informative_count_; ++v) {
      if (is_missing_[v] != 0) is_numeric(v) ? update_number(v, random) : update_level(v, random);
    }
  }
  // No observed cell depends on these, so they are drawn exactly.
  for (std::size_t v = informative_count_; v < values_.size(); ++v) {
    is_numeric(v) ? assign_error(v, draw_normal(random))
                  : assign_value(v, draw_level_from_prior(v, random));
  }
}

// Each slice step halves the distance to the mode, so the count grows with the logarithm of the
// ratio between the prior's width and the likelihood's.
std::size_t RowSampler::get_burn_in_count() const {
  double min_log_stddev = 0;
  for (std::size_t v = 0; v < values_.size(); ++v) {
    if (structure_.variables[v].kind != Variable::Kind::numeric) continue;
    min_log_stddev = std::fmin(
        min_log_stddev, parameters_[layout_.first_coefficients[layout_.first_equations[v] + 1]]);
  }
  return 4 + static_cast<std::size_t>(-3 * std::max(min_log_stddev, kLogStddevLimits.lower));
}

}  // namespace cellfill
