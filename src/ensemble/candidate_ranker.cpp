#include "ensemble/candidate_ranker.h"

#include <algorithm>

namespace cellfill {
namespace {

constexpr double kMinPointMass = 0.01;  // A less probable value is left out of a distribution.
// These shape the LLM prompt, and so the reply cache's keys.
constexpr std::size_t kMaxShortlistLength = 4;
constexpr double kMinShortlistProbability = 0.05;

WeightedValue get_value(const ChoiceSet::Alternative& alternative, const TargetColumn& target) {
  WeightedValue value{.label = alternative.label};
  if (alternative.label != kNoLabel) {
    value.text = target.labels[alternative.label].text;
  } else {
    const Candidate& candidate = *alternative.supporting_candidates.front();
    value.text =
        std::isnan(candidate.number) ? candidate.text : target.field.format_value(candidate.number);
  }
  if (target.field.is_numeric()) value.number = target.field.parse(value.text);
  return value;
}

// The best alternative gets `confidence`. The others keep their ratios and fit in the remainder.
std::vector<WeightedValue> build_point_masses(const ChoiceSet& choice_set, double confidence,
                                              const TargetColumn& target) {
  const std::size_t best_index = choice_set.get_best_index();
  const double remainder_scale =
      divide_or_zero(1 - confidence, 1 - choice_set.probabilities[best_index]);
  std::vector<WeightedValue> masses;
  for (std::size_t i = 0; i < choice_set.alternatives.size(); ++i) {
    const double probability =
        i == best_index ? confidence
                        : std::min(confidence, remainder_scale * choice_set.probabilities[i]);
    if (i != best_index && probability < kMinPointMass) continue;
    masses
        .insert(i == best_index ? masses.begin() : masses.end(),
                get_value(choice_set.alternatives[i], target))
        ->probability = probability;
  }
  std::ranges::stable_sort(masses, std::greater(), &WeightedValue::probability);
  return masses;
}

}  // namespace

Prediction CandidateRanker::select_best(const ChoiceSet& choice_set,
                                        const TargetColumn& target) const {
  const std::size_t best_index = choice_set.get_best_index();
  const ChoiceSet::Alternative& best = choice_set.alternatives[best_index];
  WeightedValue value = get_value(best, target);
  Prediction prediction{
      .form = Prediction::Form::exact,
      .text = std::move(value.text),
      .number = value.number,
      .is_seen_value = best.label != kNoLabel,
      .confidence = calibration_.calibrate_probability(choice_set.probabilities[best_index]),
      .lower_bound = value.number,
      .upper_bound = value.number};
  prediction.is_copied =
      std::ranges::any_of(best.supporting_candidates, [&](const Candidate* candidate) {
        return specs_[candidate->output_index].kind == OutputKind::copied_value;
      });
  const double base_rate =
      prediction.is_seen_value
          ? divide_or_zero(target.labels[best.label].count, target.labels.get_total_count() + 1)
          : 0;
  prediction.beats_baseline =
      beats_baseline_ && !best.supporting_candidates.empty() &&
      logit(prediction.confidence) > logit(base_rate) + target.thresholds.min_log_odds_gain;
  return prediction;
}

void CandidateRanker::rank_candidates(const CandidateList& candidates, const TargetColumn& target,
                                      EnsembleResult& result) const {
  ChoiceSet choice_set(candidates, specs_, target);
  if (choice_set.alternatives.empty()) return;
  choice_set.probabilities = logit_.predict_probabilities(choice_set.features);
  if (!trees_.empty()) {
    std::vector<double> corrected = choice_set.probabilities;
    std::vector<float> features(ChoiceSet::get_tree_feature_count(specs_.size()));
    for (std::size_t i = 0; i < corrected.size(); ++i) {
      if (corrected[i] < target.thresholds.min_rerank_probability) continue;
      choice_set.build_tree_features(i, features);
      corrected[i] = sigmoid(logit(corrected[i]) + trees_.predict(features));
    }
    choice_set.probabilities = std::move(corrected);
    choice_set.normalize_probabilities();
  }

  Prediction& prediction = result.prediction = select_best(choice_set, target);
  for (const Candidate* candidate :
       choice_set.alternatives[choice_set.get_best_index()].supporting_candidates)
    prediction.supporting_candidates.push_back(*candidate);
  std::ranges::stable_sort(prediction.supporting_candidates, std::greater(),
                           [&](const Candidate& candidate) {
                             return candidate.score * logit_.get_weight(candidate.output_index);
                           });
  result.distribution.point_masses = build_point_masses(choice_set, prediction.confidence, target);
}

std::vector<std::string> CandidateRanker::get_shortlist(const CandidateList& candidates,
                                                        const TargetColumn& target) const {
  ChoiceSet choice_set(candidates, specs_, target);
  if (!beats_baseline_ || choice_set.alternatives.empty()) return {};
  choice_set.probabilities = logit_.predict_probabilities(choice_set.features);
  std::vector<std::string> values;
  while (values.size() < kMaxShortlistLength) {
    const std::size_t best_index = choice_set.get_best_index();
    if (!(std::exchange(choice_set.probabilities[best_index], 0) > kMinShortlistProbability)) break;
    values.push_back(get_value(choice_set.alternatives[best_index], target).text);
  }
  return values;
}

void CandidateRanker::validate(std::span<const OutputSpec> specs) const {
  check_model(std::ranges::equal(specs, specs_, {}, &OutputSpec::kind, &OutputSpec::kind));
  check_model(logit_.get_feature_count() == specs_.size() + kBaseFeatureCount);
  trees_.validate(ChoiceSet::get_tree_feature_count(specs_.size()), 1);
  calibration_.validate();
}

}  // namespace cellfill
