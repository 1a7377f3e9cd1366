#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Eight floats that are computed together. Each lane follows IEEE arithmetic and lanes are summed
// in a fixed order, so a result is the same with any instruction set.

// The functions here are always inlined, so no vector crosses a call.
#pragma GCC diagnostic ignored "-Wpsabi"

// Compiles a function for AVX2 too, and selects a version when the library loads.
#define CELLFILL_VECTORIZED [[gnu::target_clones("avx2", "default")]]

namespace cellfill {

inline constexpr std::size_t kLaneCount = 8;
using Lanes [[gnu::vector_size(32)]] = float;
using LaneMask [[gnu::vector_size(32)]] = std::int32_t;  // A true lane has all bits set.

[[gnu::always_inline]] inline Lanes load_lanes(const float* values) {
  Lanes lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

[[gnu::always_inline]] inline LaneMask load_integers(const std::int32_t* values) {
  LaneMask lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

[[gnu::always_inline]] inline void store_lanes(const Lanes& lanes, float* values) {
  std::memcpy(values, &lanes, sizeof lanes);
}

[[gnu::always_inline]] inline Lanes broadcast_value(float value) { return value - Lanes{}; }

// Zero where `mask` is false.
[[gnu::always_inline]] inline Lanes mask_lanes(const LaneMask& mask, const Lanes& lanes) {
  return reinterpret_cast<Lanes>(mask & reinterpret_cast<LaneMask>(lanes));
}

[[gnu::always_inline]] inline Lanes compute_abs(const Lanes& x) {
  return mask_lanes(LaneMask{} + INT32_MAX, x);
}

[[gnu::always_inline]] inline Lanes compute_min(const Lanes& a, const Lanes& b) {
  return a < b ? a : b;
}

[[gnu::always_inline]] inline Lanes compute_max(const Lanes& a, const Lanes& b) {
  return a > b ? a : b;
}

[[gnu::always_inline]] inline float sum_lanes(const Lanes& x) {
  return ((x[0] + x[4]) + (x[1] + x[5])) + ((x[2] + x[6]) + (x[3] + x[7]));
}

[[gnu::always_inline]] inline float reduce_min(const Lanes& x) {
  Lanes minima = compute_min(x, __builtin_shufflevector(x, x, 4, 5, 6, 7, 0, 1, 2, 3));
  minima = compute_min(minima, __builtin_shufflevector(minima, minima, 2, 3, 0, 1, 6, 7, 4, 5));
  return minima[0] < minima[1] ? minima[0] : minima[1];
}

[[gnu::always_inline]] inline bool has_true_lane(const LaneMask& mask) {
  using Words [[gnu::vector_size(32)]] = std::uint64_t;
  const auto words = reinterpret_cast<Words>(mask);
  return (words[0] | words[1] | words[2] | words[3]) != 0;
}

// The exponential of x <= 0, with a relative error below 0.1%. It is at least 2^-60.
[[gnu::always_inline]] inline Lanes approximate_exp(const Lanes& x) {
  const Lanes exponent = compute_max(x * 1.44269504F, broadcast_value(-60)) + 127;
  const LaneMask whole = __builtin_convertvector(exponent, LaneMask);
  const Lanes f = exponent - __builtin_convertvector(whole, Lanes);
  return (1 + (f * (0.695F + (f * (0.227F + (f * 0.078F)))))) *
         reinterpret_cast<Lanes>(whole << 23);
}

// Returns 0 for NaN, without a branch.
inline double zero_nan(double value) {
  return std::bit_cast<double>(std::bit_cast<std::int64_t>(value) &
                               -static_cast<std::int64_t>(!std::isnan(value)));
}

constexpr std::size_t round_up_to_lanes(std::size_t count) {
  return (count + kLaneCount - 1) / kLaneCount * kLaneCount;
}

}  // namespace cellfill
