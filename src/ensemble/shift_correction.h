#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ensemble/regression_blender.h"

namespace cellfill {

// Corrects a numeric column's estimates when its values are missing not at random.
//
// The missing cells that a lookup finds are treated as a random sample of all missing cells. If the
// models' residuals on them differ from those on the observed cells, a ridge regression on this
// sample maps the models' estimate and the row's numbers to the value. Leave-one-out residuals
// select the regression and give its intervals. Immutable, so threads may share it.
class ShiftCorrection {
 public:
  // Cells that have an external estimate. The vectors are parallel.
  struct Sample {
    std::vector<RowIndex> rows;
    std::vector<double> external_values;
    // From predictors that were trained neither on the cell nor on external values.
    CandidateBatch internal_candidates;
  };
  static constexpr std::size_t kMinSampleSize = 8;    // Fewer residuals give no usable interval.
  static constexpr std::size_t kMaxSampleSize = 500;  // Leave-one-out takes quadratic time.

  // `blender` was fitted on internal candidates only. Returns nullopt unless `missing` differs from
  // `observed` and the correction reduces the error on it.
  static std::optional<ShiftCorrection> fit(const TrainingData& data, const TargetColumn& target,
                                            RegressionBlender blender, const Sample& observed,
                                            const Sample& missing);

  // Replaces the prediction and the distribution of a missing cell. `estimates` has its internal
  // point estimates, and is not empty. The distribution refers to this object.
  void correct_result(const Table& table, RowIndex row, const CandidateList& estimates,
                      const TargetColumn& target, EnsembleResult& result) const;
  // The evidence text for a corrected cell.
  [[nodiscard]] std::string describe_correction(const Field& field) const;

  void validate(std::size_t column_count, std::size_t output_count) const;
  CELLFILL_STORED(blender_, feature_columns_, feature_means_, regression_, has_relative_errors_,
                  is_nonnegative_, residuals_, sample_size_, mean_shift_, r_squared_,
                  uncorrected_error_, corrected_error_)

 private:
  struct Regression {
    std::vector<double> weights;  // Of the leading features, followed by the intercept.
    // The range of its training targets. It limits predictions, since a line through a few rows
    // extrapolates badly to an outlying feature value.
    double min_value = 0;
    double max_value = 0;

    static Regression fit(std::span<const std::vector<double>> features,
                          std::span<const double> targets, double lambda_l2);
    [[nodiscard]] double predict_value(std::span<const double> features) const;
    CELLFILL_STORED(weights, min_value, max_value)
  };

  // The median, if no candidate has weight.
  [[nodiscard]] Prediction blend_estimates(const CandidateList& candidates,
                                           const TargetColumn& target) const;
  void select_features(const TrainingData& data, std::span<const RowIndex> sample_rows);
  // `estimate`, followed by the row's value or the mean of each feature column.
  [[nodiscard]] std::vector<double> build_features(const Table& table, RowIndex row,
                                                   double estimate) const;
  // Assigns regression_, and returns its leave-one-out predictions.
  std::vector<double> select_regression(std::span<const std::vector<double>> features,
                                        std::span<const double> targets);
  void fit_error_model(std::span<const double> targets, std::span<const double> predictions);

  RegressionBlender blender_;
  std::vector<std::size_t> feature_columns_;
  std::vector<double> feature_means_;  // In the sample, by feature column.
  Regression regression_;
  bool has_relative_errors_ = false;  // The residuals are in units of the predicted value.
  bool is_nonnegative_ = false;       // No observed or external value is negative.
  std::vector<float> residuals_;      // Leave-one-out, ascending.

  // These describe the sample of missing cells.
  std::size_t sample_size_ = 0;
  double mean_shift_ = 0;         // The external value minus the models' estimate.
  double r_squared_ = 0;          // Relative to predicting the observed median.
  double uncorrected_error_ = 0;  // Both are mean absolute errors.
  double corrected_error_ = 0;
};

}  // namespace cellfill
