#pragma once

#include <cstddef>
#include <vector>

#include "ml/matrix.h"

namespace cellfill {

// Inserts `entry` into `entries`, which stay the first `count` in the order of has_greater_weight.
// Returns whether it is among them. `count` is positive.
inline bool insert_top_entry(std::vector<SparseEntry>& entries, SparseEntry entry,
                             std::size_t count) {
  if (entries.size() < count) {
    entries.push_back(entry);
  } else if (!has_greater_weight(entry, entries.back())) {
    return false;
  }
  std::size_t index = entries.size() - 1;
  for (; index > 0 && has_greater_weight(entry, entries[index - 1]); --index)
    entries[index] = entries[index - 1];
  entries[index] = entry;
  return true;
}

}  // namespace cellfill
