#pragma once

#include "features/training_set.h"
#include "ml/kernel_regression.h"
#include "sources/models/neighbor_output.h"

namespace cellfill {

// Kernel regression on the training rows, under a distance that is learned for the target. A query
// is compared on the cells that it has, so it needs no imputation to find its donors.
class KernelModel {
 public:
  // `imputed_features` is the feature matrix, standardized and with an imputed value for each NaN.
  // Returns the output of the first `output_row_count` training rows, each from the donors that are
  // not masked with it, under a distance that was learned without its fold.
  NeighborOutput fit_training_set(const TrainingSet& training_set, const Matrix& imputed_features,
                                  std::span<const Donor> donors, std::size_t output_row_count);
  [[nodiscard]] NeighborOutput predict_rows(const PredictionRequest& request,
                                            const Matrix& features,
                                            const Matrix& imputed_features) const;

  void validate(const ModelShape& shape, std::size_t feature_count, std::size_t donor_count) const;

  CELLFILL_STORED(axes_, costs_, index_, label_count_, target_mean_, target_scale_)

 private:
  struct Axis {
    std::uint32_t source = 0;  // A feature index, or for a category its column.
    bool is_category = false;
    // Of a feature: ascending values, and the coordinates between which those are interpolated.
    std::vector<float> knots;
    std::vector<float> knot_coordinates;

    [[nodiscard]] float compute_coordinate(float value) const;

    CELLFILL_STORED(source, is_category, knots, knot_coordinates)
  };

  // Also sets the initial costs.
  void select_axes(const TrainingSet& training_set, const Matrix& imputed_features);
  void add_feature_axis(const TrainingSet& training_set, const Matrix& imputed_features,
                        std::size_t feature_index);
  [[nodiscard]] KernelPoints project_rows(const Table& table, std::span<const RowIndex> rows,
                                          const Matrix& features,
                                          const Matrix& imputed_features) const;
  void append_output(const KernelWeights& weights, std::size_t neighbor_count,
                     NeighborOutput& output) const;

  std::vector<Axis> axes_;
  std::vector<AxisCosts> costs_;  // By axis.
  KernelIndex index_;
  std::size_t label_count_ = 0;  // 0 for a numeric target.
  double target_mean_ = 0;
  double target_scale_ = 1;
};

}  // namespace cellfill
