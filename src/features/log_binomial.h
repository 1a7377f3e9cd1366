#pragma once

#include <algorithm>
#include <cmath>

#include "base/numeric.h"

namespace cellfill {

// The natural logarithm of the binomial coefficient "n choose k".
inline double compute_log_binomial(std::size_t n, std::size_t k) {
  double sum = 0;
  for (std::size_t i = 0; i < std::min(k, n - k); ++i)
    sum += std::log(divide_or_zero(n - i, i + 1));
  return sum;
}

}  // namespace cellfill
