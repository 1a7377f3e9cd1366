#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ml/matrix.h"
#include "serialization/stored.h"

namespace cellfill {

// A multivariate normal distribution. Its conditional mean is a ridge regression on the observed
// entries of a row.
class Gaussian {
 public:
  Gaussian() = default;
  Gaussian(std::vector<double> mean, std::vector<double> precision)
      : mean_(std::move(mean)), precision_(std::move(precision)) {}

  // Replaces each NaN in `row` with its conditional mean. Returns the conditional variance of the
  // first replaced entry, or 0 if there is none.
  double impute_row(std::span<float> row) const;
  // Returns the coefficient of entry `feature` in the regression of entry `target` on all others.
  [[nodiscard]] double get_coefficient(std::size_t target, std::size_t feature) const;

  // `dimension_count` is the length of a row: 0 for a default-constructed model.
  void validate(std::size_t dimension_count) const;
  CELLFILL_STORED(mean_, precision_)

 private:
  std::vector<double> mean_;
  std::vector<double> precision_;  // The inverse covariance matrix, flattened.
};

// Fits standardized, incomplete `rows` by expectation-maximization. Returns one model per excluded
// fold, followed by the model of all rows; rows with fold id -1 always train. The ridge penalty
// minimizes the out-of-fold squared error of the first `target_count` columns.
std::vector<Gaussian> fit_gaussians(const Matrix& rows, std::size_t target_count,
                                    std::span<const std::int8_t> fold_ids, int fold_count);

}  // namespace cellfill
