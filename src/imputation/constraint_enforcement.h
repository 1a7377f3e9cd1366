#pragma once

#include <span>

#include "constraints/constraint_set.h"
#include "imputation/fill_policy.h"

namespace cellfill {

// Moves each fill to the nearest value that satisfies the constraints, given the observed cells and
// the row's more certain fills, and clips its interval. A fill without such a value is withdrawn,
// and a cell that has only one is filled. `decisions` is sorted by row.
void enforce_constraints(const ConstraintSet& constraints, const Table& table,
                         std::span<FillDecision* const> decisions, const FillPolicy& policy);

}  // namespace cellfill
