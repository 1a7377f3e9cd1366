#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ml/matrix.h"
#include "serialization/stored.h"

namespace cellfill {

// An inverted-file index for approximate nearest neighbors. Points are partitioned into blocks, and
// a query scans a fixed number of blocks with the nearest centroids, so its cost is nearly
// constant. Only stored models have one.
class IvfIndex {
 public:
  // Replaces `neighbors` with at most `count` points and their weighted squared distances, nearest
  // first.
  void find_nearest(std::span<const float> query, std::span<const float> weights, std::size_t count,

                    std::vector<SparseEntry>& neighbors) const;

  // `dimension_count` is the length of a query, and returned indices are below `point_count`. Both
  // are 0 for a default-constructed index.
  void validate(std::size_t dimension_count, std::size_t point_count) const;
  CELLFILL_STORED(dimension_count_, point_indices_, point_blocks_, centroid_blocks_)

 private:
  std::size_t dimension_count_ = 0;
  std::vector<std::uint32_t> point_indices_;  // In block order.
  // Each block has its points' distance penalties, then their coordinates in dimension-major order.
  std::vector<float> point_blocks_;
  std::vector<float> centroid_blocks_;  // The point blocks' centroids, in the same layout.
};

}  // namespace cellfill
