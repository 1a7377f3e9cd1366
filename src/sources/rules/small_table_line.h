#pragma once

#include "predictor/learner.h"

namespace cellfill {

// Estimates the target from the one column with which it forms a near-perfect line, in a table that
// has few observed cells.
std::optional<FitResult> fit_small_table_line(const TrainingData& data);

}  // namespace cellfill
