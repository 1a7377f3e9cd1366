#pragma once

#include <span>
#include <vector>

#include "base/hash.h"
#include "table/table.h"

namespace cellfill {

// Each value of one column always occurs with the same value of another, as a city with its state.
// The rules derive the dependent column; this restricts the draws of the key.
struct KeyDependency {
  std::size_t key_column = 0;
  std::size_t dependent_column = 0;
  HashMap<ValueHash> dependent_values;  // By key.

  // False only if `key` was observed with another dependent value than the row's.
  [[nodiscard]] bool allows_key(ValueHash key, const Table& table, RowIndex row) const;

  CELLFILL_STORED(key_column, dependent_column, dependent_values)
};

// The dependencies among `columns` that have no exception in `rows`, and are not chance.
std::vector<KeyDependency> find_key_dependencies(const Table& table, std::span<const RowIndex> rows,
                                                 std::span<const std::size_t> columns);

}  // namespace cellfill
