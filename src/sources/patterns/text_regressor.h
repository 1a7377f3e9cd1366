#pragma once

#include "features/row_vectors.h"
#include "predictor/learner.h"

namespace cellfill {

// Fits a ridge regression of a numeric target on the n-grams of `columns`.
FitResult fit_text_regressor(const TrainingData& data, const TableNgrams& ngrams,
                             std::span<const std::size_t> columns);

}  // namespace cellfill
