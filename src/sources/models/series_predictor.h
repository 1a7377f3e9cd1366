#pragma once

#include "features/panel_values.h"
#include "ml/gaussian.h"
#include "ml/kriging.h"
#include "predictor/learner.h"

namespace cellfill {

// Regression with errors that are correlated over time.
//
// Kriging interpolates the target from its own series. The same weights interpolate each covariate:
// the row's other numbers, the target one or more seasons away, and the other series of a panel.
// The covariates' interpolation errors, which are known, then predict the target's. This is
// generalized least squares on a local window, so its cost is linear in the rows.
class SeriesPredictor final : public Predictor {
 public:
  // Returns the useful combinations of scale and kernel family, best first. There are none unless
  // the table has a series key and the target is another numeric column.
  static std::vector<FitResult> fit_predictors(const TrainingData& data);

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override;
  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override;
  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override;
  void validate(const ModelShape& shape) const override;
  [[nodiscard]] bool wraps_around() const { return scale_.wrap_period > 0; }

  CELLFILL_STORED(target_column_, time_step_, period_, scale_, covariates_, kernel_,
                  feature_scales_, model_, is_nonnegative_, has_end_output_)

 private:
  struct Covariate {
    std::size_t column = 0;
    SeriesScale scale;
    CELLFILL_STORED(column, scale)
  };
  // What is known around one cell, whatever the kernel.
  struct Neighborhood {
    SeriesWindow window;
    std::vector<double> values;                 // By neighbor, transformed.
    std::vector<std::vector<double>> features;  // By feature and neighbor. Empty if it is unknown.
  };
  struct Interpolation {
    double value = 0;  // Transformed.
    double standard_error = 0;
    // The interpolation errors, over the standard error: NaN for the target's, then the features'.
    std::vector<double> errors;
  };

  struct Example {
    std::size_t validation_index;
    Neighborhood neighborhood;
    Interpolation interpolation;
  };
  // Predicts the target's interpolation error from the features'.
  struct ErrorRegression {
    std::vector<double> feature_scales;  // By entry of Interpolation::errors.
    Gaussian model;
  };
  enum OutputIndex : std::uint8_t { kAllSeries, kSeriesEnd, kOwnSeries };

  [[nodiscard]] Neighborhood gather_neighborhood(const PredictionRequest& request,
                                                 RowIndex row) const;
  [[nodiscard]] Interpolation interpolate_cell(const Neighborhood& neighborhood) const;
  void add_candidate(const Table& table, const Neighborhood& neighborhood,
                     const Interpolation& interpolation, std::span<const double> feature_scales,
                     const Gaussian& model, OutputIndex output, CandidateList& candidates) const;
  [[nodiscard]] static std::uint64_t hash_series(const Table& table, RowIndex row);
  // The transformed value, less the interpolated one.
  [[nodiscard]] double compute_residual(double value, const Interpolation& interpolation) const;

  void set_scale(const TrainingData& data, const SeriesScale& scale);
  // Returns the squared error that remains with the best kernel.
  double select_kernel(const TrainingData& data, bool is_smooth);
  CandidateBatch fit_regressions(const TrainingData& data);
  // Adds each example's out-of-fold candidate to `oof_candidates`.
  ErrorRegression fit_regression(const TrainingData& data, std::span<const Example> examples,
                                 OutputIndex output, CandidateBatch& oof_candidates) const;

  std::size_t target_column_ = 0;
  double time_step_ = 1;
  std::size_t period_ = 0;  // In rows; 0 without seasons.
  SeriesScale scale_;
  std::vector<Covariate> covariates_;
  // With and without seasons. Empty unless only the training table is predicted.
  std::vector<PanelValues> panels_;
  KrigingKernel kernel_;
  std::vector<double> feature_scales_;  // By entry of Interpolation::errors.
  Gaussian model_;
  bool is_nonnegative_ = false;
  bool has_end_output_ = false;
  // By series, for a panel's long ones. Empty unless only the training table is predicted.
  HashMap<ErrorRegression> own_regressions_;
};

}  // namespace cellfill
