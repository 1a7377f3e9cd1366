#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "features/training_set.h"
#include "ml/tree_ensemble.h"
#include "predictor/learner.h"
#include "sources/models/gaussian_regressor.h"
#include "sources/models/kernel_model.h"
#include "sources/models/knn_model.h"

namespace cellfill {

// Ridge regression, then kernel regression, then boosted trees that
// correct the best blend of these base models. Each level trains on the out-of-fold output of the
// levels before it. Training is in stacked_predictor_training.cpp.
class StackedPredictor final : public Predictor {
 public:
  [[nodiscard]] static FitResult fit_predictor(const TrainingSet& training_set);

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override;
  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override;
  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override;
  void validate(const ModelShape& shape) const override;
  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override;

  CELLFILL_STORED(feature_set_, target_column_, is_numeric_, ridge_, untransformed_ridge_, knn_,
                  donors_, min_similarity_, min_value_, max_value_, mean_, stddev_, blend_weights_,
                  tree_feature_indices_, tree_output_count_, trees_, validation_errors_,
                  top_feature_names_, kEndOfFormat1, feature_ranges_, min_extrapolation_,
                  max_extrapolation_, kernel_, uses_only_residuals_)

 private:
  // The outputs before kTrees are the base models'. Those after it need a categorical target.
  enum OutputIndex : std::uint8_t {
    kRidge,
    kUntransformedRidge,
    kKnn,
    kLocalRidge,
    kTrees,
    kTreeLogProbability,
    kNearestNeighbor,
    kOutputCount
  };
  static constexpr std::size_t kBaseModelCount = kTrees;
  using BaseEstimates = std::array<double, kBaseModelCount>;

  // The base models' output for a batch. A `row_index` parameter is an index into it.
  struct BaseOutputs {
    GaussianRegressor::Output ridge;
    std::optional<GaussianRegressor::Output> untransformed_ridge;
    NeighborOutput knn;
  };
  // Training. The first two return out-of-fold output for the rows on which the trees train.
  BaseOutputs fit_base_models(const TrainingSet& training_set);
  Matrix fit_trees(const TrainingSet& training_set, const BaseOutputs& base);
  void store_donors(const TrainingSet& training_set, const Matrix& ridge_estimates);
  void fit_extrapolation_limits(const Matrix& imputed_features);
  void fit_blend_weights(const TrainingSet& training_set, const BaseOutputs& base);
  void select_tree_features();
  void measure_validation_errors(const TrainingData& data, const CandidateBatch& oof_candidates);
  [[nodiscard]] double compute_importance(std::size_t feature_index) const;
  [[nodiscard]] std::string format_top_feature_names(const Table& table) const;

  // Prediction.
  [[nodiscard]] double clamp_to_range(double value) const {
    return std::clamp(value, min_value_, max_value_);
  }
  // The scale on which residuals are averaged: for a skewed target, that of its power transform.
  [[nodiscard]] Feature get_residual_scale() const {
    return kernel_ ? feature_set_[0].feature : Feature();
  }
  // The observed range of the target, or a wider one if a feature is outside its own.
  [[nodiscard]] std::array<double, 2> get_estimate_limits(const BaseOutputs& base,
                                                          std::size_t row_index) const;
  // The estimates for column `target_index` of the target's encoding.
  [[nodiscard]] BaseEstimates compute_base_estimates(const BaseOutputs& base, std::size_t row_index,
                                                     std::size_t target_index) const;
  [[nodiscard]] std::size_t get_tree_feature_count() const;
  void build_tree_input(const BaseOutputs& base, std::size_t row_index, std::span<float> features,
                        std::span<float> init_scores) const;
  // The nearest neighbors; for a categorical target, only those with `label`.
  [[nodiscard]] DonorRows get_donor_rows(SparseRow neighbors, LabelId label) const;
  [[nodiscard]] CandidateList create_candidates(const BaseOutputs& base, std::size_t row_index,
                                                std::span<const float> tree_scores) const;
  [[nodiscard]] CandidateList create_estimates(const BaseOutputs& base, std::size_t row_index,
                                               double tree_score) const;
  [[nodiscard]] CandidateList create_class_scores(const BaseOutputs& base, std::size_t row_index,
                                                  std::span<const float> tree_scores) const;

  FeatureSet feature_set_;
  std::size_t target_column_ = 0;
  bool is_numeric_ = false;
  GaussianRegressor ridge_;
  // Set if the target is numeric and any feature has a power transform.
  std::optional<GaussianRegressor> untransformed_ridge_;
  KnnModel knn_;
  std::vector<Donor> donors_;
  double min_similarity_ = 0;  // A low quantile of the training rows' nearest-neighbor similarity.
  // These four are statistics of the first column of the target's encoding.
  double min_value_ = 0;
  double max_value_ = 0;
  double mean_ = 0;
  double stddev_ = 1;
  std::vector<double> blend_weights_;              // By base model.
  std::vector<std::size_t> tree_feature_indices_;  // Into feature_set_.
  std::size_t tree_output_count_ = 0;              // 0 if the frequent labels cover too few rows.
  TreeEnsemble trees_;
  // By output: the mean absolute error, or the error rate of the highest-scoring label.
  std::vector<double> validation_errors_;
  std::string top_feature_names_;  // For evidence text.
  // By feature, standardized. Empty unless the target is numeric.
  std::vector<std::array<float, 2>> feature_ranges_;
  double min_extrapolation_ = 0;
  double max_extrapolation_ = 0;
  std::optional<KernelModel> kernel_;  // Without it, `knn_` finds the neighbors.
  // The neighbors only correct the ridge regression. Their own values would pull another source's
  // estimate for an unseen series toward the levels of the training series.
  bool uses_only_residuals_ = false;
};

}  // namespace cellfill
