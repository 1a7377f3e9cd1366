#pragma once

#include "features/pivot_layout.h"
#include "predictor/learner.h"

namespace cellfill {

// Predicts the nearest label above, for a label column of `layout`. It applies only to the table
// that it is fitted on.
std::optional<FitResult> fit_fill_down(const TrainingData& data, const PivotLayout& layout);

}  // namespace cellfill
