#pragma once

#include <optional>

#include "predictor/learner.h"

namespace cellfill {

// For a column whose values recur in a fixed order, such as the visits of each patient: a value
// follows from the nearest observed one, or from the row one period away. Returns nothing unless
// the observed cells show such an order.
std::optional<FitResult> fit_cycle_predictor(const TrainingData& data);

}  // namespace cellfill
