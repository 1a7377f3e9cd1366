#pragma once

#include <string>
#include <vector>

#include "sources/lookup/matching.h"

namespace cellfill {

struct JoinSelection {
  std::vector<MatchedTableSet> table_sets;  // One for each key.
  // If keys are plausible but none is clearly right: a sentence that gives the options for each.
  // No other key may then be used.
  std::string ambiguity;
  std::string value_table;  // The address of a table with a column named like the target, if any.
};

// Joins the query table to the lake's local tables, by keys of any type. The observed cells choose
// among the keys if they can; otherwise the keys' values and headers do.
JoinSelection select_joins(const LakeSearch& search, const TrainingData& data,
                           const LookupRequest& request);

}  // namespace cellfill
