#pragma once

#include "constraints/constraint_set.h"

namespace cellfill {

// Finds orders between columns, and parts within a total, that involve a target. `is_target` is by
// column. A relation is significant if shuffling a part among the rows would nearly always violate
// it, so two columns with disjoint ranges have none.
std::vector<SumConstraint> find_sum_constraints(const Table& table,
                                                const std::vector<bool>& is_target);

}  // namespace cellfill
