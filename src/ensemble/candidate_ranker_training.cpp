#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "ensemble/candidate_ranker.h"
#include "ml/boosting.h"

namespace cellfill {
namespace {

struct RankerParameters {
  // By BaseFeature. Without support, even the mode starts as improbable.
  std::array<double, kBaseFeatureCount> base_priors{-3.5, 1, 0, 1.5};
  std::size_t logit_fold_count = 4;
  int newton_step_count = 12;
  // A fold's logit starts from the full one, and needs more steps only if it differs much.
  std::size_t small_cell_count = 500;
  int small_fold_step_count = 4;
  // Validation without an error cannot show where confidence should end. Each anchor says that a
  // fraction of a correct value's scores is no support.
  std::size_t anchor_count = 3;
  float anchor_score_fraction = 0.25F;

  // With fewer independent cells or errors, the trees would only fit noise.
  std::size_t min_groups_for_trees = 300;
  std::size_t min_errors_for_trees = 20;
  std::size_t tree_fold_count = 3;
  BoostOptions trees{.loss = BoostOptions::Loss::logistic,
                     .max_leaf_count = 8,
                     .max_iteration_count = 96,
                     .check_interval = 12,
                     .learning_rate = 0.12F};

  // To beat the baseline, the validation cells must be this many times likelier under the ranker
  // than under the base rates, plus one nat for every so many cells.
  double min_likelihood_ratio = 150;
  double cells_per_nat = 200;
  std::size_t min_rows_to_reject_lookup = 10;
};
constexpr RankerParameters kRanker;

// For each fold, the counts that ChoiceSet takes.
std::vector<std::vector<std::uint32_t>> count_training_labels(const TrainingData& data) {
  std::vector<std::vector<std::uint32_t>> counts(data.split.fold_count);
  for (int fold = 0; fold < data.split.fold_count; ++fold) {
    counts[fold].resize(data.labels.size() + 1);
    for (const RowIndex row : data.get_training_rows(fold)) {
      ++counts[fold][data.label_ids[row]];
      ++counts[fold].back();
    }
  }
  return counts;
}

// Numbers the validation groups of the cells. The cells of one unseen key share their candidates
// and their outcome, so a fold that split them would reward memorizing the key.
std::vector<std::size_t> assign_group_indices(const ValidationSplit& split,
                                              std::span<const std::size_t> validation_indices) {
  std::map<RowIndex, std::size_t> indices_by_group;
  std::vector<std::size_t> group_indices;
  for (const std::size_t index : validation_indices) {
    const RowIndex row = split.validation_rows[index];
    const RowIndex group_id = split.is_extrapolating ? row : split.cv_group_ids[row];
    group_indices.push_back(
        indices_by_group.try_emplace(group_id, indices_by_group.size()).first->second);
  }
  return group_indices;
}

// The log-likelihood ratio of whether the best alternative is correct, under `confidence` and under
// its base rate.
double compute_log_likelihood_ratio(const ChoiceSet& choice_set, double confidence,
                                    const LabelEncoder& labels) {
  const LabelId label = choice_set.alternatives[choice_set.get_best_index()].label;
  const double base_rate =
      divide_or_zero(label == kNoLabel ? 1 : labels[label].count, labels.get_total_count());
  return choice_set.is_best_correct() ? std::log(confidence / base_rate)
                                      : std::log((1 - confidence) / std::max(1e-9, 1 - base_rate));
}

}  // namespace

void CandidateRanker::fit_logit(std::span<ChoiceSet> choice_sets,
                                std::span<const std::size_t> group_indices) {
  std::vector<double> prior;
  for (const OutputSpec& spec : specs_) prior.push_back(spec.prior);
  prior.append_range(kRanker.base_priors);

  std::vector<Choice> anchors;
  for (const ChoiceSet& choice_set : choice_sets) {
    if (choice_set.correct_index < 0 || anchors.size() == kRanker.anchor_count) continue;
    SparseMatrix& features = anchors.emplace_back().features;
    for (const auto [feature, value] : choice_set.features[choice_set.correct_index])
      features.add(
          {feature, feature < specs_.size() ? value * kRanker.anchor_score_fraction : value});
    features.end_list();
  }
  const std::size_t fold_count = kRanker.logit_fold_count;
  const auto get_examples = [&](std::size_t excluded_fold) {
    std::vector<const Choice*> examples;
    for (const Choice& anchor : anchors) examples.push_back(&anchor);
    for (std::size_t i = 0; i < choice_sets.size(); ++i) {
      if (group_indices[i] % fold_count != excluded_fold) examples.push_back(&choice_sets[i]);
    }
    return examples;
  };
  logit_ = ConditionalLogit(prior).fit_weights(get_examples(fold_count), prior,
                                               kRanker.newton_step_count);
  const int step_count =
      choice_sets.size() < kRanker.small_cell_count ? kRanker.small_fold_step_count : 1;
  parallel_for(fold_count, [&](std::size_t fold) {
    const ConditionalLogit model = logit_.fit_weights(get_examples(fold), prior, step_count);
    for (std::size_t i = 0; i < choice_sets.size(); ++i) {
      if (group_indices[i] % fold_count == fold)
        choice_sets[i].probabilities = model.predict_probabilities(choice_sets[i].features);
    }
  });
}

void CandidateRanker::fit_trees(std::span<ChoiceSet> choice_sets,
                                std::span<const std::size_t> group_indices,
                                const Thresholds& thresholds, std::uint64_t seed) {
  const auto error_count = std::ranges::count(choice_sets, false, &ChoiceSet::is_best_correct);
  if (choice_sets.empty() || std::ranges::max(group_indices) + 1 < kRanker.min_groups_for_trees ||
      std::cmp_less(error_count, kRanker.min_errors_for_trees))
    return;
  std::vector<std::pair<std::size_t, std::size_t>> examples;  // Cell and alternative.
  for (std::size_t cell = 0; cell < choice_sets.size(); ++cell) {
    for (std::size_t index = 0; index < choice_sets[cell].probabilities.size(); ++index) {
      if (choice_sets[cell].probabilities[index] >= thresholds.min_rerank_probability)
        examples.emplace_back(cell, index);
    }
  }

  Matrix features(examples.size(), ChoiceSet::get_tree_feature_count(specs_.size()));
  Matrix init_scores(examples.size(), 1);
  std::vector<float> targets;
  std::vector<std::int8_t> fold_ids;
  for (const auto& [cell, index] : examples) {
    const ChoiceSet& choice_set = choice_sets[cell];
    choice_set.build_tree_features(index, features[targets.size()]);
    init_scores[targets.size()][0] = static_cast<float>(logit(choice_set.probabilities[index]));
    targets.push_back(std::cmp_equal(index, choice_set.correct_index) ? 1 : 0);
    fold_ids.push_back(static_cast<std::int8_t>(group_indices[cell] % kRanker.tree_fold_count));
  }
  BoostOptions options = kRanker.trees;
  options.seed = seed;
  BoostResult result = fit_boosted_trees(features, targets, init_scores, fold_ids, options);
  trees_ = std::move(result.trees);
  for (std::size_t i = 0; i < examples.size(); ++i)
    choice_sets[examples[i].first].probabilities[examples[i].second] =
        sigmoid(result.oof_scores[i][0]);
  for (ChoiceSet& choice_set : choice_sets) choice_set.normalize_probabilities();
}

CandidateRanker CandidateRanker::fit(const TrainingData& data, const Thresholds& thresholds,
                                     std::vector<OutputSpec> specs,
                                     const CandidateBatch& oof_candidates,
                                     std::vector<Prediction>& oof_predictions) {
  CandidateRanker ranker;
  ranker.specs_ = std::move(specs);
  const TargetColumn target{data.get_target_field(), data.labels, thresholds};
  const auto label_counts = count_training_labels(data);
  std::vector<ChoiceSet> choice_sets;
  std::vector<std::size_t> validation_indices;  // By choice set.
  for (std::size_t i = 0; i < oof_candidates.size(); ++i) {
    const RowIndex row = data.split.validation_rows[i];
    ChoiceSet choice_set(oof_candidates[i], ranker.specs_, target,
                         label_counts[data.split.fold_ids[row]]);
    const auto& alternatives = choice_set.alternatives;
    if (alternatives.empty()) continue;
    const auto correct = std::ranges::find(alternatives, data.get_target().get_key(row),
                                           &ChoiceSet::Alternative::key);
    if (correct != alternatives.end())
      choice_set.correct_index = static_cast<std::int32_t>(correct - alternatives.begin());
    choice_sets.push_back(std::move(choice_set));
    validation_indices.push_back(i);
  }

  const auto group_indices = assign_group_indices(data.split, validation_indices);
  ranker.fit_logit(choice_sets, group_indices);
  // Out-of-fold scores are slightly anticorrelated with a fold's own labels. Where the logit gains
  // nothing, that is all the trees would learn.
  double logit_gain = 0;
  for (const ChoiceSet& choice_set : choice_sets) {
    logit_gain += compute_log_likelihood_ratio(
        choice_set, std::min(std::ranges::max(choice_set.probabilities), 1 - 1e-6), data.labels);
  }
  if (logit_gain > 0) ranker.fit_trees(choice_sets, group_indices, thresholds, data.seed);
  std::vector<PlattScaler::Outcome> outcomes;
  for (const ChoiceSet& choice_set : choice_sets)
    outcomes.push_back({std::ranges::max(choice_set.probabilities), choice_set.is_best_correct()});
  ranker.calibration_ = PlattScaler::fit(outcomes);

  oof_predictions.assign(oof_candidates.size(), {});
  std::vector<std::uint32_t> group_sizes(choice_sets.size());
  for (const std::size_t group_index : group_indices) ++group_sizes[group_index];
  const auto group_count = std::ranges::count_if(group_sizes, std::identity());
  double log_likelihood_ratio = 0;
  for (std::size_t i = 0; i < choice_sets.size(); ++i) {
    const ChoiceSet& choice_set = choice_sets[i];
    const double confidence =
        (oof_predictions[validation_indices[i]] = ranker.select_best(choice_set, target))
            .confidence;
    // A group counts as one observation.
    log_likelihood_ratio += compute_log_likelihood_ratio(choice_set, confidence, data.labels) /
                            group_sizes[group_indices[i]];
  }
  const bool is_external = std::ranges::any_of(ranker.specs_, &OutputSpec::is_external);
  // A lookup serves a column without observed cells, so a few that all agree cannot reject it.
  const bool is_uncontradicted = is_external &&
                                 data.observed_rows.size() < kRanker.min_rows_to_reject_lookup &&
                                 std::ranges::all_of(
                                     choice_sets,
                                     [](const ChoiceSet& choice_set) {
                                       return choice_set.is_best_correct() ||
                                              choice_set.alternatives[choice_set.get_best_index()]
                                                  .supporting_candidates.empty();
                                     });
  ranker.beats_baseline_ =
      data.observed_rows.empty() || is_uncontradicted ||
      log_likelihood_ratio > std::log(kRanker.min_likelihood_ratio) +
                                 divide_or_zero(group_count, kRanker.cells_per_nat) +
                                 (is_external ? 0 : data.compute_multiplicity_penalty());
  for (Prediction& prediction : oof_predictions)
    prediction.beats_baseline = prediction.beats_baseline && ranker.beats_baseline_;
  return ranker;
}

}  // namespace cellfill
