#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "ml/matrix.h"
#include "serialization/stored.h"

namespace cellfill {

// What one axis adds to the distance between a query and a donor.
struct AxisCosts {
  float slope = 0;          // For each unit between the coordinates.
  float mismatch = 0;       // If the coordinates differ at all. A category has only this cost.
  float missing_donor = 0;  // In place of `mismatch`, if the donor's coordinate is imputed.
  float imputed_slope = 0;  // In place of all three, if the query's coordinate is imputed.

  CELLFILL_STORED(slope, mismatch, missing_donor, imputed_slope)
};

// Points with a finite coordinate on every axis.
struct KernelPoints {
  Matrix coordinates;
  Matrix imputed_flags;  // 1 where the coordinate stands in for a missing value, else 0.
};

struct KernelDonor {
  float value;     // The target, standardized.
  float residual;  // A second value that is averaged with the same weights.
  std::int32_t label;
  // These three serve only DonorExclusion.
  std::uint32_t row = 0;
  std::uint32_t group = 0;
  std::int32_t fold = -1;
};

// The donors that a validation query must not see. The default excludes none.
struct DonorExclusion {
  float first_row = 1;
  float last_row = 0;
  float group = -1;
  float fold = -2;
};

// The weights of the donors for one query. One object serves many queries without allocating.
struct KernelWeights {
  std::vector<std::uint32_t> blocks;  // Those of the index that were scanned.
  std::vector<float> weights;         // For each of their slots. The nearest donor has 1.
  float min_distance = 0;
  float total = 0;  // Of `weights`. 0 if no donor is visible.
  float mean = 0;   // These three are weighted.
  float variance = 0;
  float mean_residual = 0;
};

// Nadaraya-Watson regression with the kernel exp(-distance), where the distance is a sum of
// AxisCosts. Donors are stored in blocks of similar ones, and a query scans a bounded number of the
// nearest blocks. Threads may share it.
class KernelIndex {
 public:
  KernelIndex() = default;
  // `costs` only guide the partition into blocks.
  KernelIndex(const KernelPoints& points, std::span<const KernelDonor> donors,
              std::span<const AxisCosts> costs);

  void compute_weights(const KernelPoints& queries, std::size_t query,
                       std::span<const AxisCosts> costs, const DonorExclusion& exclusion,
                       KernelWeights& result) const;
  // Appends the `count` donors of the greatest normalized weight, in descending order.
  void find_nearest(const KernelWeights& weights, std::size_t count,
                    std::vector<SparseEntry>& neighbors) const;
  // Appends the labels whose share of the weight is at least `min_share`.
  void sum_label_weights(const KernelWeights& weights, std::size_t label_count, float min_share,
                         std::vector<SparseEntry>& shares) const;
  // Returns the prediction for a query: the mean value, or with a `label` that label's share. Sets
  // `gradient` to the derivative of the prediction with respect to each cost.
  float compute_gradient(const KernelPoints& queries, std::size_t query, std::int32_t label,
                         KernelWeights& weights, std::span<AxisCosts> gradient) const;
  // Frees what only DonorExclusion needs.
  void discard_validation_data() { exclusion_planes_ = {}; }
  [[nodiscard]] bool is_exhaustive() const;

  void validate(std::size_t axis_count, std::size_t donor_count, std::size_t label_count) const;

  CELLFILL_STORED(axis_count_, donor_indices_, labels_, planes_, block_bounds_)

 private:
  void summarize_blocks();
  void select_blocks(const KernelPoints& queries, std::size_t query,
                     std::span<const AxisCosts> costs, KernelWeights& result) const;
  [[nodiscard]] std::size_t get_block_count() const;
  [[nodiscard]] const float* get_plane(std::size_t block, std::size_t plane) const;

  std::size_t axis_count_ = 0;
  std::vector<std::uint32_t> donor_indices_;  // By slot: the index among the constructor's donors.
  std::vector<std::int32_t> labels_;          // By slot, padded to whole blocks.
  // For each block and plane, a float for each slot. The planes are the padding's distance, the
  // values, the residuals, and for each axis the coordinates and the imputed flags.
  std::vector<float> planes_;
  // For each axis: by block, the lowest, highest and mean coordinate and the imputed fraction.
  std::vector<float> block_bounds_;
  std::vector<float> exclusion_planes_;  // For each block: the rows, the groups and the folds.
};

}  // namespace cellfill
