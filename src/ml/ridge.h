#pragma once

#include <span>
#include <vector>

namespace cellfill {

// Fits a ridge regression on a few dense features, with `lambda_l2` on the standardized weights.
// Returns a weight per feature, followed by the intercept. `rows` must not be empty.
std::vector<double> fit_ridge(std::span<const std::vector<double>> rows,
                              std::span<const double> targets, double lambda_l2);

}  // namespace cellfill
