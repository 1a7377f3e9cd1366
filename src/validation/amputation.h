#pragma once

#include <span>

#include "cellfill/options.h"
#include "table/table.h"

namespace cellfill {

// Returns a copy of `table` in which the fraction `rate` of each target's observed cells is masked.
Table ampute_cells(const Table& table, std::span<const std::size_t> targets,
                   EvaluateOptions::Mechanism mechanism, double rate, std::uint64_t seed);

}  // namespace cellfill
