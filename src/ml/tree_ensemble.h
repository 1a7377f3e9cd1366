#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ml/matrix.h"
#include "serialization/stored.h"

namespace cellfill {

// A sum of decision trees in one flat array. Threads may share it for prediction.
class TreeEnsemble {
 public:
  struct Node {
    float threshold;           // The maximum value for the left child. A leaf stores its output.
    std::int32_t feature;      // -1 in a leaf.
    std::uint32_t left_child;  // The right child is the next node.
    bool is_default_left;      // Whether NaN selects the left child.

    CELLFILL_STORED(threshold, feature, left_child, is_default_left)
  };

  TreeEnsemble() = default;
  explicit TreeEnsemble(std::size_t output_count) : output_count_(output_count) {}

  // Appends a tree whose root is the first of `nodes`, and whose links are indexes into them.
  void add_tree(std::span<const Node> nodes);
  // Appends the trees of `other`, with their leaf values multiplied by `scale`.
  void add_trees(const TreeEnsemble& other, double scale);

  // Adds the trees' outputs to `scores`, which has one entry for each row and output, by row.
  void accumulate_scores(const Matrix& features, std::span<double> scores) const;
  // Returns the score of an ensemble with one output.
  [[nodiscard]] double predict(std::span<const float> features) const;

  [[nodiscard]] bool empty() const { return roots_.empty(); }

  // An empty ensemble is valid for any `feature_count` and `output_count`.
  void validate(std::size_t feature_count, std::size_t output_count) const;
  CELLFILL_STORED(output_count_, nodes_, roots_)

 private:
  std::size_t output_count_ = 1;
  std::vector<Node> nodes_;           // Children follow their parent.
  std::vector<std::uint32_t> roots_;  // Tree i contributes to output i % output_count_.
};

}  // namespace cellfill
