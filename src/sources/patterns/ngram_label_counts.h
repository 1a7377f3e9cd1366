#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "features/label_counts.h"
#include "features/row_vectors.h"
#include "predictor/training_data.h"

namespace cellfill {

struct NgramLabelCounts {
  std::vector<LabelCounts> feature_counts;  // By feature index.
  // The leave-one-out accuracy of predicting the top label of a row's most precise feature.
  double accuracy = 0;
};

// Adds the labels of `rows`, which are grouped by label, to the counts of the features of `column`.
void add_ngram_labels(const TrainingData& data, const TableNgrams& ngrams, std::size_t column,
                      std::span<const RowIndex> rows, std::span<LabelCounts> feature_counts);

// Counts the labels of each feature of `column`. `rows` are grouped by label.
NgramLabelCounts count_ngram_labels(const TrainingData& data, const TableNgrams& ngrams,
                                    std::size_t column, std::span<const RowIndex> rows);

}  // namespace cellfill
