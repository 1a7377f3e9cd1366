#pragma once

#include "predictor/learner.h"

namespace cellfill {

// Creates the learner of the `patterns` source, which predicts a cell from the text in its row.
std::unique_ptr<Learner> create_patterns_learner(const Table& table, const FillOptions& options);

}  // namespace cellfill
