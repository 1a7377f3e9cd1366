#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "ensemble/prediction.h"
#include "ensemble/thresholds.h"
#include "predictor/training_data.h"

namespace cellfill {

// Blends a cell's point estimates, and gives the blend a distribution and a 90% interval.
//
// The weights are positive and sum to 1, with the column's mean as one of the estimates. They are
// fitted for each set of estimates that occurs. A log-linear model predicts the scale of each
// cell's error, and the out-of-fold residuals in that scale give the interval (split conformal
// prediction).
class RegressionBlender {
 public:
  // `oof_candidates` has a list for each validation row, or is empty for a blender that only
  // predicts the median.
  static RegressionBlender fit(const TrainingData& data, const Thresholds& thresholds,
                               std::span<const OutputSpec> specs,
                               const CandidateBatch& oof_candidates);

  // The prediction's form is `none` if no estimate has weight. Otherwise it also assigns the
  // continuous part of `distribution`. `scale_factor` widens the distribution and the interval.
  [[nodiscard]] Prediction blend_estimates(const CandidateList& candidates,
                                           const TargetColumn& target, double scale_factor,
                                           PredictiveDistribution& distribution) const;
  // The median, with the column's central 90% as its interval. No prediction for an empty column.
  [[nodiscard]] Prediction predict_median(const Field& field) const;
  // Rounds the value and its interval to the field's step size, bounds and format.
  [[nodiscard]] Prediction format_estimate(double value, double lower_bound, double upper_bound,
                                           const Field& field) const;

  void validate(std::size_t output_count) const;
  CELLFILL_STORED(channels_, channel_count_, external_channels_, weights_, scale_weights_,
                  lower_quantile_, upper_quantile_, mean_absolute_residual_, rms_residual_,
                  stated_error_factor_, beats_baseline_, mean_, stddev_, median_, min_value_,
                  max_value_, baseline_lower_bound_, baseline_upper_bound_, median_error_, levels_,
                  kEndOfFormat1, residual_quantiles_)

 private:
  // A set of channels. Each point_estimate output has a channel, and channel 0 is the mean.
  using ChannelMask = std::uint64_t;
  using WeightTable = std::map<ChannelMask, std::vector<double>>;  // By the channels present.
  struct Estimates {
    ChannelMask present_channels = 1;
    std::vector<double> values;  // By channel, as are the standard errors.
    std::vector<double> standard_errors;
  };
  struct ValidationCells;

  static bool has_channel(ChannelMask mask, std::size_t channel) {
    return ((mask >> channel) & 1) != 0;
  }
  // The weights of the largest fitted subset of `present_channels`.
  static const std::vector<double>& find_weights(const WeightTable& table,
                                                 ChannelMask present_channels);

  void fit_baseline(const TrainingData& data);
  [[nodiscard]] WeightTable fit_weights(const ValidationCells& cells,
                                        std::size_t excluded_fold) const;
  void fit_error_model(const ValidationCells& cells);

  [[nodiscard]] Estimates gather_estimates(const CandidateList& candidates) const;
  [[nodiscard]] std::vector<double> build_error_features(const Estimates& estimates,
                                                         double blended_value) const;
  [[nodiscard]] double predict_scale(std::span<const double> error_features) const;
  [[nodiscard]] double compute_stated_error(const Estimates& estimates) const;
  [[nodiscard]] Prediction predict_external_outlier(const CandidateList& candidates,
                                                    const TargetColumn& target) const;

  std::vector<std::uint32_t> channels_;  // By output; 0 unless it is a point_estimate.
  std::size_t channel_count_ = 1;
  ChannelMask external_channels_ = 0;
  WeightTable weights_;
  std::vector<double> scale_weights_;  // By error feature, followed by the intercept.

  // These describe the out-of-fold residuals, in units of each cell's predicted scale.
  double lower_quantile_ = 0;
  double upper_quantile_ = 0;
  double mean_absolute_residual_ = 0;
  double rms_residual_ = 0;
  std::vector<float> residual_quantiles_;
  double stated_error_factor_ = 0;  // The actual error over the error that the predictors state.
  bool beats_baseline_ = false;

  // These describe the observed values.
  double mean_ = 0;
  double stddev_ = 0;
  double median_ = kNaN;
  double min_value_ = 0;
  double max_value_ = 0;
  double baseline_lower_bound_ = 0;
  double baseline_upper_bound_ = 0;
  double median_error_ = 0;
  std::vector<double> levels_;  // All distinct values, ascending, if there are only a few.
};

}  // namespace cellfill
