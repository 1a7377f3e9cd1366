#include "sources/models/models.h"

#include "features/training_set.h"
#include "sources/models/cycle_predictor.h"
#include "sources/models/interpolation_predictor.h"
#include "sources/models/series_predictor.h"
#include "sources/models/stacked_predictor.h"
#include "sources/models/unique_key_predictor.h"

namespace cellfill {
namespace {

struct ModelsParameters {
  std::size_t min_observed_row_count = 8;  // Fewer rows cannot be both trained and validated on.
  // A target with this many labels or more is costly to train, so it needs a relevant feature.
  std::size_t high_label_count = 12;
  double min_relevance = 0.02;
  // A series estimate is a feature only up to this size, since every row then needs one.
  std::size_t max_rows_for_stacking = 30000;
};
constexpr ModelsParameters kModels;

// For a categorical target, words do not count: the patterns source models them better.
bool has_usable_feature(const TrainingData& data, const FeatureSet& feature_set) {
  using enum Feature::Encoding;
  if (data.get_target_field().is_numeric())
    return feature_set.size() > feature_set.get_target_count();
  for (std::size_t i = feature_set.get_target_count(); i < feature_set.size(); ++i) {
    const auto& [feature, origin, relevance] = feature_set[i];
    if (origin != FeatureSet::Origin::same_row || feature.encoding == word ||
        feature.encoding == random_code || feature.encoding == position) {
      continue;
    }
    if (data.labels.size() < kModels.high_label_count || relevance > kModels.min_relevance)
      return true;
  }
  return false;
}

// Makes the estimates of a predictor that honors the validation mask a feature.
PriorStageResults stack_predictor(const TrainingData& data, PriorStageResults prior,
                                  const FitResult& result) {
  prior.stacked_predictor = result.predictor;
  prior.stacked_predictions.assign(data.table.get_row_count(), kNaNf);
  const auto store_estimates = [&](std::span<const RowIndex> rows, const CandidateBatch& batch) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (!batch[i].empty())
        prior.stacked_predictions[rows[i]] = static_cast<float>(batch[i][0].number);
    }
  };
  store_estimates(data.split.validation_rows, result.oof_candidates);
  std::vector<RowIndex> other_rows = data.observed_rows;
  std::erase_if(other_rows, [&](RowIndex row) { return data.split.fold_ids[row] >= 0; });
  store_estimates(other_rows, predict_in_chunks(*result.predictor,
                                                {data.table, other_rows, data.split.get_mask()}));
  return prior;
}

class ModelsLearner final : public Learner {
 public:
  ModelsLearner(const Table& table, bool use_order)
      : catalog_(table, use_order), unique_keys_(find_unique_keys(table)) {}

  [[nodiscard]] std::vector<FitResult> fit_predictors(
      const TrainingData& data, const PriorStageResults& prior) const override {
    std::vector<FitResult> results;
    if (data.use_order && catalog_.columns[data.target_column].is_autocorrelated)
      results.push_back(fit_interpolation_predictor(data));
    std::vector<FitResult> series_results = SeriesPredictor::fit_predictors(data);
    // The other models would average across the point at which the values wrap around.
    if (!series_results.empty() &&
        static_cast<const SeriesPredictor&>(*series_results[0].predictor).wraps_around())
      return series_results;
    results.append_range(series_results);
    if (auto result = fit_cycle_predictor(data)) results.push_back(std::move(*result));
    if (auto result = fit_unique_key_predictor(data, unique_keys_))
      results.push_back(std::move(*result));
    if (data.observed_rows.size() < kModels.min_observed_row_count ||
        data.get_target_field().has_unique_values())
      return results;

    const bool stacks_series = !series_results.empty() && !prior.stacked_predictor &&
                               data.observed_rows.size() <= kModels.max_rows_for_stacking;
    const PriorStageResults inputs =
        stacks_series ? stack_predictor(data, prior, series_results[0]) : prior;
    const FeatureSet feature_set(data, inputs, catalog_);
    if (!has_usable_feature(data, feature_set)) return results;
    const TrainingSet training_set = create_training_set(data, inputs, feature_set);
    // Each predictor that trains on the shared matrices is listed here.
    results.push_back(StackedPredictor::fit_predictor(training_set));
    return results;
  }

 private:
  FeatureCatalog catalog_;
  std::vector<UniqueKey> unique_keys_;
};

}  // namespace

std::unique_ptr<Learner> create_models_learner(const Table& table, const FillOptions& options) {
  return std::make_unique<ModelsLearner>(table, options.use_order);
}

}  // namespace cellfill
