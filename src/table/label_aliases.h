#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "table/field.h"
#include "table/raw_table.h"

namespace cellfill {

// Sets Field::aliases for the categories among `columns`, and returns a note for each such column.
// Labels are aliases if a key column determines their set, they mix at random within its groups,
// and no other column separates them. The sizes S, M and L of one product also pass that test, so
// the column must have abbreviations ("US", "United States") in enough of its sets.
std::vector<std::string> add_label_aliases(const RawTable& table,
                                           std::span<const std::size_t> columns, Schema& schema);

}  // namespace cellfill
