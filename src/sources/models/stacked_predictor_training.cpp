#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ml/boosting.h"
#include "ml/simplex_least_squares.h"
#include "sources/models/stacked_predictor.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct StackedTrainingParameters {
  double min_similarity_quantile = 0.001;  // Nearly the minimum, but robust to a few outliers.
  // The trees treat all labels without an encoding as one class, so these must be a minority.
  double max_other_label_fraction = 0.25;
  std::size_t max_tree_feature_count = 17;  // With the derived ones, three vectors.
  double coefficient_importance_scale = 2;  // A standardized coefficient of 0.5 counts fully.
  // The evidence names only a few columns, and omits those far less important than the first.
  std::size_t max_named_column_count = 3;
  double min_named_importance_ratio = 0.25;
  double min_limit_fraction = 0.02;     // Of the rows, at an end of the range.
  double max_extrapolation_widths = 3;  // Bounds an estimate from an outlier in a feature.
};
constexpr StackedTrainingParameters kStackedTraining;

struct StackedBoostingParameters {
  // With fewer rows, the trees find nothing that the base models have missed.
  std::size_t min_row_count = 600;
  std::size_t max_unvalidated_row_count = 3500;  // Each costs a kernel query.
  // The leaves of a tree grow with the square root of the row count.
  double leaves_per_root_row = 0.2;
  std::size_t min_leaf_count = 6;
  std::size_t max_leaf_count = 24;
  std::size_t small_row_count = 2000;
  std::size_t small_min_leaf_row_count = 8;
  std::size_t min_leaf_row_count = 20;
  int fold_count = 2;
  std::size_t max_iteration_count = 200;
  std::size_t check_interval = 10;
  float learning_rate = 0.12F;
  // An iteration fits one tree for each class, so there are fewer and larger steps.
  std::size_t max_multiclass_iteration_count = 40;
  std::size_t multiclass_check_interval = 5;
  float multiclass_learning_rate = 0.2F;
};
constexpr StackedBoostingParameters kStackedBoosting;

// The leading training rows that get out-of-fold output, and on which the trees train.
std::size_t count_scored_rows(const TrainingSet& training_set) {
  const std::size_t row_count = training_set.rows.size();
  const bool has_pseudo_labels = training_set.data.label_ids[training_set.rows.back()] == kNoLabel;
  return has_pseudo_labels ? row_count
                           : std::min(row_count, training_set.data.split.validation_rows.size() +
                                                     kStackedBoosting.max_unvalidated_row_count);
}

BoostOptions select_boost_options(const TrainingSet& training_set, std::size_t output_count) {
  using enum BoostOptions::Loss;
  const StackedBoostingParameters& settings = kStackedBoosting;
  const std::size_t row_count = count_scored_rows(training_set);
  const bool is_multiclass = output_count > 1;
  return {
      .loss = training_set.data.get_target_field().is_numeric()
                  ? squared
                  : (is_multiclass ? softmax : logistic),
      .class_count = output_count,
      .max_leaf_count =
          std::clamp(static_cast<std::size_t>(settings.leaves_per_root_row * std::sqrt(row_count)),
                     settings.min_leaf_count, settings.max_leaf_count),
      .min_leaf_row_count = row_count <= settings.small_row_count
                                ? settings.small_min_leaf_row_count
                                : settings.min_leaf_row_count,
      .max_iteration_count =
          is_multiclass ? settings.max_multiclass_iteration_count : settings.max_iteration_count,
      .check_interval =
          is_multiclass ? settings.multiclass_check_interval : settings.check_interval,
      .learning_rate = is_multiclass ? settings.multiclass_learning_rate : settings.learning_rate,
      .seed = training_set.data.seed};
}

// Merges the split's folds, as each costs a model. With enough other rows, one fold suffices.
std::vector<std::int8_t> merge_folds(const TrainingSet& training_set) {
  std::vector<std::int8_t> fold_ids = training_set.fold_ids;
  fold_ids.resize(count_scored_rows(training_set));
  const bool has_spare_rows = fold_ids.size() >= 2 * training_set.data.split.validation_rows.size();
  const int fold_count = has_spare_rows ? 1 : kStackedBoosting.fold_count;
  for (std::int8_t& fold : fold_ids)
    fold = static_cast<std::int8_t>(fold < 0 ? fold : fold % fold_count);
  return fold_ids;
}

}  // namespace

FitResult StackedPredictor::fit_predictor(const TrainingSet& training_set) {
  const TrainingData& data = training_set.data;
  auto predictor = std::make_shared<StackedPredictor>();
  predictor->feature_set_ = training_set.feature_set;
  predictor->target_column_ = data.target_column;
  predictor->is_numeric_ = data.get_target_field().is_numeric();
  for (std::size_t i = 0; i < training_set.feature_set.size() && !data.is_transductive; ++i) {
    predictor->uses_only_residuals_ |=
        training_set.feature_set[i].origin == FeatureSet::Origin::stacked_prediction;
  }
  const BaseOutputs base = predictor->fit_base_models(training_set);
  const Matrix tree_scores = predictor->fit_trees(training_set, base);
  CandidateBatch oof_candidates;
  for (std::size_t r = 0; r < data.split.validation_rows.size(); ++r)
    oof_candidates.push_back(predictor->create_candidates(base, r, tree_scores[r]));
  predictor->measure_validation_errors(data, oof_candidates);
  predictor->top_feature_names_ = predictor->format_top_feature_names(data.table);
  return {std::move(predictor), std::move(oof_candidates)};
}

StackedPredictor::BaseOutputs StackedPredictor::fit_base_models(const TrainingSet& training_set) {
  const std::size_t scored_row_count = count_scored_rows(training_set);
  BaseOutputs base{.ridge = ridge_.fit_training_set(training_set, /*uses_transforms=*/true,
                                                    training_set.rows.size())};
  bool has_transform = false;
  for (std::size_t i = 0; i < feature_set_.size(); ++i)
    has_transform = has_transform || feature_set_[i].feature.power != 1;
  if (has_transform && is_numeric_) {
    base.untransformed_ridge = untransformed_ridge_.emplace().fit_training_set(
        training_set, /*uses_transforms=*/false, scored_row_count);
  }
  KernelModel& kernel = kernel_.emplace();
  store_donors(training_set, base.ridge.estimates);
  base.knn =
      kernel.fit_training_set(training_set, base.ridge.imputed_features, donors_, scored_row_count);
  min_similarity_ = compute_quantile({base.knn.similarities.begin(), base.knn.similarities.end()},
                                     kStackedTraining.min_similarity_quantile);
  if (is_numeric_) fit_extrapolation_limits(base.ridge.imputed_features);
  return base;
}

void StackedPredictor::fit_extrapolation_limits(const Matrix& imputed_features) {
  feature_ranges_.assign(feature_set_.size(), {0, 0});
  for (std::size_t r = 0; r < imputed_features.get_row_count(); ++r) {
    for (std::size_t i = 0; i < feature_ranges_.size(); ++i) {
      auto& [min_value, max_value] = feature_ranges_[i];
      min_value = std::min(min_value, imputed_features[r][i]);
      max_value = std::max(max_value, imputed_features[r][i]);
    }
  }
  // Values that pile up at an end of the range, as on a rating scale, show that it is a true limit.
  const auto is_limit = [&](double value) {
    const auto count = std::ranges::count(donors_, value, &Donor::value);
    return count > 2 &&
           divide_or_zero(count, donors_.size()) >= kStackedTraining.min_limit_fraction;
  };
  const double margin = kStackedTraining.max_extrapolation_widths * (max_value_ - min_value_);
  min_extrapolation_ = is_limit(min_value_) ? min_value_ : min_value_ - margin;
  max_extrapolation_ = is_limit(max_value_) ? max_value_ : max_value_ + margin;
  if (min_value_ >= 0) min_extrapolation_ = std::max(0.0, min_extrapolation_);
}

void StackedPredictor::store_donors(const TrainingSet& training_set,
                                    const Matrix& ridge_estimates) {
  std::vector<double> values;
  for (std::size_t r = 0; r < training_set.rows.size(); ++r)
    values.push_back(training_set.targets[r][0]);
  min_value_ = std::ranges::min(values);
  max_value_ = std::ranges::max(values);
  mean_ = compute_mean(values);
  stddev_ = std::max(compute_stddev(values), 1e-30);
  const Feature scale = get_residual_scale();
  for (std::size_t r = 0; r < training_set.rows.size(); ++r) {
    donors_.push_back({.value = training_set.targets[r][0],
                       .residual = static_cast<float>(
                           scale.transform_value(values[r]) -
                           scale.transform_value(clamp_to_range(ridge_estimates[r][0]))),
                       .label = training_set.label_ids[r],
                       .row_number = static_cast<std::uint32_t>(
                           training_set.data.table.row_numbers[training_set.rows[r]])});
  }
}

void StackedPredictor::fit_blend_weights(const TrainingSet& training_set, const BaseOutputs& base) {
  SimplexLeastSquares solver(kBaseModelCount);
  for (std::size_t r = 0; r < training_set.data.split.validation_rows.size(); ++r) {
    for (std::size_t t = 0; t < feature_set_.get_target_count(); ++t)
      solver.add_example(compute_base_estimates(base, r, t), training_set.targets[r][t]);
  }
  blend_weights_ = solver.solve_weights();
}

void StackedPredictor::select_tree_features() {
  for (std::size_t i = feature_set_.get_target_count(); i < feature_set_.size(); ++i) {
    const bool leaks_target = feature_set_[i].origin == FeatureSet::Origin::target_mean &&
                              donors_.size() < kMinRowsForMeanFeatures;
    if (!leaks_target && feature_set_[i].feature.encoding != Feature::Encoding::random_code)
      tree_feature_indices_.push_back(i);
  }
  keep_top_k(tree_feature_indices_, kStackedTraining.max_tree_feature_count, [&](auto a, auto b) {
    return std::pair(compute_importance(b), a) < std::pair(compute_importance(a), b);
  });
}

Matrix StackedPredictor::fit_trees(const TrainingSet& training_set, const BaseOutputs& base) {
  const std::size_t row_count = count_scored_rows(training_set);
  const std::size_t target_count = feature_set_.get_target_count();
  const auto other_label_count = std::ranges::count_if(donors_, [&](const Donor& donor) {
    return std::cmp_greater_equal(donor.label, target_count);
  });
  // Of two labels, the one without an encoding is a class of its own.
  if (!is_numeric_ && training_set.data.labels.size() > 2 &&
      divide_or_zero(other_label_count, donors_.size()) > kStackedTraining.max_other_label_fraction)
    return {row_count, 0};
  tree_output_count_ = target_count == 1 ? 1 : target_count + (other_label_count > 0 ? 1 : 0);
  fit_blend_weights(training_set, base);
  select_tree_features();

  Matrix features(row_count, get_tree_feature_count());
  Matrix init_scores(row_count, tree_output_count_);
  std::vector<float> targets;
  for (std::size_t r = 0; r < row_count; ++r) {
    build_tree_input(base, r, features[r], init_scores[r]);
    const double value =
        is_numeric_ ? (training_set.targets[r][0] - mean_) / stddev_ : training_set.targets[r][0];
    targets.push_back(static_cast<float>(
        target_count == 1 ? value : std::min<double>(donors_[r].label, target_count)));
  }
  if (row_count < kStackedBoosting.min_row_count) return init_scores;
  BoostResult result = fit_boosted_trees(features, targets, init_scores, merge_folds(training_set),
                                         select_boost_options(training_set, tree_output_count_));
  trees_ = std::move(result.trees);
  return std::move(result.oof_scores);
}

double StackedPredictor::compute_importance(std::size_t feature_index) const {
  return std::sqrt(feature_set_[feature_index].relevance) +
         std::min(1.0, kStackedTraining.coefficient_importance_scale *
                           ridge_.compute_coefficient_norm(feature_set_, feature_index));
}

void StackedPredictor::measure_validation_errors(const TrainingData& data,
                                                 const CandidateBatch& oof_candidates) {
  validation_errors_.resize(kOutputCount);
  for (std::size_t r = 0; r < oof_candidates.size(); ++r) {
    const RowIndex row = data.split.validation_rows[r];
    std::array<const Candidate*, kOutputCount> best_by_output{};
    for (const Candidate& candidate : oof_candidates[r]) {
      const Candidate*& best = best_by_output.at(candidate.output_index);
      if (best == nullptr || candidate.score > best->score) best = &candidate;
    }
    for (std::size_t output_index = 0; output_index < kOutputCount; ++output_index) {
      const Candidate* best = best_by_output.at(output_index);
      double error = best != nullptr && best->label == data.label_ids[row] ? 0 : 1;
      if (is_numeric_ && best != nullptr)
        error = std::abs(best->number - data.get_target().get_number(row));
      validation_errors_[output_index] += divide_or_zero(error, oof_candidates.size());
    }
  }
}

std::string StackedPredictor::format_top_feature_names(const Table& table) const {
  std::map<std::string, double> importances;
  for (std::size_t i = feature_set_.get_target_count(); i < feature_set_.size(); ++i) {
    const Feature& feature = feature_set_[i].feature;
    if (feature.encoding == Feature::Encoding::position) continue;
    const char* target_feature_name =
        feature_set_[i].origin == FeatureSet::Origin::stacked_prediction
            ? "another source's estimate"
            : "the rows nearby";
    double& importance = importances[feature.column == target_column_
                                         ? target_feature_name
                                         : truncate_for_display(table[feature.column].get_name())];
    importance = std::max(importance, compute_importance(i));
  }
  std::vector<std::string> names;
  for (const auto& entry : importances) names.push_back(entry.first);
  keep_top_k(names, kStackedTraining.max_named_column_count, [&](const auto& a, const auto& b) {
    return std::tie(importances[b], a) < std::tie(importances[a], b);
  });
  const double min_importance =
      names.empty() ? 0 : importances[names[0]] * kStackedTraining.min_named_importance_ratio;
  std::erase_if(names, [&](const auto& name) { return importances[name] < min_importance; });
  if (importances.size() > names.size()) names.emplace_back("other columns");
  return join_list(names, "and");
}

}  // namespace cellfill
