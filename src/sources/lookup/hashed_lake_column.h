#pragma once

#include <vector>

#include "base/hash.h"
#include "lake/relation.h"
#include "sources/lookup/lookup_key.h"

namespace cellfill {

// A lake column's cells, hashed as KeyPart::hash_cell hashes the query's.
struct HashedLakeColumn {
  std::vector<ValueHash> hashes;  // By row.
  HashSet distinct_hashes;
  double min_number = kInfinity;  // These are set if all numbers are integers.
  double max_number = -kInfinity;
  bool has_times = false;  // Some timestamp is not at midnight.

  void add_hash(ValueHash hash) {
    hashes.push_back(hash);
    if (hash != 0) distinct_hashes.insert(hash);
  }
};

// Has no hashes unless the column contains dates.
HashedLakeColumn hash_lake_dates(const Relation& relation, std::size_t column, DayOrder order);
// For the forms `name` and `number`.
HashedLakeColumn hash_lake_cells(const Relation& relation, std::size_t column, KeyPart::Form form);

}  // namespace cellfill
