#include "imputation/prediction_cache.h"

namespace cellfill {

std::vector<EnsembleResult> PredictionCache::predict_chunk(ChunkKey key,
                                                           std::span<const RowIndex> rows,
                                                           StageYield min_yield,
                                                           const PredictFunction& predict) {
  // Only one thread works on a chunk, so the mutex guards the map and not its entries.
  std::unique_lock lock(mutex_);
  auto position = entries_.find(key);
  if (position == entries_.end() && cell_count_ + rows.size() <= max_cell_count_) {
    cell_count_ += rows.size();
    position = entries_.try_emplace(key).first;
  }
  Entry* const entry = position == entries_.end() ? nullptr : &position->second;
  lock.unlock();
  if (entry == nullptr) return predict(rows);
  if (entry->results.empty()) *entry = {min_yield, predict(rows)};
  if (min_yield >= entry->min_yield) return entry->results;

  std::vector<std::size_t> skipped_indices;
  std::vector<RowIndex> skipped_rows;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (min_yield == StageYield::guesses && !entry->results[i].is_improbable) continue;
    skipped_indices.push_back(i);
    skipped_rows.push_back(rows[i]);
  }
  if (!skipped_rows.empty()) {
    for (std::size_t i = 0; EnsembleResult& result : predict(skipped_rows))
      entry->results[skipped_indices[i++]] = std::move(result);
  }
  entry->min_yield = min_yield;
  return entry->results;
}

void PredictionCache::clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
  cell_count_ = 0;
}

}  // namespace cellfill
