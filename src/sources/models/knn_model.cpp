#include "sources/models/knn_model.h"

#include <array>
#include <cmath>

#include "base/numeric.h"

namespace cellfill {
namespace {

// These two, and the kernel cube(compute_similarity(distance)), are part of the stored feature
// definition.
constexpr std::size_t kMaxAxisCount = 20;
constexpr std::size_t kNeighborCount = 14;

float compute_similarity(float distance) { return 1 / (1 + distance); }
float cube(float x) { return x * x * x; }

// Replaces the distances of `neighbors` by weights that sum to 1, and appends their statistics.
void append_statistics(std::span<SparseEntry> neighbors, std::span<const Donor> donors,
                       NeighborOutput& output) {
  const float max_similarity = neighbors.empty() ? 0 : compute_similarity(neighbors[0].value);
  float total = 0;
  for (SparseEntry& neighbor : neighbors)
    total += neighbor.value = cube(compute_similarity(neighbor.value) / max_similarity);
  double& mean = output.means.emplace_back();
  double& mean_residual = output.mean_residuals.emplace_back();
  std::vector<SparseEntry> shares;
  for (auto& [index, weight] : neighbors) {
    weight /= total;
    mean += weight * donors[index].value;
    mean_residual += weight * donors[index].residual;
    const auto label = static_cast<std::uint32_t>(donors[index].label);
    const auto share = std::ranges::find(shares, label, &SparseEntry::index);
    (share == shares.end() ? shares.emplace_back(label, 0) : *share).value += weight;
  }
  double& variance = output.variances.emplace_back();
  for (const auto [index, weight] : neighbors)
    variance +=
        (weight + divide_or_zero(1, neighbors.size())) / 2 * square(donors[index].value - mean);
  output.neighbors.add_list(neighbors);
  output.similarities.push_back(max_similarity);
  output.label_shares.add_list(shares);
}

}  // namespace

NeighborOutput KnnModel::predict_rows(const Matrix& features, const Matrix& imputed_features,
                                      std::span<const Donor> donors) const {
  NeighborOutput output;
  std::vector<float> query(weights_.size());
  std::vector<float> weights(weights_.size());
  std::vector<SparseEntry> neighbors;
  for (std::size_t r = 0; r < features.get_row_count(); ++r) {
    for (std::size_t axis = 0; axis < weights_.size(); ++axis) {
      query[axis] = imputed_features[r][axis_features_[axis]];
      weights[axis] = std::isnan(features[r][axis_features_[axis]]) ? 0 : weights_[axis];
    }
    index_.find_nearest(query, weights, kNeighborCount, neighbors);
    append_statistics(neighbors, donors, output);
  }
  return output;
}

void KnnModel::validate(std::size_t feature_count, std::size_t donor_count) const {
  const std::size_t axis_count = axis_features_.size();
  check_model(axis_count <= kMaxAxisCount && weights_.size() == axis_count);
  for (const std::size_t feature_index : axis_features_) check_model(feature_index < feature_count);
  index_.validate(axis_count, donor_count);
}

}  // namespace cellfill
