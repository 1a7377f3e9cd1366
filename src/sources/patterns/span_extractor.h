#pragma once

#include <optional>

#include "predictor/learner.h"

namespace cellfill {

// Fits a predictor that extracts the value from the row's other cells, so it can output a value
// that no observed row has. Returns nullopt if observed values rarely occur in any other column.
std::optional<FitResult> fit_span_extractor(const TrainingData& data);

}  // namespace cellfill
