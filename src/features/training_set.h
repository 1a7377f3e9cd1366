#pragma once

#include <cstdint>
#include <vector>

#include "features/feature_set.h"
#include "ml/matrix.h"
#include "predictor/learner.h"

namespace cellfill {

// The matrices on which the models of one column are trained. The split's validation rows come
// first, in their order, then a shuffled sample of the other observed rows, then the pseudo-labeled
// rows.
struct TrainingSet {
  const TrainingData& data;
  const FeatureSet& feature_set;
  // The other members have one entry or matrix row for each of `rows`.
  std::vector<RowIndex> rows;
  std::vector<LabelId> label_ids;
  std::vector<std::int8_t> fold_ids;  // -1 for a row that every fold trains on.
  Matrix features;                    // Out of fold.
  Matrix targets;                     // The target's encoding.
};

// `feature_set` is not empty. It and `data` outlive the result.
TrainingSet create_training_set(const TrainingData& data, const PriorStageResults& prior,
                                const FeatureSet& feature_set);

}  // namespace cellfill
