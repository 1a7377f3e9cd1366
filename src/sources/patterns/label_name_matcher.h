#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "features/row_vectors.h"
#include "predictor/candidate.h"
#include "predictor/training_data.h"
#include "serialization/stored.h"

namespace cellfill {

// Scores a label by the fraction of the n-grams of its own text that one cell of the row contains:
// "Imperial Stout 2012" matches "Russian Imperial Stout". It needs no training row, so it serves
// the rare labels. The default matches nothing.
class LabelNameMatcher {
 public:
  // Returns the default unless the column of `block` matches a row's own label clearly better than
  // another row's. `validation_vectors` are from the block's vectorizer.
  static LabelNameMatcher fit(const TrainingData& data, const RowVectorizer::Block& block,
                              const SparseMatrix& validation_vectors);

  [[nodiscard]] bool empty() const { return postings_.size() == 0; }

  // Appends a candidate for each label of `candidates` that `vector` matches, and for the best
  // matches among the labels with a positive count. `scores` has an entry for each label, and all
  // are 0 before and after the call.
  void add_candidates(SparseRow vector, std::span<const std::uint32_t> label_counts,
                      std::uint32_t output_index, std::span<float> scores,
                      CandidateList& candidates) const;

  void validate(std::size_t label_count) const { validate_sparse_matrix(postings_, label_count); }
  CELLFILL_STORED(feature_offset_, postings_)

 private:
  // Calls visit(label, weight) for each n-gram that `vector` shares with a label.
  template <typename Visitor>
  void visit_matches(SparseRow vector, const Visitor& visit) const;

  std::uint32_t feature_offset_ = 0;  // That of the block.
  // By feature of the block: the labels that contain it, and its fraction of their n-gram weights.
  SparseMatrix postings_;
};

}  // namespace cellfill
