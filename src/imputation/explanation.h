#pragma once

#include "cellfill/results.h"
#include "imputation/fill_policy.h"

namespace cellfill {

// Builds the evidence record of a decision about a cell of `table`. It leaves `row_hash` empty, as
// hashing reads the whole row.
Explanation explain_decision(const FillDecision& decision, const Table& table);

}  // namespace cellfill
