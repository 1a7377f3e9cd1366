#pragma once

#include <memory>
#include <string>
#include <vector>

#include "predictor/training_data.h"
#include "sources/lookup/lookup_request.h"

namespace cellfill {

// One way to join the query table to a lake table.
struct JoinCandidate {
  LookupKey key;
  std::vector<std::size_t> lake_columns;  // By part of the key.
  std::vector<ValueHash> lake_hashes;     // By lake row.
  double inclusion = 0;  // The fraction of the query's sampled keys that the lake table has.
  // In nats, the evidence that this is a real key: from its values, the headers and, if any key of
  // the table reproduces an observed cell, from those.
  double score = 0;
  bool is_confirmed = false;  // It reproduces observed cells.
  // By sampled query row: the hash of the value that it gives, or 0. Empty without a value column.
  std::vector<ValueHash> values;
};

// Finds the keys, of up to three columns, that join one query table to a lake table.
class KeySearch {
 public:
  // Both arguments outlive the search.
  KeySearch(const TrainingData& data, const LookupRequest& request);

  // Returns the plausible keys, best first. `value_column` is the lake column that is named like
  // the target, if there is one.
  [[nodiscard]] std::vector<JoinCandidate> find_candidates(
      const Relation& relation, std::optional<std::size_t> value_column) const;

 private:
  struct QueryColumn {
    KeyPart part;
    std::string lake_name;
    std::vector<ValueHash> hashes;  // By sampled row.
    std::vector<std::string> terms;
    double min_number = kInfinity;
    double max_number = -kInfinity;
    bool is_counter = false;  // Unique and nearly consecutive integers.
  };
  struct ColumnPair;
  class TableSearch;

  const TrainingData& data_;
  const LookupRequest& request_;
  std::vector<RowIndex> rows_;  // The sample.
  std::vector<QueryColumn> columns_;
};

}  // namespace cellfill
