#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

// Small statistics that several layers share.
namespace cellfill {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr float kNaNf = std::numeric_limits<float>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr double square(double x) { return x * x; }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

inline double logit(double p) {
  p = std::clamp(p, 1e-6, 1 - 1e-6);
  return std::log(p / (1 - p));
}

// Returns 0 unless `denominator` is positive.
template <typename A, typename B>
constexpr double divide_or_zero(A numerator, B denominator) {
  return denominator > 0 ? static_cast<double>(numerator) / static_cast<double>(denominator) : 0;
}

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

inline double compute_sum(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

inline double compute_mean(std::span<const double> values) {
  return divide_or_zero(compute_sum(values), values.size());
}

inline double compute_stddev(std::span<const double> values) {
  const double mean = compute_mean(values);
  double sum = 0;
  for (const double value : values) sum += square(value - mean);
  return std::sqrt(divide_or_zero(sum, values.size()));
}

// Returns an element of `values`, without interpolation, or NaN if it is empty.
inline double compute_quantile(std::vector<double> values, double level) {
  if (values.empty()) return kNaN;
  const auto rank = static_cast<std::size_t>(level * static_cast<double>(values.size()));
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(std::min(rank, values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

// Returns 0, 1, ..., count - 1.
template <typename T = std::size_t>
std::vector<T> make_index_range(std::size_t count) {
  std::vector<T> indices(count);
  std::ranges::iota(indices, T{0});
  return indices;
}

// Keeps the first `count` items in the order of `compare`, sorted.
template <typename T, typename Compare>
void keep_top_k(std::vector<T>& items, std::size_t count, Compare compare) {
  const auto last = items.begin() + static_cast<std::ptrdiff_t>(std::min(count, items.size()));
  std::partial_sort(items.begin(), last, items.end(), compare);
  items.erase(last, items.end());
}

}  // namespace cellfill
