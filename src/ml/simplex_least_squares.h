#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace cellfill {

// Finds the convex combination of estimates with the least squared error.
class SimplexLeastSquares {
 public:
  explicit SimplexLeastSquares(std::size_t estimate_count)
      : error_products_(estimate_count, std::vector<double>(estimate_count)) {}

  void add_example(std::span<const double> estimates, double true_value);
  // Returns nonnegative weights that sum to 1. An estimate other than the first has weight 0 unless
  // its bit is set in `allowed_mask`.
  [[nodiscard]] std::vector<double> solve_weights(std::uint64_t allowed_mask = ~std::uint64_t{
                                                      0}) const;

 private:
  std::vector<std::vector<double>> error_products_;  // The Gram matrix of the estimates' errors.
  std::size_t example_count_ = 0;
};

}  // namespace cellfill
