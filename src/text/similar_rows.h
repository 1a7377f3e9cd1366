#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "serialization/stored.h"
#include "text/suffix_array.h"

namespace cellfill {

// LDI's tuple selection (section IV-B) on an exact index.
//
// The similarity of two rows is the mean, over the columns, of their longest common substring
// over the longer one's length, in characters; an empty cell scores 0. Immutable.
class SimilarRows {
 public:
  struct Match {
    std::uint32_t row;
    double similarity;
    bool operator==(const Match&) const = default;
  };

  struct Query {
    std::vector<std::string_view> cells;  // One for each column.
    std::size_t k = 10;
    std::function<bool(std::uint32_t row)> skip;  // Rows to exclude. May be unset.
    // The search returns its best matches so far after visiting this many index entries.
    std::size_t step_limit = SIZE_MAX;
  };

  SimilarRows() = default;
  // columns[c][r] is the cell of row r, and targets[r] is the id of its target value.
  SimilarRows(std::span<const std::vector<std::string_view>> columns,
              std::vector<std::uint32_t> targets);

  // For each query, returns the k most similar rows with distinct targets, best first. Ties go to
  // the lower row index. The queries of one call share scratch memory, so batch them.
  [[nodiscard]] std::vector<std::vector<Match>> find(std::span<const Query> queries) const;

  void validate(std::size_t column_count, std::size_t row_count) const;
  CELLFILL_STORED(columns_, targets_, target_count_)

 private:
  class Search;
  class ValueStream;

  struct IndexedColumn {
    SuffixArray values;                    // The distinct cells.
    std::vector<std::uint32_t> value_ids;  // By row index.
    std::vector<std::uint32_t> rows;       // Grouped by value.
    std::vector<std::uint32_t>
        row_offsets;  // The offset in `rows` of each value, then rows.size().
    CELLFILL_STORED(values, value_ids, rows, row_offsets)
  };

  std::vector<IndexedColumn> columns_;
  std::vector<std::uint32_t> targets_;
  std::size_t target_count_ = 0;
};

}  // namespace cellfill
