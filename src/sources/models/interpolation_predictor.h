#pragma once

#include "predictor/learner.h"

namespace cellfill {

// Predicts from the target column's cells in neighboring rows: by linear interpolation for a
// numeric column, and otherwise by distance-weighted votes.
FitResult fit_interpolation_predictor(const TrainingData& data);

}  // namespace cellfill
