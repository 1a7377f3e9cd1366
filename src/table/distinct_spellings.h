#pragma once

#include <cstddef>
#include <vector>

#include "table/field.h"
#include "table/raw_table.h"

namespace cellfill {

// Finds the spellings in `column` that normalize to one value although the table separates them,
// such as "mW" and "MW", or "3.1" and "3.10": another column determines which of them a row has.
// Spellings that occur interchangeably remain one value. Returns the normalized hashes, ascending.
std::vector<ValueHash> find_distinct_spellings(const RawTable& table, const Schema& schema,
                                               std::size_t column);

}  // namespace cellfill
