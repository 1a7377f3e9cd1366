#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "table/table.h"

namespace cellfill {

// Selects the feature columns of a wide table by their association with the target, so that the
// cost of fitting one column is independent of the column count. Column order only breaks exact
// ties. Immutable, and keeps no reference to the table.
class FeatureScreener {
 public:
  explicit FeatureScreener(const Table& table);

  // Returns at most 64 column indices, ascending. For a table of up to 64 columns, these are all
  // but `target_column`.
  [[nodiscard]] std::vector<std::size_t> select_columns(std::size_t target_column) const;

 private:
  struct BinnedColumn {
    std::vector<std::uint8_t> bins;  // One per sampled row.
    bool is_high_cardinality = false;
  };

  static BinnedColumn discretize_column(const Column& column, std::span<const RowIndex> sample);
  // Returns the `candidates` most associated with the target on the sampled rows at
  // `sample_indices`: `multiplier` times the final number of them.
  [[nodiscard]] std::vector<std::size_t> select_top_columns(
      std::size_t target_column, std::span<const std::size_t> candidates,
      std::span<const std::size_t> sample_indices, std::size_t multiplier) const;

  std::size_t column_count_;
  std::vector<BinnedColumn> columns_;  // Empty if the table needs no screening.
};

}  // namespace cellfill
