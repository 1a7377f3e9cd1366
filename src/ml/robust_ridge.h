#pragma once

#include <span>
#include <vector>

namespace cellfill {

// Fits a linear model without an intercept under the Cauchy loss, so that outliers have little
// influence. Each weight has a normal prior with mean 0 and its element of `prior_stddevs`. Returns
// a weight per feature. `rows` must not be empty.
std::vector<double> fit_robust_ridge(std::span<const std::vector<double>> rows,
                                     std::span<const double> targets,
                                     std::span<const double> prior_stddevs);

}  // namespace cellfill
