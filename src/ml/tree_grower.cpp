#include "ml/tree_grower.h"

#include <array>
#include <cmath>

#include "ml/lanes.h"

namespace cellfill {

TreeGrower::TreeGrower(const Matrix& features, std::vector<std::uint32_t> training_rows,
                       const Limits& limits, std::uint64_t seed)
    : features_(features),
      limits_(limits),
      random_(seed),
      max_thresholds_(features.get_column_count(), -INFINITY),
      training_rows_(std::move(training_rows)),
      right_rows_(training_rows_.size()) {
  for (const std::uint32_t row : training_rows_) {
    for (std::size_t f = 0; f < max_thresholds_.size(); ++f)
      max_thresholds_[f] = std::max(max_thresholds_[f], features[row][f]);
  }
  for (float& threshold : max_thresholds_) threshold = std::nextafter(threshold, -INFINITY);
}

template <std::size_t kVectors, bool kHasUnitHessian>
[[gnu::always_inline]] inline void TreeGrower::score_features(Leaf& leaf, std::size_t first_feature,
                                                              const float* gradients,
                                                              const float* hessians) {
  struct LeftSums {
    Lanes thresholds;
    Lanes gradient{};
    Lanes hessian{};
    LaneMask negated_count{};
  };
  const std::size_t width = features_.get_column_count();
  const float* const values = features_.data() + first_feature;
  std::array<LeftSums, kVectors> vectors;
  for (std::size_t v = 0; v < kVectors; ++v) {
    // A random row's values follow the node's own distribution.
    const std::size_t row = leaf.rows[random_.next_index(leaf.rows.size())];
    vectors[v].thresholds =
        compute_min(load_lanes(values + (row * width) + (v * kLaneCount)),
                    load_lanes(&max_thresholds_[first_feature + (v * kLaneCount)]));
  }
  for (const std::size_t row : leaf.rows) {
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      LeftSums& left = vectors[v];
      const LaneMask is_left =
          load_lanes(values + (row * width) + (v * kLaneCount)) <= left.thresholds;
      left.gradient += mask_lanes(is_left, broadcast_value(gradients[row]));
      if constexpr (!kHasUnitHessian)
        left.hessian += mask_lanes(is_left, broadcast_value(hessians[row]));
      left.negated_count += is_left;
    }
  }
  const auto min_count = static_cast<float>(limits_.min_leaf_row_count);
  const float lambda = limits_.lambda_l2;
  const float parent_score = leaf.sums.gradient * leaf.sums.gradient / (leaf.sums.hessian + lambda);
#pragma GCC unroll 4
  for (std::size_t v = 0; v < kVectors; ++v) {
    const LeftSums left = vectors[v];
    const Lanes count = -__builtin_convertvector(left.negated_count, Lanes);
    const Lanes hessian = kHasUnitHessian ? count : left.hessian;
    const Lanes right_gradient = leaf.sums.gradient - left.gradient;
    const Lanes gains = mask_lanes(
        (count >= min_count) & (static_cast<float>(leaf.rows.size()) - count >= min_count),
        (left.gradient * left.gradient / (hessian + lambda)) +
            (right_gradient * right_gradient / (leaf.sums.hessian - hessian + lambda)) -
            parent_score);
    for (std::size_t lane = 0; lane < kLaneCount; ++lane) {
      if (!(gains[lane] > leaf.gain)) continue;
      leaf.gain = gains[lane];
      leaf.feature = static_cast<std::int32_t>(first_feature + (v * kLaneCount) + lane);
      leaf.threshold = left.thresholds[lane];
      leaf.left_sums = {left.gradient[lane], hessian[lane]};
    }
  }
}

CELLFILL_VECTORIZED void TreeGrower::find_split(Leaf& leaf, const float* gradients,
                                                const float* hessians) {
  if (leaf.rows.size() < 2 * limits_.min_leaf_row_count) return;
  // Three vectors' sums fit in the registers.
  for (std::size_t first = 0; first < features_.get_column_count(); first += 3 * kLaneCount) {
    const std::size_t vector_count = (features_.get_column_count() - first) / kLaneCount;
    const auto score = [&]<std::size_t kVectors>() __attribute__((always_inline)) {
      hessians == nullptr ? score_features<kVectors, true>(leaf, first, gradients, hessians)
                          : score_features<kVectors, false>(leaf, first, gradients, hessians);
    };
    if (vector_count == 1) score.operator()<1>();
    if (vector_count == 2) score.operator()<2>();
    if (vector_count >= 3) score.operator()<3>();
  }
}

std::size_t TreeGrower::partition_rows(const Leaf& leaf) {
  const float* const values = features_.data() + leaf.feature;
  const std::size_t width = features_.get_column_count();
  const float threshold = leaf.threshold;
  std::uint32_t* left = leaf.rows.data();
  std::uint32_t* right = right_rows_.data();
  for (const std::uint32_t row : leaf.rows) {
    const auto is_left = static_cast<std::size_t>(values[row * width] <= threshold);
    *left = *right = row;
    left += is_left;
    right += 1 - is_left;
  }
  std::copy(right_rows_.data(), right, left);
  return left - leaf.rows.data();
}

std::span<const TreeEnsemble::Node> TreeGrower::grow_tree(const float* gradients,
                                                          const float* hessians, float* scores) {
  rows_ = training_rows_;
  Sums total;
  for (const std::uint32_t row : rows_) {
    total.gradient += gradients[row];
    total.hessian += hessians == nullptr ? 1 : hessians[row];
  }
  nodes_.assign(1, {});
  leaves_.assign(1, {0, rows_, total});
  find_split(leaves_[0], gradients, hessians);
  while (leaves_.size() < limits_.max_leaf_count) {
    Leaf& best = *std::ranges::max_element(leaves_, {}, &Leaf::gain);
    if (best.gain == 0) break;
    const std::size_t left_count = partition_rows(best);
    const auto child = static_cast<std::uint32_t>(nodes_.size());
    nodes_[best.node] = {best.threshold, best.feature, child, false};
    nodes_.resize(child + 2);
    Leaf right{
        child + 1,
        best.rows.subspan(left_count),
        {best.sums.gradient - best.left_sums.gradient, best.sums.hessian - best.left_sums.hessian}};
    best = {child, best.rows.first(left_count), best.left_sums};
    if (leaves_.size() + 1 < limits_.max_leaf_count) {
      find_split(best, gradients, hessians);
      find_split(right, gradients, hessians);
    }
    leaves_.push_back(right);
  }
  for (const Leaf& leaf : leaves_) {
    const float output =
        -limits_.learning_rate * leaf.sums.gradient / (leaf.sums.hessian + limits_.lambda_l2);
    nodes_[leaf.node] = {output, -1, 0, false};
    for (const std::uint32_t row : leaf.rows) scores[row] += output;
  }
  return nodes_;
}

}  // namespace cellfill
