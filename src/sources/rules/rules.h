#pragma once

#include "predictor/learner.h"

namespace cellfill {

// Learns exact relations: functional dependencies, formulas, sequences, running balances, category
// factors, lists with indicators, pivot labels and constants.
std::unique_ptr<Learner> create_rules_learner(const Table& table, const FillOptions& options);

}  // namespace cellfill
