#pragma once

#include <string_view>
#include <vector>

#include "table/field.h"
#include "table/raw_table.h"

namespace cellfill {

// Returns each column's labels that stand for "unknown". Such a label occurs evenly under the
// values of a key that otherwise determines the column. The views refer to `table`.
std::vector<std::vector<std::string_view>> find_placeholder_labels(const RawTable& table,
                                                                   const Schema& schema);

}  // namespace cellfill
