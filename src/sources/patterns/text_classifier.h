#pragma once

#include "features/row_vectors.h"
#include "ml/sparse_linear.h"
#include "ml/sparse_neighbors.h"
#include "predictor/learner.h"
#include "serialization/stored.h"
#include "sources/patterns/label_name_matcher.h"
#include "sources/patterns/ngram_label_counts.h"

namespace cellfill {

// Predicts observed labels from the row's n-grams in four ways: by its most precise n-grams, by a
// linear classifier, by its nearest neighbors, and by the labels' own texts. Each column is
// weighted by the accuracy of its n-grams alone.
class TextClassifier final : public Predictor {
 public:
  TextClassifier() = default;
  // Trains on `columns` of all observed rows. `oof_candidates` receives a list for each validation
  // row.
  TextClassifier(const TrainingData& data, const TableNgrams& ngrams,
                 std::span<const std::size_t> columns, CandidateBatch& oof_candidates);

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override;
  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override;
  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override;

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return vectorizer_.get_columns();
  }
  void validate(const ModelShape& shape) const override;

  CELLFILL_STORED(vectorizer_, feature_counts_, label_counts_, linear_, neighbors_, donor_labels_,
                  donor_row_numbers_, kEndOfFormat1, name_matcher_)

 private:
  void fit_name_matcher(const TrainingData& data, const SparseMatrix& validation_vectors);
  // The counts without the rows of `fold`. `sorted_rows` are grouped by label.
  struct FoldCounts {
    std::vector<LabelCounts> feature_counts;
    std::vector<std::uint32_t> label_counts;
  };
  [[nodiscard]] FoldCounts count_without_fold(const TrainingData& data, const TableNgrams& ngrams,
                                              std::vector<RowIndex> sorted_rows, int fold) const;
  void add_neighbor_candidates(SparseRow nearest, CandidateList& candidates) const;

  RowVectorizer vectorizer_;
  std::vector<LabelCounts> feature_counts_;  // By feature index.
  std::vector<std::uint32_t> label_counts_;
  SparseClassifier linear_;
  SparseNeighbors neighbors_;
  std::vector<LabelId> donor_labels_;
  std::vector<std::uint32_t> donor_row_numbers_;
  LabelNameMatcher name_matcher_;
};

}  // namespace cellfill
