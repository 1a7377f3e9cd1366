#include "ensemble/predictive_distribution.h"

#include <algorithm>

namespace cellfill {

double ScaledResiduals::compute_cdf(double value) const {
  if (value < min_value) return 0;
  if (value >= max_value) return 1;
  const double residual = (value - location) / scale;
  if (residual_quantiles.empty())
    return residual < 0 ? std::exp(residual) / 2 : 1 - (std::exp(-residual) / 2);
  // Interpolates between the quantiles, and leaves the tails the mass of one sample each.
  const auto upper = std::ranges::upper_bound(residual_quantiles, residual, std::less());
  auto rank = static_cast<double>(upper - residual_quantiles.begin());
  if (upper == residual_quantiles.end()) {
    rank += 0.5;
  } else if (upper == residual_quantiles.begin()) {
    rank = 0.5;
  } else {
    rank += divide_or_zero(residual - upper[-1], *upper - upper[-1]);
  }
  return rank / static_cast<double>(residual_quantiles.size() + 1);
}

double ScaledResiduals::compute_quantile(double level) const {
  level = std::clamp(level, 1e-6, 1 - 1e-6);
  double residual = level < 0.5 ? std::log(2 * level) : -std::log(2 * (1 - level));
  if (!residual_quantiles.empty()) {
    const double rank = level * static_cast<double>(residual_quantiles.size() - 1);
    const auto lower = static_cast<std::size_t>(rank);
    residual = std::lerp(residual_quantiles[lower],
                         residual_quantiles[std::min(lower + 1, residual_quantiles.size() - 1)],
                         rank - std::floor(rank));
  }
  return std::min(std::max(location + (scale * residual), min_value), max_value);
}

WeightedValue PredictiveDistribution::get_quantile(double level, const LabelEncoder& labels,
                                                   Random& random) const {
  // A fixed order makes equal levels give similar values in different cells.
  std::vector<const WeightedValue*> masses;
  double total_mass = 0;
  for (const WeightedValue& mass : point_masses) {
    masses.push_back(&mass);
    total_mass += mass.probability;
  }
  std::ranges::stable_sort(masses, {}, [](const WeightedValue* mass) {
    return std::isnan(mass->number) ? mass->label : mass->number;
  });
  const auto select_mass = [&] {
    double remainder = level * total_mass;
    return **std::ranges::find_if(masses, [&](const WeightedValue* mass) {
      return (remainder -= mass->probability) < 0 || mass == masses.back();
    });
  };
  if (random.next_uniform() < total_mass) return select_mass();
  if (continuous) return {.number = continuous->compute_quantile(level)};

  constexpr int max_attempt_count = 8;
  for (int attempt = 0;; ++attempt) {
    std::size_t rank = random.next_index(labels.get_total_count());
    LabelId label = 0;
    for (; label + 1 < std::ssize(labels) && rank >= labels[label].count; ++label)
      rank -= labels[label].count;
    if (!std::ranges::contains(point_masses, label, &WeightedValue::label))
      return {label, labels[label].text, labels[label].number};
    if (attempt == max_attempt_count) return select_mass();
  }
}

double ScaledResiduals::compute_probability_within(double value, double tolerance,
                                                   double step) const {
  // A true value is on the grid, and stands for the half step on each side of it.
  const double distance =
      step > 0 ? (std::floor((tolerance / step) + 1e-9) + 0.5) * step : tolerance;
  return compute_cdf(value + distance) - compute_cdf(value - distance);
}

}  // namespace cellfill
