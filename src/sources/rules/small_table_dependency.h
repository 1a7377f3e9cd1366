#pragma once

#include "predictor/learner.h"
#include "sources/rules/dependency_search.h"

namespace cellfill {

// Applies a functional dependency without exceptions in a table that has too few observed cells for
// validation. Its confidence comes from the probability that the repeats agree by chance.
std::optional<FitResult> fit_small_table_dependency(const TrainingData& data,
                                                    std::span<const KeyColumn> key_columns);

}  // namespace cellfill
