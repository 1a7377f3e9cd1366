#include "imputation/explanation.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "imputation/key_matches.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr float kMinLeadingScore = 0.5F;  // A rule or a lookup with less keeps its rank by weight.

}  // namespace

Explanation explain_decision(const FillDecision& decision, const Table& table) {
  const ColumnEnsemble& ensemble = *decision.ensemble;
  const Field& field = ensemble.get_field();
  const Prediction& prediction = decision.prediction;
  Explanation explanation{.row = table.row_numbers[decision.row],
                          .column = field.name,
                          .original = table[ensemble.get_column()].get_original_text(decision.row),
                          .source = decision.source_name,
                          .reason = decision.reason};
  if (decision.is_instructed) {
    if (decision.is_filled) explanation.value = prediction.text;
    if (decision.instruction_evidence)
      explanation.evidence.push_back(*decision.instruction_evidence);
    return explanation;
  }
  if (decision.missingness_rule != nullptr) {
    explanation.evidence.push_back(
        {.source = "rules",
         .text = truncate_for_display(field.name) + " is " + decision.missingness_rule->finding});
  } else if (decision.constraint != Constraint::none && !decision.is_filled) {
    explanation.evidence.push_back(
        ensemble.explain_candidate(table, decision.row, decision.constraint_candidate, {}));
    return explanation;
  }
  if (decision.constraint_evidence) explanation.evidence.push_back(*decision.constraint_evidence);
  if (!decision.is_filled && decision.key_match)
    explanation.evidence.push_back(explain_key_match(*decision.key_match));
  if (!decision.is_filled && !prediction.beats_baseline) return explanation;

  (decision.is_filled ? explanation.value : explanation.best_guess) = prediction.text;
  if (!std::isnan(prediction.confidence)) explanation.confidence = prediction.confidence;
  if (decision.formula_evidence) {
    explanation.evidence.push_back(*decision.formula_evidence);
    return explanation;
  }
  if (!std::isnan(decision.tolerance))
    explanation.tolerance =
        decision.tolerance / (field.kind == LogicalType::date ? kSecondsPerDay : 1);
  if (field.kind == LogicalType::date) {
    explanation.period = {field.format_value(prediction.lower_bound),
                          field.format_value(prediction.upper_bound)};
  } else if (field.is_numeric()) {
    explanation.interval = {prediction.lower_bound, prediction.upper_bound};
  }

  if (prediction.is_shift_corrected && !decision.constraint_evidence) {
    explanation.evidence.push_back(
        {.source = decision.source_name,
         .text = ensemble.get_shift_correction()->describe_correction(field)});
  }
  constexpr std::size_t max_evidence_count = 4;
  // A rule or a lookup can be verified, so it precedes the learned scores.
  std::vector<Candidate> candidates = prediction.supporting_candidates;
  std::ranges::stable_partition(candidates, [&](const Candidate& candidate) {
    const OutputSpec& spec = ensemble.get_output_spec(candidate);
    return spec.is_exact() && (spec.is_rule || spec.is_external) &&
           candidate.score >= kMinLeadingScore;
  });
  bool has_rule = false;
  for (const Candidate& candidate : candidates) {
    // A second rule on the row is redundant, or holds by chance on the donors of the first.
    if (ensemble.get_output_spec(candidate).is_rule && std::exchange(has_rule, true)) continue;
    Evidence evidence = ensemble.explain_candidate(table, decision.row, candidate, prediction.text);
    if (evidence.text.empty() ||
        std::ranges::contains(explanation.evidence, evidence.text, &Evidence::text))
      continue;
    explanation.evidence.push_back(std::move(evidence));
    if (explanation.evidence.size() == max_evidence_count) break;
  }
  if (decision.constraint_evidence) return explanation;
  if (prediction.supporting_candidates.empty()) {
    explanation.evidence.push_back(
        {.source = decision.source_name,
         .text = fmt::format("the {} of the {} known cells",
                             field.is_numeric() ? "median" : "most common value",
                             ensemble.get_labels().get_total_count())});
  } else if (explanation.evidence.empty()) {
    explanation.evidence.push_back({.source = ensemble.get_source_name(candidates.front()),
                                    .text = "several weak signals in the row together point to " +
                                            quote_text(prediction.text)});
  }
  return explanation;
}

}  // namespace cellfill
