#include "ensemble/prior_shift.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/numeric.h"

namespace cellfill {
namespace {

struct PriorShiftParameters {
  // The odds ratios that are tried: the powers of `grid_step`, down to about 0.001.
  double grid_step = 0.8;
  int grid_size = 32;
  // In nats. A shift must be this much likelier than none, which random samples do not reach.
  double min_log_likelihood_ratio = 8;
  // A wrong value costs more than an empty cell, so the strongest shift within this many nats of
  // the likeliest is used. It is the lower end of a 95% interval.
  double log_likelihood_margin = 2;
  // If more of the expected validation errors have a confidence above `high_confidence`, validation
  // has too few cells without support to show how often those get a chance match.
  double max_confident_error_fraction = 0.25;
  double high_confidence = 0.5;
};
constexpr PriorShiftParameters kPriorShift;

}  // namespace

PriorShift PriorShift::fit(std::span<const double> validation_confidences,
                           std::span<const double> missing_confidences) {
  PriorShift shift;
  double error_count = 0;
  double confident_error_count = 0;
  for (const double confidence : validation_confidences) {
    error_count += 1 - confidence;
    if (confidence > kPriorShift.high_confidence) confident_error_count += 1 - confidence;
  }
  if (confident_error_count >= kPriorShift.max_confident_error_fraction * error_count) return shift;

  const double accuracy = compute_mean(validation_confidences);
  // The validation accuracy is an estimate too, which reduces the effective sample size.
  const double weight = divide_or_zero(validation_confidences.size(),
                                       validation_confidences.size() + missing_confidences.size());
  std::vector<double> log_likelihoods;
  for (int i = 0; i < kPriorShift.grid_size; ++i) {
    const double loss = 1 - std::pow(kPriorShift.grid_step, i);
    double sum = 0;
    for (const double confidence : missing_confidences)
      sum += std::log((1 - (loss * confidence)) / (1 - (loss * accuracy)));
    log_likelihoods.push_back(weight * sum);
  }
  const double maximum = std::ranges::max(log_likelihoods);
  if (!(maximum > kPriorShift.min_log_likelihood_ratio)) return shift;
  const auto strongest = std::ranges::find_last_if(log_likelihoods, [&](double log_likelihood) {
    return log_likelihood >= maximum - kPriorShift.log_likelihood_margin;
  });
  shift.odds_ratio_ = std::pow(kPriorShift.grid_step, strongest.begin() - log_likelihoods.begin());
  return shift;
}

}  // namespace cellfill
