#include "ml/kernel_training.h"

#include <array>
#include <cmath>

#include "base/numeric.h"
#include "base/random.h"

namespace cellfill {
namespace {

struct KernelTrainingParameters {
  std::size_t step_count = 28;
  // Errors are rarer with more donors, so a gradient needs more queries.
  std::size_t min_batch_size = 40;
  std::size_t max_batch_size = 56;
  std::size_t donors_per_batch_query = 60;
  double learning_rate = 0.55;  // Of Adam, on the logarithms of the costs.
  double final_rate_fraction = 0.25;
  double momentum = 0.6;
  double variance_decay = 0.9;
  // A far smaller gradient of the log-likelihood is noise, and takes no full step.
  double min_gradient_scale = 0.008;
  double prior_precision = 1;        // Of each logarithm, around its initial value.
  double probability_offset = 0.05;  // Bounds the influence of an unpredictable label.
};
constexpr KernelTrainingParameters kKernelTraining;

// The logarithms of: the slope; the mismatch cost; the missing donor's cost as a fraction of their
// sum; and the imputed slope as a fraction of the slope. The fractions generalize from few rows.
using AxisParameters = std::array<double, 4>;

AxisCosts apply_parameters(const AxisCosts& initial, const AxisParameters& parameters) {
  const double slope = initial.slope * std::exp(parameters[0]);
  const double mismatch = initial.mismatch * std::exp(parameters[1]);
  return {static_cast<float>(slope), static_cast<float>(mismatch),
          static_cast<float>(initial.missing_donor * std::exp(parameters[2]) *
                             divide_or_zero(slope + mismatch, initial.slope + initial.mismatch)),
          static_cast<float>(initial.imputed_slope * std::exp(parameters[0] + parameters[3]))};
}

// The chain rule for apply_parameters().
void add_parameter_gradient(const AxisCosts& costs, const AxisCosts& gradient, double factor,
                            AxisParameters& sums) {
  const double missing = factor * gradient.missing_donor * costs.missing_donor;
  const double imputed = factor * gradient.imputed_slope * costs.imputed_slope;
  const double slope_share = divide_or_zero(costs.slope, costs.slope + costs.mismatch);
  sums[0] += (factor * gradient.slope * costs.slope) + (slope_share * missing) + imputed;
  sums[1] += (factor * gradient.mismatch * costs.mismatch) + ((1 - slope_share) * missing);
  sums[2] += missing;
  sums[3] += imputed;
}

}  // namespace

std::vector<AxisCosts> fit_axis_costs(const KernelTrainingSet& training_set,
                                      std::vector<AxisCosts> costs,
                                      std::vector<std::uint32_t> query_indices,
                                      std::int32_t excluded_fold, std::uint64_t seed) {
  const KernelTrainingParameters& settings = kKernelTraining;
  const auto& [points, donors, exclusions, is_numeric] = training_set;
  if (query_indices.empty()) return costs;
  Random(seed).shuffle(query_indices);
  const std::vector<AxisCosts> initial_costs = costs;
  const std::size_t batch_size =
      std::min(std::clamp(donors.size() / settings.donors_per_batch_query, settings.min_batch_size,
                          settings.max_batch_size),
               query_indices.size());
  std::vector<AxisParameters> parameters(costs.size());
  std::vector<AxisParameters> means(costs.size());
  std::vector<AxisParameters> variances(costs.size());
  std::vector<AxisCosts> gradient(costs.size());
  KernelIndex index(points, donors, costs);
  KernelWeights weights;
  double error_variance = 0;
  for (std::size_t step = 0; step < settings.step_count; ++step) {
    if (step == settings.step_count / 2 && !index.is_exhaustive())
      index = KernelIndex(points, donors, costs);
    std::vector<AxisParameters> sums(costs.size());
    double squared_error = 0;
    for (std::size_t i = step * batch_size; i < (step + 1) * batch_size; ++i) {
      const std::uint32_t query = query_indices[i % query_indices.size()];
      DonorExclusion exclusion = exclusions[query];
      exclusion.fold = static_cast<float>(excluded_fold);
      index.compute_weights(points, query, costs, exclusion, weights);
      if (weights.total == 0) continue;
      const double prediction = index.compute_gradient(
          points, query, is_numeric ? -1 : donors[query].label, weights, gradient);
      const double factor = is_numeric ? prediction - donors[query].value
                                       : -1 / (prediction + settings.probability_offset);
      squared_error += square(factor) / static_cast<double>(batch_size);
      for (std::size_t axis = 0; axis < costs.size(); ++axis)
        add_parameter_gradient(costs[axis], gradient[axis], factor, sums[axis]);
    }
    // Dividing by it makes the squared error a log-likelihood, as the labels' loss is.
    error_variance =
        step == 0 ? squared_error : std::lerp(squared_error, error_variance, settings.momentum);
    const double scale =
        1 / (static_cast<double>(batch_size) * (is_numeric ? error_variance + 1e-6 : 1));
    const double rate =
        settings.learning_rate *
        std::lerp(1.0, settings.final_rate_fraction, divide_or_zero(step, settings.step_count));
    const double bias_correction = 1 - std::pow(settings.variance_decay, step + 1);
    for (std::size_t axis = 0; axis < costs.size(); ++axis) {
      for (std::size_t p = 0; p < parameters[axis].size(); ++p) {
        const double g =
            (scale * sums[axis][p]) +
            divide_or_zero(settings.prior_precision * parameters[axis][p], query_indices.size());
        means[axis][p] = std::lerp(g, means[axis][p], settings.momentum);
        variances[axis][p] = std::lerp(g * g, variances[axis][p], settings.variance_decay);
        parameters[axis][p] -=
            rate * means[axis][p] /
            (std::sqrt(variances[axis][p] / bias_correction) + settings.min_gradient_scale);
      }
      costs[axis] = apply_parameters(initial_costs[axis], parameters[axis]);
    }
  }
  return costs;
}

}  // namespace cellfill
