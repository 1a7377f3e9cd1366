#pragma once

#include <optional>

#include "predictor/learner.h"
#include "sources/lookup/matching.h"

namespace cellfill {

// Validates the matched tables' columns, and retains the reliable ones, so that prediction needs no
// lake. The predictor outputs their values and, for a numeric column, a blend of the approximate
// matches. Returns nullopt if no column is reliable.
std::optional<FitResult> fit_lookup_predictor(const TrainingData& data,
                                              const MatchedTableSet& table_set);

// Returns the location of a cell, as in: file, table 2, row 7, column "GDP".
std::string format_citation(const Relation& relation, std::size_t row, std::size_t column);

}  // namespace cellfill
