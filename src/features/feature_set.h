#pragma once

#include <memory>
#include <span>
#include <vector>

#include "features/feature_catalog.h"
#include "ml/matrix.h"
#include "predictor/learner.h"
#include "serialization/stored.h"

namespace cellfill {

// A mean over a row's neighbors or category excludes that row. With fewer training rows than this,
// a model that can also identify the averaged rows recovers the row's target from such a mean, and
// its validation error is too low. Part of the stored feature definition.
inline constexpr std::size_t kMinRowsForMeanFeatures = 2000;

// The columns of the feature matrix for one target column. The first get_target_count() of them
// encode the target itself: its number, or an indicator for each of its frequent values.
class FeatureSet {
 public:
  // Where a feature's value comes from. The enumerators' values are stored in model files.
  enum class Origin : std::uint8_t {
    same_row = 0,
    interpolation = 1,       // Between the nearest observed cells before and after the row.
    window_mean = 2,         // A distance-weighted mean over neighboring rows.
    target_mean = 3,         // The target's mean among the rows of the same category.
    stacked_prediction = 4,  // An earlier stage's estimate of the target.
  };
  struct Input {
    Feature feature;
    Origin origin = Origin::same_row;
    double relevance = 0;  // The fraction of the target's variance that it explains alone.
    CELLFILL_STORED(feature, origin, relevance)
  };

  FeatureSet() = default;
  // Selects the most predictive features. The set is empty if the target has no encoding.
  FeatureSet(const TrainingData& data, const PriorStageResults& prior,
             const FeatureCatalog& catalog);

  [[nodiscard]] std::size_t size() const { return inputs_.size(); }
  [[nodiscard]] std::size_t get_target_count() const { return target_count_; }
  const Input& operator[](std::size_t index) const { return inputs_[index]; }
  [[nodiscard]] bool has_random_code(std::size_t column) const;

  // One matrix row for each requested row. The target's encoding and missing features are NaN.
  [[nodiscard]] Matrix build_features(const PredictionRequest& request) const;
  // The same for training rows. No feature depends on the row's target cell, nor on a cell that the
  // split masks with it. `data` and `prior` are the constructor's.
  [[nodiscard]] Matrix build_oof_features(const TrainingData& data, const PriorStageResults& prior,
                                          std::span<const RowIndex> rows) const;

  void validate(const ModelShape& shape) const;
  CELLFILL_STORED(target_column_, target_count_, target_mean_, inputs_, stacked_predictor_,
                  category_sums_)

 private:
  struct Sum {
    double total = 0;  // Of the target's deviations from target_mean_.
    double count = 0;
    CELLFILL_STORED(total, count)
  };
  using CategorySums = HashMap<Sum>;

  void select_row_features(const TrainingData& data, const FeatureCatalog& catalog);
  void add_high_cardinality_features(const TrainingData& data, const FeatureCatalog& catalog);
  void add_order_features(const TrainingData& data, const FeatureCatalog& catalog);
  [[nodiscard]] CategorySums compute_category_sums(const TrainingData& data,
                                                   std::size_t column) const;
  // The mean without the `excluded` rows. NaN for a null cell or a category without other rows.
  static float compute_target_mean(const CategorySums& sums, const Column& column, RowIndex row,
                                   const Sum& excluded);
  // Leaves the target means and the stacked prediction NaN.
  [[nodiscard]] Matrix build_cell_features(const PredictionRequest& request) const;

  std::size_t target_column_ = 0;
  std::size_t target_count_ = 0;
  double target_mean_ = 0;
  std::vector<Input> inputs_;
  std::shared_ptr<const Predictor> stacked_predictor_;  // Null without a stacked prediction.
  std::vector<CategorySums> category_sums_;  // By input. Empty unless it is a target mean.
};

}  // namespace cellfill
