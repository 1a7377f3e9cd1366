#include "sampler/latent_scale.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/numeric.h"

namespace cellfill {
namespace {

struct LatentScaleParameters {
  // A value with this fraction of the cells, and this many, is a point mass.
  double min_mass_fraction = 0.05;
  std::size_t min_mass_count = 4;
  // At the minimum or the maximum, fewer ties already indicate a floor or a ceiling.
  double min_limit_mass_fraction = 0.02;
  // A column with at most this many values, each repeated on average, takes no others.
  std::size_t max_ordinal_level_count = 20;
  std::size_t min_ordinal_cells_per_level = 4;
  // Draws may leave the observed range by this fraction of it, as values missing at random can.
  double extrapolation_fraction = 0.5;
  // Within these, the column is about normal, and a transformation would mostly fit noise.
  double min_skewness = 0.4;
  Interval normal_kurtosis{2.2, 4.5};
  double knot_spacing = 0.6;  // Between normal scores. A finer grid would fit noise.
  // A further knot is added where the distribution function is off by this many standard errors of
  // a median's rank, as between two modes.
  double max_rank_error = 1.5;
  int log_knot_count = 48;
};
constexpr LatentScaleParameters kLatentScale;

// The range of the draws. It keeps a sign, and the upper limit of a fraction or a percentage.
Interval compute_value_limits(std::span<const double> sorted_values) {
  const double min_value = sorted_values.front();
  const double max_value = sorted_values.back();
  const double margin = kLatentScale.extrapolation_fraction * (max_value - min_value);
  Interval limits{min_value - margin, max_value + margin};
  if (min_value >= 0) limits.lower = std::max(limits.lower, min_value / 2);
  if (max_value <= 0) limits.upper = std::min(limits.upper, max_value / 2);
  for (const double ceiling : {1.0, 100.0}) {
    if (min_value >= 0 && max_value <= ceiling) limits.upper = std::min(limits.upper, ceiling);
  }
  return limits;
}

struct ValueRun {
  double value;
  std::size_t begin;  // The range of its ranks.
  std::size_t end;
  bool is_point_mass;
  double score = 0;  // Of its middle rank.
  bool has_knot = false;
};

std::vector<ValueRun> find_value_runs(std::span<const double> sorted_values) {
  const std::size_t count = sorted_values.size();
  std::vector<ValueRun> runs;
  for (std::size_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && sorted_values[end] == sorted_values[begin]) ++end;
    const double min_fraction = begin == 0 || end == count ? kLatentScale.min_limit_mass_fraction
                                                           : kLatentScale.min_mass_fraction;
    runs.push_back({sorted_values[begin], begin, end,
                    end - begin >= kLatentScale.min_mass_count &&
                        divide_or_zero(end - begin, count) >= min_fraction});
  }
  if (runs.size() <= kLatentScale.max_ordinal_level_count &&
      runs.size() * kLatentScale.min_ordinal_cells_per_level <= count) {
    for (ValueRun& run : runs) run.is_point_mass = true;
  }
  return runs;
}

// Marks knots among `runs`, whose ends have one, until no run's rank is off by `max_error`.
void refine_knots(std::span<ValueRun> runs, double max_error) {
  const ValueRun& first = runs.front();
  const ValueRun& last = runs.back();
  if (runs.size() < 3 || first.is_point_mass || last.is_point_mass) return;
  const auto compute_error = [&](const ValueRun& run) {
    const double fraction = (run.value - first.value) / (last.value - first.value);
    return std::abs(compute_normal_cdf(std::lerp(first.score, last.score, fraction)) -
                    compute_normal_cdf(run.score));
  };
  const auto worst = std::ranges::max_element(runs.subspan(1, runs.size() - 2), {}, compute_error);
  if (compute_error(*worst) < max_error) return;
  worst->has_knot = true;
  refine_knots({runs.begin(), worst + 1}, max_error);
  refine_knots({worst, runs.end()}, max_error);
}

double interpolate_knots(std::span<const double> from, std::span<const double> to,
                         std::size_t upper, double x) {
  return to[upper - 1] +
         ((to[upper] - to[upper - 1]) * (x - from[upper - 1]) / (from[upper] - from[upper - 1]));
}

}  // namespace

void LatentScale::add_knot(double value, double latent) {
  values_.push_back(values_.empty() ? value : std::max(value, values_.back()));
  latents_.push_back(latents_.empty() ? latent : std::max(latent, latents_.back()));
}

LatentScale LatentScale::create_normal_scores(std::span<const double> sorted_values,
                                              Interval limits) {
  const auto count = static_cast<double>(sorted_values.size());
  const auto get_rank_score = [&](std::size_t doubled_rank) {
    return compute_normal_quantile(
        std::clamp(static_cast<double>(doubled_rank) / 2, 0.25, count - 0.25) / count);
  };
  std::vector<ValueRun> runs = find_value_runs(sorted_values);
  const double last_score = get_rank_score(runs.back().begin + runs.back().end);
  auto previous_knot = runs.begin();
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    run->score = get_rank_score(run->begin + run->end);
    run->has_knot = run->is_point_mass || run == runs.begin() || run + 1 == runs.end() ||
                    (run->score > previous_knot->score + kLatentScale.knot_spacing &&
                     run->score < last_score - (kLatentScale.knot_spacing / 2));
    if (!run->has_knot) continue;
    refine_knots({std::exchange(previous_knot, run), run + 1},
                 kLatentScale.max_rank_error / (2 * std::sqrt(count)));
  }

  LatentScale scale;
  if (!runs.front().is_point_mass) scale.add_knot(limits.lower, get_rank_score(0) - 1.5);
  for (const ValueRun& run : runs) {
    if (run.is_point_mass) {
      scale.add_knot(run.value, get_rank_score(2 * run.begin));
      scale.add_knot(run.value, get_rank_score(2 * run.end));
    } else if (run.has_knot) {
      scale.add_knot(run.value, run.score);
    }
  }
  if (!runs.back().is_point_mass) scale.add_knot(limits.upper, last_score + 1.5);
  return scale;
}

std::vector<LatentScale> LatentScale::create_candidates(std::span<const double> sorted_values) {
  const Interval limits = compute_value_limits(sorted_values);
  const LatentScale normal_scores = create_normal_scores(sorted_values, limits);
  if (std::ranges::any_of(find_value_runs(sorted_values), &ValueRun::is_point_mass))
    return {normal_scores};

  const double mean = compute_mean(sorted_values);
  const double stddev = compute_stddev(sorted_values);
  std::vector<LatentScale> scales(1);
  for (const double limit : {limits.lower, limits.upper})
    scales[0].add_knot(limit, (limit - mean) / stddev);

  double skewness = 0;
  double kurtosis = 0;
  for (const double value : sorted_values) {
    const double z = (value - mean) / stddev;
    skewness += divide_or_zero(z * z * z, sorted_values.size());
    kurtosis += divide_or_zero(square(square(z)), sorted_values.size());
  }
  if (std::abs(skewness) < kLatentScale.min_skewness &&
      kurtosis > kLatentScale.normal_kurtosis.lower &&
      kurtosis < kLatentScale.normal_kurtosis.upper)
    return scales;
  if (skewness > 0 && limits.lower > 0) {
    const auto logarithms = sorted_values |
                            std::views::transform([](double value) { return std::log(value); }) |
                            std::ranges::to<std::vector>();
    const double log_mean = compute_mean(logarithms);
    const double log_stddev = compute_stddev(logarithms);
    LatentScale& scale = scales.emplace_back();
    for (int knot = 0; knot <= kLatentScale.log_knot_count; ++knot) {
      const double logarithm = std::lerp(std::log(limits.lower), std::log(limits.upper),
                                         divide_or_zero(knot, kLatentScale.log_knot_count));
      scale.add_knot(std::exp(logarithm), divide_or_zero(logarithm - log_mean, log_stddev));
    }
  }
  scales.push_back(normal_scores);
  return scales;
}

double LatentScale::get_value(double latent) const {
  if (!(latent > latents_.front())) return values_.front();
  if (latent >= latents_.back()) return values_.back();
  return interpolate_knots(latents_, values_,
                           std::ranges::upper_bound(latents_, latent) - latents_.begin(), latent);
}

Interval LatentScale::get_finite_interval(double value) const {
  value = std::clamp(value, values_.front(), values_.back());
  const std::size_t first = std::ranges::lower_bound(values_, value) - values_.begin();
  if (values_[first] == value) {
    const bool is_repeated = first + 1 < values_.size() && values_[first + 1] == value;
    return {latents_[first], latents_[first + (is_repeated ? 1 : 0)]};
  }
  const double latent = interpolate_knots(values_, latents_, first, value);
  return {latent, latent};
}

Interval LatentScale::get_interval(double value) const {
  Interval interval = get_finite_interval(value);
  if (value <= values_.front()) interval.lower = -kInfinity;
  if (value >= values_.back()) interval.upper = kInfinity;
  return interval;
}

double LatentScale::get_score(double value) const {
  const auto [lower, upper] = get_finite_interval(value);
  // The end of a wide interval that is nearer to zero has most of its probability.
  if (value <= values_.front()) return std::max((lower + upper) / 2, std::min(upper - 0.5, -0.5));
  if (value >= values_.back()) return std::min((lower + upper) / 2, std::max(lower + 0.5, 0.5));
  return (lower + upper) / 2;
}

double LatentScale::compute_log_slope(double value) const {
  const std::size_t upper = std::clamp<std::size_t>(
      std::ranges::upper_bound(values_, value) - values_.begin(), 1, values_.size() - 1);
  const double slope =
      divide_or_zero(latents_[upper] - latents_[upper - 1], values_[upper] - values_[upper - 1]);
  return slope > 0 ? std::log(slope) : -std::log(values_.back() - values_.front());
}

void LatentScale::validate() const {
  check_model(values_.size() >= 2 && values_.size() == latents_.size());
  for (const std::vector<double>* knots : {&values_, &latents_}) {
    check_model(std::ranges::is_sorted(*knots) &&
                std::ranges::all_of(*knots, [](double knot) { return std::isfinite(knot); }));
  }
}

}  // namespace cellfill
