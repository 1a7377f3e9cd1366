#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/parallel.h"
#include "predictor/candidate.h"
#include "validation/validation_split.h"

namespace cellfill {

// Returns the fold id of each of `rows`.
inline std::vector<std::int8_t> gather_fold_ids(const ValidationSplit& split,
                                                std::span<const RowIndex> rows) {
  std::vector<std::int8_t> fold_ids;
  for (const RowIndex row : rows) fold_ids.push_back(split.fold_ids[row]);
  return fold_ids;
}

// Calls predict_fold(fold, its validation rows) in parallel, and returns the lists of the resulting
// batches in the order of the validation rows.
template <typename PredictFold>
CandidateBatch predict_out_of_fold(const ValidationSplit& split, const PredictFold& predict_fold) {
  CandidateBatch oof_candidates(split.validation_rows.size());
  parallel_for(split.fold_count, [&](std::size_t fold) {
    std::vector<std::size_t> indices;
    std::vector<RowIndex> rows;
    for (std::size_t i = 0; i < oof_candidates.size(); ++i) {
      if (split.fold_ids[split.validation_rows[i]] != static_cast<int>(fold)) continue;
      indices.push_back(i);
      rows.push_back(split.validation_rows[i]);
    }
    CandidateBatch batch = predict_fold(static_cast<int>(fold), rows);
    for (std::size_t i = 0; i < indices.size(); ++i)
      oof_candidates[indices[i]] = std::move(batch[i]);
  });
  return oof_candidates;
}

}  // namespace cellfill
