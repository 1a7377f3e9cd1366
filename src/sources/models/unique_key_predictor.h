#pragma once

#include <optional>
#include <vector>

#include "predictor/learner.h"

// In a panel or a factorial design, each combination of some columns occurs once. A missing key is
// then one of the values that no other row with the same other keys has.
namespace cellfill {

using UniqueKey = std::vector<std::size_t>;  // Columns.

// The smallest combinations that are unique among the complete rows, where chance would give many
// duplicates.
std::vector<UniqueKey> find_unique_keys(const Table& table);

// Returns nothing unless the target is part of one of `keys`, and only its own table is predicted.
std::optional<FitResult> fit_unique_key_predictor(const TrainingData& data,
                                                  std::span<const UniqueKey> keys);

}  // namespace cellfill
