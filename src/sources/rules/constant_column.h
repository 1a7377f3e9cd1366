#pragma once

#include "predictor/learner.h"

namespace cellfill {

// Predicts the only value of a column, unless its missing cells may mean another value.
std::optional<FitResult> fit_constant_column(const TrainingData& data);

}  // namespace cellfill
