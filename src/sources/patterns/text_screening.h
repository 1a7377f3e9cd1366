#pragma once

#include <span>
#include <vector>

#include "features/row_vectors.h"
#include "predictor/training_data.h"

namespace cellfill {

// Returns those of `columns` whose n-grams may predict the target: on a sample, the rows that share
// an n-gram have more similar targets than random rows. With too few rows to test, it returns all.
// The time is linear in the n-grams of the sample.
std::vector<std::size_t> select_predictive_columns(const TrainingData& data,
                                                   const TableNgrams& ngrams,
                                                   std::span<const std::size_t> columns);

}  // namespace cellfill
