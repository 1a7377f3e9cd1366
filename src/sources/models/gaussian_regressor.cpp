#include "sources/models/gaussian_regressor.h"

#include "ml/lanes.h"

namespace cellfill {

template <typename GetModel>
GaussianRegressor::Output GaussianRegressor::predict_with_models(const FeatureSet& feature_set,
                                                                 Matrix standardized,
                                                                 GetModel get_model) const {
  const std::size_t row_count = standardized.get_row_count();
  Output output{.imputed_features = std::move(standardized),
                .estimates = Matrix(row_count, feature_set.get_target_count()),
                .standard_errors = {}};
  const Feature& target = feature_set[0].feature;
  for (std::size_t r = 0; r < row_count; ++r) {
    const std::span<float> row = output.imputed_features[r];
    const double variance = get_model(r).impute_row(row) * square(stddevs_[0]);
    for (std::size_t t = 0; t < feature_set.get_target_count(); ++t) {
      output.estimates[r][t] = static_cast<float>(means_[t] + (stddevs_[t] * row[t]));
    }
    double error = std::sqrt(variance);
    if (uses_transforms_) {
      const double mean = output.estimates[r][0];
      error = (target.inverse_transform_value(mean + error, 0) -
               target.inverse_transform_value(mean - error, 0)) /
              2;
      output.estimates[r][0] = static_cast<float>(target.inverse_transform_value(mean, variance));
    }
    output.standard_errors.push_back(static_cast<float>(error));
  }
  return output;
}

GaussianRegressor::Output GaussianRegressor::fit_training_set(const TrainingSet& training_set,
                                                              bool uses_transforms,
                                                              std::size_t output_row_count) {
  const FeatureSet& feature_set = training_set.feature_set;
  const std::size_t width = feature_set.size();
  uses_transforms_ = uses_transforms;
  Matrix standardized = training_set.features;
  const std::size_t row_count = standardized.get_row_count();
  means_.assign(width, 0);
  stddevs_.assign(width, 0);
  std::vector<double> counts(width);
  for (std::size_t r = 0; r < row_count; ++r) {
    const std::span<float> row = standardized[r];
    std::ranges::copy(training_set.targets[r], row.begin());
    for (std::size_t i = 0; i < width; ++i)
      row[i] = static_cast<float>(transform_value(feature_set[i].feature, row[i]));
    for (std::size_t i = 0; i < width; ++i) {
      means_[i] += zero_nan(row[i]);
      counts[i] += static_cast<double>(!std::isnan(row[i]));
    }
  }
  for (std::size_t i = 0; i < width; ++i) means_[i] = divide_or_zero(means_[i], counts[i]);
  for (std::size_t r = 0; r < row_count; ++r) {
    for (std::size_t i = 0; i < width; ++i)
      stddevs_[i] += square(zero_nan(standardized[r][i] - means_[i]));
  }
  for (std::size_t i = 0; i < width; ++i)
    stddevs_[i] = stddevs_[i] > 0 ? std::sqrt(stddevs_[i] / counts[i]) : 1;
  for (std::size_t r = 0; r < row_count; ++r) {
    for (std::size_t i = 0; i < width; ++i)
      standardized[r][i] = static_cast<float>((standardized[r][i] - means_[i]) / stddevs_[i]);
  }
  const auto models = fit_gaussians(standardized, feature_set.get_target_count(),
                                    training_set.fold_ids, training_set.data.split.fold_count);
  model_ = models.back();
  Matrix queries(output_row_count, width, kNaNf);
  for (std::size_t r = 0; r < output_row_count; ++r) {
    std::ranges::copy(standardized[r].subspan(feature_set.get_target_count()),
                      queries[r].subspan(feature_set.get_target_count()).begin());
  }
  return predict_with_models(
      feature_set, std::move(queries), [&](std::size_t r) -> const Gaussian& {
        return training_set.fold_ids[r] < 0 ? model_ : models[training_set.fold_ids[r]];
      });
}

GaussianRegressor::Output GaussianRegressor::predict_rows(const FeatureSet& feature_set,
                                                          const Matrix& features) const {
  Matrix standardized = features;
  for (std::size_t r = 0; r < features.get_row_count(); ++r) {
    for (std::size_t i = 0; i < feature_set.size(); ++i) {
      standardized[r][i] = static_cast<float>(
          (transform_value(feature_set[i].feature, features[r][i]) - means_[i]) / stddevs_[i]);
    }
  }
  return predict_with_models(feature_set, std::move(standardized),
                             [&](std::size_t) -> const Gaussian& { return model_; });
}

double GaussianRegressor::compute_coefficient_norm(const FeatureSet& feature_set,
                                                   std::size_t feature_index) const {
  double sum = 0;
  for (std::size_t t = 0; t < feature_set.get_target_count(); ++t)
    sum += square(model_.get_coefficient(t, feature_index));
  return std::sqrt(sum);
}

void GaussianRegressor::validate(std::size_t feature_count) const {
  check_model(means_.size() == feature_count && stddevs_.size() == feature_count);
  model_.validate(feature_count);
}

}  // namespace cellfill
