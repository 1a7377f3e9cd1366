#pragma once

#include <set>

#include "io/arrow/arrow_table.h"

namespace cellfill {

// Repeats the batches of `input`, after the key columns of the long table, without copying their
// data. The fields of `nullable_columns` become nullable. `input` must outlive the result.
std::shared_ptr<const Batches> stack_batches(const ArrowReader& input, std::size_t copy_count,
                                             const std::set<std::size_t>& nullable_columns);

}  // namespace cellfill
