#include "ml/ivf_index.h"

#include <array>

#include "base/numeric.h"

namespace cellfill {
namespace {

// Part of the stored feature definition: a saved model's neighbors depend on it.
struct IvfParameters {
  std::size_t probe_count = 20;  // Blocks scanned per query; exact for up to 1,280 points.
};
constexpr IvfParameters kIvf;

constexpr std::size_t kBlockSize = 64;  // Part of the stored layout; one bit per point in a mask.
constexpr float kInfiniteDistance = std::numeric_limits<float>::infinity();

using BlockDistances = std::array<float, kBlockSize>;

constexpr std::size_t count_blocks(std::size_t point_count) {
  return (point_count + kBlockSize - 1) / kBlockSize;
}

// Writes the block's `distances` to `query`. Returns a mask of those below `max_distance`.
[[gnu::target_clones("avx2", "default")]] std::uint64_t compute_block_distances(
    const float* block, std::span<const float> query, std::span<const float> weights,
    float max_distance, BlockDistances& distances) {
  BlockDistances sums;
  std::copy_n(block, kBlockSize, sums.begin());
  for (std::size_t d = 0; d < query.size(); ++d) {
    block += kBlockSize;
    if (weights[d] == 0) continue;
    for (std::size_t i = 0; i < kBlockSize; ++i)
      sums[i] += weights[d] * (block[i] - query[d]) * (block[i] - query[d]);
  }
  distances = sums;
  std::uint64_t closer_mask = 0;
  for (std::size_t i = 0; i < kBlockSize; ++i)
    closer_mask |= static_cast<std::uint64_t>(sums[i] < max_distance) << i;
  return closer_mask;
}

void insert_neighbor(std::vector<SparseEntry>& neighbors, std::size_t count, SparseEntry entry) {
  if (neighbors.size() < count) neighbors.emplace_back();
  std::size_t index = neighbors.size() - 1;
  for (; index > 0 && neighbors[index - 1].value > entry.value; --index)
    neighbors[index] = neighbors[index - 1];
  neighbors[index] = entry;
}

// Merges the points of `block` into the `count` nearest `neighbors`. Ties keep the earlier point.
template <typename GetIndex>
void scan_block(const float* block, std::size_t point_count, std::span<const float> query,
                std::span<const float> weights, std::size_t count, GetIndex get_index,
                std::vector<SparseEntry>& neighbors) {
  const auto get_max_distance = [&] {
    return neighbors.size() < count ? kInfiniteDistance : neighbors.back().value;
  };
  BlockDistances distances;
  auto closer_mask = compute_block_distances(block, query, weights, get_max_distance(), distances);
  // A short last block is padded. Its padding is masked by count, not by its stored distances.
  if (point_count < kBlockSize) closer_mask &= (std::uint64_t{1} << point_count) - 1;
  for (; closer_mask != 0; closer_mask &= closer_mask - 1) {
    const auto i = static_cast<std::size_t>(std::countr_zero(closer_mask));
    if (distances[i] < get_max_distance())
      insert_neighbor(neighbors, count, {get_index(i), distances[i]});
  }
}

}  // namespace

void IvfIndex::find_nearest(std::span<const float> query, std::span<const float> weights,
                            std::size_t count,

                            std::vector<SparseEntry>& neighbors) const {
  const std::size_t block_stride = (dimension_count_ + 1) * kBlockSize;
  thread_local std::vector<SparseEntry> blocks;
  blocks.clear();
  neighbors.clear();
  if (count == 0) return;
  for (std::size_t b = 0; b < centroid_blocks_.size() / block_stride; ++b) {
    const auto get_index = [&](std::size_t i) {
      return static_cast<std::uint32_t>((b * kBlockSize) + i);
    };
    scan_block(&centroid_blocks_[b * block_stride],
               count_blocks(point_indices_.size()) - (b * kBlockSize), query, weights,
               kIvf.probe_count, get_index, blocks);
  }
  for (const SparseEntry& block : blocks) {
    const auto get_index = [&](std::size_t i) {
      return point_indices_[(block.index * kBlockSize) + i];
    };
    scan_block(&point_blocks_[block.index * block_stride],
               point_indices_.size() - (block.index * kBlockSize), query, weights, count, get_index,
               neighbors);
  }
}

void IvfIndex::validate(std::size_t dimension_count, std::size_t point_count) const {
  check_model(dimension_count_ == dimension_count && point_indices_.size() == point_count);
  for (const std::uint32_t index : point_indices_) check_model(index < point_count);
  const std::size_t block_stride = (dimension_count + 1) * kBlockSize;
  check_model(point_blocks_.size() == count_blocks(point_count) * block_stride &&
              centroid_blocks_.size() == count_blocks(count_blocks(point_count)) * block_stride);
}

}  // namespace cellfill
