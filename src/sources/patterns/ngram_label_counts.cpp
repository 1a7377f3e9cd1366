#include "sources/patterns/ngram_label_counts.h"

namespace cellfill {
namespace {

struct NgramAccuracyParameters {
  std::size_t max_sample_count = 3000;  // Gives a standard error of about 0.01.
};
constexpr NgramAccuracyParameters kNgramAccuracy;

}  // namespace

void add_ngram_labels(const TrainingData& data, const TableNgrams& ngrams, std::size_t column,
                      std::span<const RowIndex> rows, std::span<LabelCounts> feature_counts) {
  const CellFeatures& cell_features = ngrams[column].cell_features;
  for (const RowIndex row : rows) {
    const LabelId label = data.label_ids[row];
    for (const std::uint32_t feature : cell_features[data.table[column].get_id(row)])
      feature_counts[feature].add_row(label);
  }
}

NgramLabelCounts count_ngram_labels(const TrainingData& data, const TableNgrams& ngrams,
                                    std::size_t column, std::span<const RowIndex> rows) {
  const auto& [vocabulary, cell_features] = ngrams[column];
  NgramLabelCounts result{.feature_counts = std::vector<LabelCounts>(vocabulary->size())};
  add_ngram_labels(data, ngrams, column, rows, result.feature_counts);

  const std::size_t stride = (rows.size() / kNgramAccuracy.max_sample_count) + 1;
  std::size_t sample_count = 0;
  std::size_t correct_count = 0;
  for (std::size_t i = 0; i < rows.size(); i += stride, ++sample_count) {
    const LabelId label = data.label_ids[rows[i]];
    float max_precision = 0;
    LabelId predicted_label = kNoLabel;
    for (const std::uint32_t feature : cell_features[data.table[column].get_id(rows[i])]) {
      const LabelCounts counts = result.feature_counts[feature].without_row(label);
      if (counts.compute_precision() <= max_precision) continue;
      max_precision = counts.compute_precision();
      predicted_label = counts.top_label;
    }
    correct_count += predicted_label == label ? 1 : 0;
  }
  result.accuracy = divide_or_zero(correct_count, sample_count);
  return result;
}

}  // namespace cellfill
