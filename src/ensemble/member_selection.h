#pragma once

#include <span>
#include <vector>

#include "ensemble/thresholds.h"
#include "predictor/training_data.h"

namespace cellfill {

// The outputs [begin, end) of one ensemble member.
struct OutputRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

// A validation cell, and its out-of-fold candidates from all members.
struct ScoredCell {
  RowIndex row = 0;
  CandidateList candidates;
};

// Backward elimination. Returns, for each of `optional_members`, whether a linear ensemble of the
// remaining outputs predicts `cells` significantly worse without it. Of two redundant members, the
// later one is selected. Outputs outside these ranges are always present.
std::vector<bool> select_members(const TrainingData& data, const Thresholds& thresholds,
                                 std::span<const OutputSpec> specs,
                                 std::span<const ScoredCell> cells,
                                 std::span<const OutputRange> optional_members);

}  // namespace cellfill
