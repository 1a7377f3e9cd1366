#pragma once

#include <string_view>
#include <vector>

#include "predictor/predictor.h"
#include "sources/lookup/column_matching.h"

namespace cellfill {

// The tables and columns that a lookup retains. The predictors of all folds share it.
struct LookupIndex {
  std::size_t key_column = 0;  // The first of `key`.
  std::vector<MatchedTable> tables;
  std::vector<ColumnMatch> column_matches;
  HashMap<std::vector<std::uint32_t>> match_indices_by_name;
  LookupKey key;  // Empty in model format 1, where the key is the name in `key_column`.

  [[nodiscard]] ValueHash hash_key(const Table& table, RowIndex row) const;
  [[nodiscard]] std::vector<std::size_t> get_key_columns() const;
  // Implements Predictor::match_key. `reliabilities` is by column match.
  [[nodiscard]] KeyMatch match_key(const Table& table, RowIndex row,
                                   std::span<const MatchReliability> reliabilities) const;

  void validate(std::size_t query_column_count) const;
  CELLFILL_STORED(key_column, tables, column_matches, match_indices_by_name, kEndOfFormat1, key)
};

}  // namespace cellfill
