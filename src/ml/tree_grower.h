#pragma once

#include <vector>

#include "base/random.h"
#include "ml/matrix.h"
#include "ml/tree_ensemble.h"

namespace cellfill {

// Grows extremely randomized trees (Geurts, Ernst and Wehenkel, 2006), best leaf first. A node
// draws one threshold for each feature, so one pass over its rows scores all features, each in a
// vector lane. It needs no binning, which dominates a histogram library's time on small tables.
class TreeGrower {
 public:
  struct Limits {
    std::size_t max_leaf_count;
    std::size_t min_leaf_row_count;
    float learning_rate;
    float lambda_l2;
  };

  // `features` has a multiple of kLaneCount columns, and outlives the grower.
  TreeGrower(const Matrix& features, std::vector<std::uint32_t> training_rows, const Limits& limits,
             std::uint64_t seed);

  // Fits one tree by a Newton step, and adds its output to the training rows' `scores`. All three
  // are by row, and null `hessians` are all 1. The result is valid until the next call.
  std::span<const TreeEnsemble::Node> grow_tree(const float* gradients, const float* hessians,
                                                float* scores);

 private:
  struct Sums {
    float gradient = 0;
    float hessian = 0;
  };
  struct Leaf {
    std::uint32_t node;
    std::span<std::uint32_t> rows;
    Sums sums;
    // Its best split, if `gain` is positive.
    float gain = 0;
    std::int32_t feature = 0;
    float threshold = 0;
    Sums left_sums{};
  };

  void find_split(Leaf& leaf, const float* gradients, const float* hessians);
  // Scores the features from `first_feature` on, in one pass over the rows.
  template <std::size_t kVectors, bool kHasUnitHessian>
  void score_features(Leaf& leaf, std::size_t first_feature, const float* gradients,
                      const float* hessians);
  // Moves the rows of the left child to the front, and returns their count.
  std::size_t partition_rows(const Leaf& leaf);

  const Matrix& features_;
  Limits limits_;
  Random random_;
  std::vector<float> max_thresholds_;  // By feature: just below its maximum.
  std::vector<std::uint32_t> training_rows_;
  std::vector<std::uint32_t> rows_;  // The training rows, grouped by leaf.
  std::vector<std::uint32_t> right_rows_;
  std::vector<Leaf> leaves_;
  std::vector<TreeEnsemble::Node> nodes_;
};

}  // namespace cellfill
