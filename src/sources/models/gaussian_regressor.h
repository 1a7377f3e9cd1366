#pragma once

#include <vector>

#include "features/training_set.h"
#include "ml/gaussian.h"
#include "serialization/stored.h"

namespace cellfill {

// Ridge regression on the features that a row has, as the conditional mean of a Gaussian.
class GaussianRegressor {
 public:
  // Each member has one entry or matrix row for each predicted row.
  struct Output {
    Matrix imputed_features;             // Standardized, with a conditional mean for each NaN.
    Matrix estimates;                    // Of the target's encoding.
    std::vector<float> standard_errors;  // Of the first column of `estimates`.
  };

  // Returns the out-of-fold output of the first `output_row_count` training rows. `uses_transforms`
  // applies each feature's power transform.
  Output fit_training_set(const TrainingSet& training_set, bool uses_transforms,
                          std::size_t output_row_count);

  [[nodiscard]] Output predict_rows(const FeatureSet& feature_set, const Matrix& features) const;
  // The norm of a feature's standardized coefficients for the target's encoding.
  [[nodiscard]] double compute_coefficient_norm(const FeatureSet& feature_set,
                                                std::size_t feature_index) const;

  void validate(std::size_t feature_count) const;
  CELLFILL_STORED(uses_transforms_, means_, stddevs_, model_)

 private:
  // `standardized` has NaN for the target. get_model(row index) returns the Gaussian for that row.
  template <typename GetModel>
  [[nodiscard]] Output predict_with_models(const FeatureSet& feature_set, Matrix standardized,
                                           GetModel get_model) const;
  [[nodiscard]] double transform_value(const Feature& feature, double value) const {
    return uses_transforms_ && feature.power != 1 ? feature.transform_value(value) : value;
  }

  bool uses_transforms_ = false;
  std::vector<double> means_;  // By feature, after its transform, as are the standard deviations.
  std::vector<double> stddevs_;
  Gaussian model_;
};

}  // namespace cellfill
