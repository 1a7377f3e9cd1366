#pragma once

#include "ml/kernel_regression.h"

namespace cellfill {

// The donors of a KernelIndex, each of which also serves as a query of the others.
struct KernelTrainingSet {
  const KernelPoints& points;
  std::span<const KernelDonor> donors;
  std::span<const DonorExclusion> exclusions;  // By donor.
  bool is_numeric;                             // Otherwise the target is the donors' label.
};

// Improves `costs` by stochastic gradient descent on the leave-one-out loss of `query_indices`
// (Weinberger and Tesauro, 2007; Goldberger and others, 2004). A cost of 0 stays 0. The donors of
// `excluded_fold` stay unseen.
std::vector<AxisCosts> fit_axis_costs(const KernelTrainingSet& training_set,
                                      std::vector<AxisCosts> costs,
                                      std::vector<std::uint32_t> query_indices,
                                      std::int32_t excluded_fold, std::uint64_t seed);

}  // namespace cellfill
