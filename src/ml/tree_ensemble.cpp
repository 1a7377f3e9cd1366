#include "ml/tree_ensemble.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

namespace cellfill {
namespace {

std::uint32_t select_child(const TreeEnsemble::Node& node, float value) {
  const bool is_nan_right = !node.is_default_left & std::isnan(value);  // NOLINT: without a branch.
  return node.left_child + static_cast<std::uint32_t>((value > node.threshold) | is_nan_right);
}

}  // namespace

void TreeEnsemble::add_tree(std::span<const Node> nodes) {
  roots_.push_back(static_cast<std::uint32_t>(nodes_.size()));
  for (const Node& node : nodes) nodes_.emplace_back(node).left_child += roots_.back();
}

void TreeEnsemble::add_trees(const TreeEnsemble& other, double scale) {
  const auto offset = static_cast<std::uint32_t>(nodes_.size());
  for (const std::uint32_t root : other.roots_) roots_.push_back(root + offset);
  for (Node node : other.nodes_) {
    if (node.feature < 0) node.threshold *= static_cast<float>(scale);
    node.left_child += offset;
    nodes_.push_back(node);
  }
}

void TreeEnsemble::accumulate_scores(const Matrix& features, std::span<double> scores) const {
  constexpr std::size_t chunk_row_count = 256;
  const std::size_t width = features.get_column_count();
  // The rows that have not reached a leaf, and their nodes. Each pass moves them down one level, so
  // their loads overlap and no branch depends on a value.
  std::array<std::uint32_t, chunk_row_count> rows{};
  std::array<std::uint32_t, chunk_row_count> row_nodes{};
  for (std::size_t first = 0; first < features.get_row_count(); first += chunk_row_count) {
    const std::size_t row_count = std::min(chunk_row_count, features.get_row_count() - first);
    const float* const values = features[first].data();
    for (std::size_t tree = 0; tree < roots_.size(); ++tree) {
      std::iota(rows.begin(), rows.begin() + row_count, 0);
      std::fill_n(row_nodes.begin(), row_count, roots_[tree]);
      for (std::size_t count = nodes_[roots_[tree]].feature < 0 ? 0 : row_count; count > 0;) {
        for (const std::uint32_t row : std::span(rows).first(std::exchange(count, 0))) {
          const Node& node = nodes_[row_nodes[row]];
          row_nodes[row] = select_child(node, values[(row * width) + node.feature]);
          rows[count] = row;
          count += static_cast<std::size_t>(nodes_[row_nodes[row]].feature >= 0);
        }
      }
      double* const output = &scores[(first * output_count_) + (tree % output_count_)];
      for (std::size_t row = 0; row < row_count; ++row)
        output[row * output_count_] += nodes_[row_nodes[row]].threshold;
    }
  }
}

void TreeEnsemble::validate(std::size_t feature_count, std::size_t output_count) const {
  if (empty()) return;
  check_model(output_count > 0 && output_count_ == output_count);
  for (const std::uint32_t root : roots_) check_model(root < nodes_.size());
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const Node& node = nodes_[index];
    if (node.feature < 0) continue;
    // Forward links guarantee that every traversal ends.
    check_model(std::cmp_less(node.feature, feature_count) && node.left_child > index &&
                node.left_child < nodes_.size() - 1);
  }
}

double TreeEnsemble::predict(std::span<const float> features) const {
  double sum = 0;
  for (std::uint32_t index : roots_) {
    while (nodes_[index].feature >= 0)
      index = select_child(nodes_[index], features[nodes_[index].feature]);
    sum += nodes_[index].threshold;
  }
  return sum;
}

}  // namespace cellfill
