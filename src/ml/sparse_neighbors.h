#pragma once

#include <cstddef>

#include "ml/matrix.h"
#include "serialization/stored.h"

namespace cellfill {

// An inverted index for approximate maximum inner product search. A query reads a fixed number of
// postings, rarest feature first, and rescores the best rows exactly, so its cost is independent of
// the row count.
class SparseNeighbors {
 public:
  SparseNeighbors() = default;
  SparseNeighbors(SparseMatrix rows, std::size_t feature_count);

  // Returns at most `count` rows per query, by descending dot product. The fold ids are empty, or
  // have an entry for each query and each row; then a query skips the rows of its own fold.
  [[nodiscard]] SparseMatrix find_nearest(const SparseMatrix& queries, std::size_t count,
                                          std::span<const std::int8_t> query_fold_ids = {},
                                          std::span<const std::int8_t> row_fold_ids = {}) const;

  void validate(std::size_t feature_count, std::size_t row_count) const;
  CELLFILL_STORED(rows_, postings_, kEndOfFormat1, max_posting_count_)

 private:
  SparseMatrix rows_;
  SparseMatrix postings_;                 // The transpose of rows_.
  std::size_t max_posting_count_ = 3000;  // For each query.
};

}  // namespace cellfill
