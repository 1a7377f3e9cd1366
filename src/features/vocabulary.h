#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "ml/matrix.h"
#include "serialization/stored.h"
#include "table/table.h"
#include "text/ngrams.h"

namespace cellfill {

// The feature indices of each distinct cell of a column, by cell id.
using CellFeatures = JaggedArray<std::uint32_t>;

// Assigns a feature index to each n-gram that occurs in at least two rows of one column. The
// n-grams of a numeric cell are its value and the quantile bins that contain it. A text also has
// features for its shape: its length, its letter case and its number of list items.
class Vocabulary {
 public:
  Vocabulary() = default;
  // Also appends the features of the cells of `column` to `cell_features`.
  Vocabulary(const Column& column, CellFeatures& cell_features);

  [[nodiscard]] std::size_t size() const { return idf_.size(); }
  [[nodiscard]] CharacterNgrams get_character_ngrams() const {
    if (!use_character_ngrams_) return CharacterNgrams::none;
    return uses_all_trigrams_ ? CharacterNgrams::all : CharacterNgrams::selective;
  }
  // The inverse document frequency.
  [[nodiscard]] float get_idf(std::uint32_t feature) const { return idf_[feature]; }

  // Replaces `ngrams` with those of one cell. Their texts point into `normalized_text` or `column`.
  void extract_cell_ngrams(const Column& column, RowIndex row, std::string& normalized_text,
                           std::vector<Ngram>& ngrams) const;
  // Returns null if `ngram` is not in the vocabulary.
  [[nodiscard]] const std::uint32_t* find_feature(const Ngram& ngram) const;
  // Replaces `features` with the distinct feature indices of one cell, ascending.
  void encode_cell(const Column& column, RowIndex row, std::vector<std::uint32_t>& features) const;

  void validate() const;
  CELLFILL_STORED(use_character_ngrams_, bin_edges_, feature_by_hash_, idf_, kEndOfFormat1,
                  max_text_bytes_, uses_shapes_, uses_all_trigrams_)

 private:
  bool use_character_ngrams_ = false;
  std::vector<double> bin_edges_;  // Ascending. Empty unless the column is numeric.
  HashMap<std::uint32_t> feature_by_hash_;
  std::vector<float> idf_;
  std::size_t max_text_bytes_ = 2000;  // The prefix of a cell that is read.
  bool uses_shapes_ = false;
  bool uses_all_trigrams_ = true;
};

}  // namespace cellfill
