#pragma once

#include "predictor/learner.h"

namespace cellfill {

// Predicts a column that advances in equal steps of a number, a duration or calendar months.
// Several sequences may be interleaved, one for each value of another column.
std::optional<FitResult> fit_arithmetic_sequence(const TrainingData& data);

}  // namespace cellfill
