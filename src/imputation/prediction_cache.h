#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "ensemble/column_ensemble.h"

namespace cellfill {

// Keeps the predictions of one pass over a table for later passes, such as the one that builds the
// evidence. It must be cleared when the ensembles change. Threads may share it.
class PredictionCache {
 public:
  // A chunk's column, and the position of its first row in the whole table.
  using ChunkKey = std::pair<std::size_t, std::size_t>;
  using PredictFunction = std::function<std::vector<EnsembleResult>(std::span<const RowIndex>)>;

  // A cell takes about 500 bytes. The chunks beyond `max_cell_count` are predicted in every pass.
  explicit PredictionCache(std::size_t max_cell_count = 500'000)
      : max_cell_count_(max_cell_count) {}

  // Returns the equivalent of `predict(rows)`, which runs the stages of at least `min_yield`. Each
  // call with one `key` must have the same `rows`.
  std::vector<EnsembleResult> predict_chunk(ChunkKey key, std::span<const RowIndex> rows,
                                            StageYield min_yield, const PredictFunction& predict);
  void clear();

 private:
  struct Entry {
    StageYield min_yield = StageYield::none;
    std::vector<EnsembleResult> results;
  };

  std::size_t max_cell_count_;
  std::mutex mutex_;
  std::size_t cell_count_ = 0;
  std::map<ChunkKey, Entry> entries_;
};

}  // namespace cellfill
