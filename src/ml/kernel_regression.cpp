#include "ml/kernel_regression.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/numeric.h"
#include "base/random.h"
#include "ml/lanes.h"

namespace cellfill {
namespace {

// Part of the stored feature definition: a saved model's estimates depend on these.
constexpr std::size_t kSlotCount = 64;             // Of a block.
constexpr std::size_t kExhaustiveBlockCount = 18;  // Up to this many, a query scans all blocks.
constexpr std::size_t kScannedBlockCount = 14;     // Otherwise at most this many.
constexpr float kMaxBlockDistanceGap =
    24;  // A block that is this much farther than the nearest has no weight.
constexpr int kBisectionStepCount = 10;
constexpr float kMinAxisCost = 0.1F;      // A cheaper axis is skipped.
constexpr float kMinLabelWeight = 1e-3F;  // A lighter donor is left out of the label shares.

constexpr std::size_t kVectorCount = kSlotCount / kLaneCount;  // Of a plane.
constexpr float kExcludedDistance = 1e20F;
enum Plane : std::uint8_t { kPadding, kValues, kResiduals, kFirstAxis };
enum Bound : std::uint8_t { kLowest, kHighest, kMeanCoordinate, kImputedFraction, kBoundCount };
constexpr std::size_t kExclusionPlaneCount = 3;

// Orders `indices` by recursive median splits on the axis that adds most to the distances.
void partition_donors(const KernelPoints& points, std::span<const AxisCosts> costs,
                      std::span<std::uint32_t> indices, Random& random) {
  if (indices.size() <= kSlotCount) return;
  constexpr std::size_t pair_count = 48;
  std::vector<float> spreads(costs.size());
  for (std::size_t pair = 0; pair < pair_count; ++pair) {
    const auto a = points.coordinates[indices[random.next_index(indices.size())]];
    const auto b = points.coordinates[indices[random.next_index(indices.size())]];
    for (std::size_t axis = 0; axis < costs.size(); ++axis) {
      spreads[axis] += (costs[axis].slope * std::abs(a[axis] - b[axis])) +
                       (a[axis] != b[axis] ? costs[axis].mismatch : 0);
    }
  }
  const auto axis = static_cast<std::size_t>(std::ranges::max_element(spreads) - spreads.begin());
  const std::size_t half = (indices.size() + kSlotCount - 1) / kSlotCount / 2 * kSlotCount;
  std::vector<std::uint64_t> keys(indices.size());
  std::ranges::transform(indices, keys.begin(), [&](std::uint32_t index) {
    // These bits have the order of the float.
    const auto bits = std::bit_cast<std::uint32_t>(points.coordinates[index][axis]);
    return (std::uint64_t{bits ^ (-(bits >> 31) | (1U << 31))} << 32) | index;
  });
  std::ranges::nth_element(keys, keys.begin() + static_cast<std::ptrdiff_t>(half));
  std::ranges::transform(keys, indices.begin(),
                         [](std::uint64_t key) { return static_cast<std::uint32_t>(key); });
  partition_donors(points, costs, indices.first(half), random);
  partition_donors(points, costs, indices.subspan(half), random);
}

}  // namespace

KernelIndex::KernelIndex(const KernelPoints& points, std::span<const KernelDonor> donors,
                         std::span<const AxisCosts> costs)
    : axis_count_(costs.size()), donor_indices_(make_index_range<std::uint32_t>(donors.size())) {
  Random random(0);
  if (!is_exhaustive() && !costs.empty()) partition_donors(points, costs, donor_indices_, random);
  const std::size_t plane_count = kFirstAxis + (2 * axis_count_);
  labels_.resize(get_block_count() * kSlotCount);
  planes_.resize(labels_.size() * plane_count);
  exclusion_planes_.resize(labels_.size() * kExclusionPlaneCount);
  for (std::size_t slot = 0; slot < labels_.size(); ++slot) {
    const std::size_t first_slot = slot - (slot % kSlotCount);
    float* const cell = &planes_[(first_slot * plane_count) + (slot % kSlotCount)];
    if (slot >= donors.size()) {
      cell[kPadding * kSlotCount] = kExcludedDistance;
      continue;
    }
    const std::uint32_t index = donor_indices_[slot];
    const KernelDonor& donor = donors[index];
    labels_[slot] = donor.label;
    cell[kValues * kSlotCount] = donor.value;
    cell[kResiduals * kSlotCount] = donor.residual;
    for (std::size_t axis = 0; axis < axis_count_; ++axis) {
      cell[(kFirstAxis + (2 * axis)) * kSlotCount] = points.coordinates[index][axis];
      cell[(kFirstAxis + (2 * axis) + 1) * kSlotCount] = points.imputed_flags[index][axis];
    }
    float* const ids =
        &exclusion_planes_[(first_slot * kExclusionPlaneCount) + (slot % kSlotCount)];
    ids[0] = static_cast<float>(donor.row);
    ids[kSlotCount] = static_cast<float>(donor.group);
    ids[2 * kSlotCount] = static_cast<float>(donor.fold);
  }
  if (!is_exhaustive()) summarize_blocks();
}

std::size_t KernelIndex::get_block_count() const {
  return (donor_indices_.size() + kSlotCount - 1) / kSlotCount;
}

bool KernelIndex::is_exhaustive() const { return get_block_count() <= kExhaustiveBlockCount; }

inline const float* KernelIndex::get_plane(std::size_t block, std::size_t plane) const {
  return &planes_[((block * (kFirstAxis + (2 * axis_count_))) + plane) * kSlotCount];
}

void KernelIndex::summarize_blocks() {
  const std::size_t stride = round_up_to_lanes(get_block_count());
  block_bounds_.resize(axis_count_ * kBoundCount * stride);
  for (std::size_t block = 0; block < get_block_count(); ++block) {
    const std::size_t count = std::min(kSlotCount, donor_indices_.size() - (block * kSlotCount));
    const auto compute_average = [&](std::span<const float> values) {
      return std::ranges::fold_left(values, 0.0F, std::plus()) / static_cast<float>(count);
    };
    for (std::size_t axis = 0; axis < axis_count_; ++axis) {
      const std::span coordinates(get_plane(block, kFirstAxis + (2 * axis)), count);
      float* const bounds = &block_bounds_[(axis * kBoundCount * stride) + block];
      bounds[kLowest * stride] = std::ranges::min(coordinates);
      bounds[kHighest * stride] = std::ranges::max(coordinates);
      bounds[kMeanCoordinate * stride] = compute_average(coordinates);
      bounds[kImputedFraction * stride] = compute_average({coordinates.data() + kSlotCount, count});
    }
  }
}

// A block's distance is halfway between those of its bounding box and its centroid.
CELLFILL_VECTORIZED void KernelIndex::select_blocks(const KernelPoints& queries, std::size_t query,
                                                    std::span<const AxisCosts> costs,
                                                    KernelWeights& result) const {
  const std::size_t block_count = get_block_count();
  result.blocks.resize(is_exhaustive() ? block_count : kScannedBlockCount);
  std::ranges::iota(result.blocks, 0U);
  if (is_exhaustive()) return;
  const std::size_t stride = round_up_to_lanes(block_count);
  std::vector<float>& distances = result.weights;
  distances.assign(stride, 0);
  for (std::size_t axis = 0; axis < axis_count_; ++axis) {
    const bool is_imputed = queries.imputed_flags[query][axis] != 0;
    const AxisCosts cost = is_imputed ? AxisCosts{costs[axis].imputed_slope} : costs[axis];
    if (cost.slope + cost.mismatch < kMinAxisCost) continue;
    const float x = queries.coordinates[query][axis];
    for (std::size_t block = 0; block < stride; block += kLaneCount) {
      const float* const bounds = &block_bounds_[(axis * kBoundCount * stride) + block];
      const Lanes gap = compute_max(compute_max(load_lanes(bounds + (kLowest * stride)) - x,
                                                x - load_lanes(bounds + (kHighest * stride))),
                                    Lanes{});
      const Lanes offset = compute_abs(load_lanes(bounds + (kMeanCoordinate * stride)) - x);
      const Lanes imputed = load_lanes(bounds + (kImputedFraction * stride));
      store_lanes(load_lanes(&distances[block]) + (cost.slope / 2 * (gap + offset)) +
                      mask_lanes(gap > 0, cost.mismatch * (1 - imputed)) +
                      (cost.missing_donor * imputed),
                  &distances[block]);
    }
  }
  std::fill(distances.begin() + static_cast<std::ptrdiff_t>(block_count), distances.end(),
            kExcludedDistance);
  Lanes minima = load_lanes(distances.data());
  for (std::size_t block = kLaneCount; block < stride; block += kLaneCount)
    minima = compute_min(load_lanes(&distances[block]), minima);
  // Bisects for the distance within which the scanned blocks lie.
  float low = reduce_min(minima);
  float high = low + kMaxBlockDistanceGap;
  for (int step = 0; step < kBisectionStepCount && low < high; ++step) {
    const float middle = (low + high) / 2;
    LaneMask negated_counts{};
    for (std::size_t block = 0; block < stride; block += kLaneCount)
      negated_counts += load_lanes(&distances[block]) < middle;
    const float count = -sum_lanes(__builtin_convertvector(negated_counts, Lanes));
    if (count == kScannedBlockCount) high = middle;
    (count > kScannedBlockCount ? high : low) = middle;
  }
  std::size_t count = 0;
  for (const auto& [first, last] : {std::pair(-kExcludedDistance, low), std::pair(low, high)}) {
    for (std::uint32_t vector = 0; vector < stride && count < kScannedBlockCount;
         vector += kLaneCount) {
      const Lanes lanes = load_lanes(&distances[vector]);
      const LaneMask is_selected = (lanes >= first) & (lanes < last);
      if (!has_true_lane(is_selected)) continue;
      for (std::uint32_t lane = 0; lane < kLaneCount && count < kScannedBlockCount; ++lane) {
        result.blocks[count] = vector + lane;
        count += static_cast<std::size_t>(is_selected[lane] != 0 && vector + lane < block_count);
      }
    }
  }
  result.blocks.resize(count);
}

CELLFILL_VECTORIZED void KernelIndex::compute_weights(const KernelPoints& queries,
                                                      std::size_t query,
                                                      std::span<const AxisCosts> costs,
                                                      const DonorExclusion& exclusion,
                                                      KernelWeights& result) const {
  select_blocks(queries, query, costs, result);
  result.weights.resize(result.blocks.size() * kSlotCount);
  const float* const coordinates = queries.coordinates[query].data();
  const float* const imputed_flags = queries.imputed_flags[query].data();
  Lanes min_distances = broadcast_value(kExcludedDistance);
  float* output = result.weights.data();
  for (const std::uint32_t block : result.blocks) {
    Lanes sums[kVectorCount];  // NOLINT: std::array would drop the vector attribute.
    const float* plane = get_plane(block, kPadding);
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectorCount; ++v) sums[v] = load_lanes(plane + (v * kLaneCount));
    plane += kFirstAxis * kSlotCount;
    for (std::size_t axis = 0; axis < axis_count_; ++axis, plane += 2 * kSlotCount) {
      const Lanes x = broadcast_value(coordinates[axis]);
      const AxisCosts& cost = costs[axis];
      if (imputed_flags[axis] != 0) {
        if (cost.imputed_slope < kMinAxisCost) continue;
#pragma GCC unroll 8
        for (std::size_t v = 0; v < kVectorCount; ++v)
          sums[v] += cost.imputed_slope * compute_abs(load_lanes(plane + (v * kLaneCount)) - x);
        continue;
      }
      if (cost.slope + cost.mismatch < kMinAxisCost) continue;
      const Lanes slope = broadcast_value(cost.slope);
      const Lanes mismatch = broadcast_value(cost.mismatch);
      const Lanes missing_excess = broadcast_value(cost.missing_donor - cost.mismatch);
#pragma GCC unroll 8
      for (std::size_t v = 0; v < kVectorCount; ++v) {
        const Lanes y = load_lanes(plane + (v * kLaneCount));
        sums[v] += (slope * compute_abs(y - x)) + mask_lanes(y != x, mismatch) +
                   (missing_excess * load_lanes(plane + kSlotCount + (v * kLaneCount)));
      }
    }
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectorCount; ++v, output += kLaneCount) {
      if (exclusion.group >= 0) {
        const float* const ids =
            &exclusion_planes_[(block * kExclusionPlaneCount * kSlotCount) + (v * kLaneCount)];
        const Lanes rows = load_lanes(ids);
        sums[v] += mask_lanes(((rows >= exclusion.first_row) & (rows <= exclusion.last_row)) |
                                  (load_lanes(ids + kSlotCount) == exclusion.group) |
                                  (load_lanes(ids + (2 * kSlotCount)) == exclusion.fold),
                              broadcast_value(kExcludedDistance));
      }
      min_distances = compute_min(sums[v], min_distances);
      store_lanes(sums[v], output);
    }
  }
  const float min_distance = reduce_min(min_distances);
  result.min_distance = min_distance;
  result.total = 0;
  if (min_distance == kExcludedDistance) return;
  Lanes total{};
  Lanes sum{};
  Lanes squares{};
  Lanes residuals{};
  output = result.weights.data();
  for (const std::uint32_t block : result.blocks) {
    const float* plane = get_plane(block, kValues);
    for (std::size_t v = 0; v < kVectorCount; ++v, output += kLaneCount, plane += kLaneCount) {
      const Lanes weights = approximate_exp(min_distance - load_lanes(output));
      store_lanes(weights, output);
      const Lanes weighted_values = weights * load_lanes(plane);
      total += weights;
      sum += weighted_values;
      squares += weighted_values * load_lanes(plane);
      residuals += weights * load_lanes(plane + kSlotCount);
    }
  }
  result.total = sum_lanes(total);
  result.mean = sum_lanes(sum) / result.total;
  result.variance =
      std::max(0.0F, (sum_lanes(squares) / result.total) - (result.mean * result.mean));
  result.mean_residual = sum_lanes(residuals) / result.total;
}

CELLFILL_VECTORIZED void KernelIndex::find_nearest(const KernelWeights& weights, std::size_t count,
                                                   std::vector<SparseEntry>& neighbors) const {
  // The nearest has the weight 1, and a far lighter donor is no evidence.
  float min_weight = count == 1 ? 0.999F : 0.05F;
  for (std::size_t first = 0; first < weights.weights.size(); first += kLaneCount) {
    if (!has_true_lane(load_lanes(&weights.weights[first]) > min_weight)) continue;
    for (std::size_t i = first; i < first + kLaneCount; ++i) {
      const float weight = weights.weights[i];
      const std::size_t slot = (weights.blocks[i / kSlotCount] * kSlotCount) + (i % kSlotCount);
      if (!(weight > min_weight) || slot >= donor_indices_.size()) continue;
      if (neighbors.size() < count) neighbors.emplace_back();
      std::size_t rank = neighbors.size() - 1;
      for (; rank > 0 && neighbors[rank - 1].value < weight; --rank)
        neighbors[rank] = neighbors[rank - 1];
      neighbors[rank] = {donor_indices_[slot], weight};
      if (neighbors.size() == count) min_weight = neighbors.back().value;
    }
  }
}

CELLFILL_VECTORIZED void KernelIndex::sum_label_weights(const KernelWeights& weights,
                                                        std::size_t label_count, float min_share,
                                                        std::vector<SparseEntry>& shares) const {
  const auto add_share = [&](std::size_t label, float weight) {
    if (weight >= min_share * weights.total)
      shares.push_back({static_cast<std::uint32_t>(label), weight / weights.total});
  };
  constexpr std::size_t max_vectorized_label_count = 8;
  if (label_count <= max_vectorized_label_count) {
    float remainder = weights.total;
    for (std::int32_t label = 0; std::cmp_less(label + 1, label_count); ++label) {
      Lanes sum{};
      const float* weight = weights.weights.data();
      for (const std::uint32_t block : weights.blocks) {
        Lanes block_sum{};
        for (std::size_t v = 0; v < kVectorCount; ++v, weight += kLaneCount) {
          block_sum +=
              mask_lanes(load_integers(&labels_[(block * kSlotCount) + (v * kLaneCount)]) == label,
                         load_lanes(weight));
        }
        sum += block_sum;
      }
      add_share(label, sum_lanes(sum));
      remainder -= sum_lanes(sum);
    }
    add_share(label_count - 1, remainder);
    return;
  }
  thread_local std::vector<float> thread_sums;  // All zero between calls.
  thread_local std::vector<std::uint32_t> thread_slots;
  thread_sums.resize(std::max(thread_sums.size(), label_count));
  thread_slots.resize(weights.weights.size());
  float* const sums = thread_sums.data();
  std::uint32_t* const slots = thread_slots.data();
  std::size_t count = 0;
  for (std::uint32_t first = 0; first < weights.weights.size(); first += kLaneCount) {
    if (!has_true_lane(load_lanes(&weights.weights[first]) > kMinLabelWeight)) continue;
    for (std::uint32_t i = first; i < first + kLaneCount; ++i) {
      slots[count] = i;
      count += static_cast<std::size_t>(weights.weights[i] > kMinLabelWeight);
    }
  }
  for (std::uint32_t& i : std::span(slots, count)) {
    const float weight = weights.weights[i];
    i = labels_[(weights.blocks[i / kSlotCount] * kSlotCount) + (i % kSlotCount)];
    sums[i] += weight;
  }
  for (std::size_t i = 0; i < std::min(count, label_count); ++i) {
    const std::size_t label = count < label_count ? slots[i] : i;
    add_share(label, std::exchange(sums[label], 0));
  }
}

CELLFILL_VECTORIZED float KernelIndex::compute_gradient(const KernelPoints& queries,
                                                        std::size_t query, std::int32_t label,
                                                        KernelWeights& weights,
                                                        std::span<AxisCosts> gradient) const {
  const auto get_values = [&](std::size_t block, std::size_t v) __attribute__((always_inline)) {
    return label < 0
               ? load_lanes(get_plane(block, kValues) + (v * kLaneCount))
               : mask_lanes(
                     load_integers(&labels_[(block * kSlotCount) + (v * kLaneCount)]) == label,
                     broadcast_value(1));
  };
  Lanes sum{};
  float* weight = weights.weights.data();
  for (const std::uint32_t block : weights.blocks) {
    for (std::size_t v = 0; v < kVectorCount; ++v, weight += kLaneCount)
      sum += load_lanes(weight) * get_values(block, v);
  }
  const float prediction = sum_lanes(sum) / weights.total;
  // The weights become the derivatives with respect to the donors' distances.
  weight = weights.weights.data();
  const float scale = 1 / weights.total;
  for (const std::uint32_t block : weights.blocks) {
    for (std::size_t v = 0; v < kVectorCount; ++v, weight += kLaneCount)
      store_lanes(load_lanes(weight) * scale * (prediction - get_values(block, v)), weight);
  }
  for (std::size_t axis = 0; axis < axis_count_; ++axis) {
    const Lanes x = broadcast_value(queries.coordinates[query][axis]);
    Lanes slope{};
    Lanes mismatch{};
    Lanes missing{};
    weight = weights.weights.data();
    for (const std::uint32_t block : weights.blocks) {
      const float* plane = get_plane(block, kFirstAxis + (2 * axis));
      for (std::size_t v = 0; v < kVectorCount; ++v, weight += kLaneCount, plane += kLaneCount) {
        const Lanes derivative = load_lanes(weight);
        const Lanes y = load_lanes(plane);
        slope += derivative * compute_abs(y - x);
        mismatch += mask_lanes(y != x, derivative);
        missing += derivative * load_lanes(plane + kSlotCount);
      }
    }
    gradient[axis] =
        queries.imputed_flags[query][axis] != 0
            ? AxisCosts{.imputed_slope = sum_lanes(slope)}
            : AxisCosts{sum_lanes(slope), sum_lanes(mismatch - missing), sum_lanes(missing)};
  }
  return prediction;
}

void KernelIndex::validate(std::size_t axis_count, std::size_t donor_count,
                           std::size_t label_count) const {
  const std::size_t slot_count = get_block_count() * kSlotCount;
  check_model(axis_count_ == axis_count && donor_indices_.size() == donor_count &&
              labels_.size() == slot_count &&
              planes_.size() == slot_count * (kFirstAxis + (2 * axis_count)));
  check_model(is_exhaustive() || block_bounds_.size() == axis_count * kBoundCount *
                                                             round_up_to_lanes(get_block_count()));
  for (const std::uint32_t index : donor_indices_) check_model(index < donor_count);
  for (const std::int32_t label : labels_)
    check_model(label == 0 || (label > 0 && std::cmp_less(label, label_count)));
}

}  // namespace cellfill
