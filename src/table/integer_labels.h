#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "table/field.h"
#include "table/raw_table.h"

namespace cellfill {

// Makes codes of the `columns` with a few small integers whose order means nothing, and returns a
// note for each. The test is leave-one-out validation of the nearest neighbor in each numeric
// column: it must predict the level, and its errors must not favor adjacent levels.
std::vector<std::string> retype_integer_labels(const RawTable& table,
                                               std::span<const std::size_t> columns,
                                               Schema& schema);

}  // namespace cellfill
