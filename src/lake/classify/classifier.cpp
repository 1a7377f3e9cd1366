#include "lake/classify/classifier.h"

#include "base/numeric.h"
#include "lake/classify/table_features.h"

namespace cellfill {
namespace {

// Trees are stored consecutively in preorder, so a split's left child is the next node.
struct Node {
  std::int16_t feature;  // -1 in a leaf.
  std::uint16_t next;    // The offset of the right child, or a leaf's class.
  float threshold;
};

#include "lake/classify/forest.inc"  // Defines kNodes and kRoots.

}  // namespace

ClassProbabilities classify_table(const HtmlGrid& grid) {
  ClassProbabilities probabilities{};
  if (grid.get_column_count() == 0) return {1};
  const std::vector<float> features = compute_table_features(grid);
  for (const std::uint32_t root : kRoots) {
    const Node* node = &kNodes[root];
    while (node->feature >= 0) node += features[node->feature] <= node->threshold ? 1 : node->next;
    probabilities[node->next] += divide_or_zero(1, std::size(kRoots));
  }
  return probabilities;
}

}  // namespace cellfill
