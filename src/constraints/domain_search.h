#pragma once

#include "constraints/constraint_set.h"
#include "missingness/rule_search.h"

namespace cellfill {

// Returns nothing if the numeric `column` can take any value. `space` has its codes too.
std::optional<ValueDomain> find_value_domain(const RuleSpace& space, std::size_t column);

}  // namespace cellfill
