#pragma once

#include "constraints/constraint_set.h"
#include "missingness/rule_search.h"

namespace cellfill {

// Tests the whole table, then its series, then each column of `space` that has runs as the group.
std::optional<MonotoneConstraint> find_monotone_constraint(const RuleSpace& space,
                                                           std::size_t column);

// The values between which a row's missing cell lies. NaN where nothing limits it.
struct AdjacentValues {
  std::uint32_t group_index = 0;
  double previous_value = kNaN;
  double next_value = kNaN;
};

// By row index. Empty unless the table's observed cells show that its rows are in the constraint's
// order, as those of a table other than the training table may not be.
std::vector<AdjacentValues> find_adjacent_values(const MonotoneConstraint& constraint,
                                                 const Table& table);

}  // namespace cellfill
