#pragma once

#include "features/formula.h"
#include "predictor/learner.h"

namespace cellfill {

// Solves formulas for the target, computing other missing inputs from other formulas as needed.
// No result if no formula contains the target column.
std::optional<FitResult> fit_formula_predictor(const TrainingData& data,
                                               const FormulaIndex& formulas);

}  // namespace cellfill
