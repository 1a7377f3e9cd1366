#pragma once

#include "predictor/learner.h"

namespace cellfill {

// Ridge regression, nearest neighbors and boosted trees on the other columns, and interpolation.
std::unique_ptr<Learner> create_models_learner(const Table& table, const FillOptions& options);

}  // namespace cellfill
