#include "ensemble/column_ensemble.h"

#include <algorithm>
#include <ranges>

namespace cellfill {

void ColumnEnsemble::EnsembleMember::append_candidates(CandidateList& candidates,
                                                       CandidateList& merged) const {
  for (Candidate& candidate : candidates) candidate.output_index += first_output_index;
  if (merged.empty()) {
    merged = std::move(candidates);
  } else {
    merged.append_range(candidates | std::views::as_rvalue);
  }
}

const ColumnEnsemble::EnsembleMember& ColumnEnsemble::find_member(
    const Candidate& candidate) const {
  return *std::prev(std::ranges::upper_bound(members_, candidate.output_index, {},
                                             &EnsembleMember::first_output_index));
}

bool ColumnEnsemble::is_external(const Prediction& prediction) const {
  return prediction.beats_baseline && !prediction.supporting_candidates.empty() &&
         get_output_spec(prediction.supporting_candidates.front()).is_external;
}

bool ColumnEnsemble::is_looked_up_or_derived(const Prediction& prediction) const {
  if (!prediction.beats_baseline) return false;
  return prediction.bypasses_threshold || is_external(prediction) ||
         std::ranges::any_of(prediction.supporting_candidates, [&](const Candidate& candidate) {
           return get_output_spec(candidate).is_rule;
         });
}

bool ColumnEnsemble::has_exact_first_stage() const {
  if (stages_.empty()) return false;
  const std::size_t member_count = stages_[0].member_count;
  const std::size_t output_count =
      member_count < members_.size() ? members_[member_count].first_output_index : specs_.size();
  return std::ranges::any_of(std::span(specs_).first(output_count), [](const OutputSpec& spec) {
    return spec.is_rule || spec.is_external || spec.kind == OutputKind::final_value ||
           spec.constraint != Constraint::none;
  });
}

const MissingnessRule* ColumnEnsemble::find_gate_rule(const Table& table, RowIndex row) const {
  const MissingnessRule* rule = missingness_.find_rule(table, row);
  return rule != nullptr && rule->constraint == Constraint::not_applicable ? rule : nullptr;
}

std::optional<KeyMatch> ColumnEnsemble::match_key(const Table& table, RowIndex row) const {
  std::optional<KeyMatch> best_match;
  for (const EnsembleMember& member : members_) {
    const std::optional<KeyMatch> match = member.predictor->match_key(table, row);
    if (match && (!best_match || match->status < best_match->status)) best_match = match;
    if (best_match && best_match->status == KeyMatch::Status::matched) break;
  }
  return best_match;
}

std::vector<std::string> ColumnEnsemble::list_output_texts() const {
  std::vector<std::string> texts;
  for (const EnsembleMember& member : members_) {
    const std::vector<std::string> member_texts = member.predictor->list_output_texts();
    if (member_texts.empty()) return {};
    texts.append_range(member_texts);
  }
  return texts;
}

void ColumnEnsemble::discount_confidence(double factor, EnsembleResult& result) const {
  if (factor == 1 || is_looked_up_or_derived(result.prediction)) return;
  result.prediction.confidence *= factor;
  for (WeightedValue& mass : result.distribution.point_masses) mass.probability *= factor;
}

CandidateList ColumnEnsemble::select_estimates(const CandidateList& candidates,
                                               bool is_external) const {
  CandidateList estimates;
  std::ranges::copy_if(candidates, std::back_inserter(estimates), [&](const Candidate& candidate) {
    const OutputSpec& spec = get_output_spec(candidate);
    return spec.kind == OutputKind::point_estimate && spec.is_external == is_external &&
           std::isfinite(candidate.number);
  });
  return estimates;
}

bool ColumnEnsemble::correct_shift(const Table& table, RowIndex row,
                                   const CandidateList& candidates, EnsembleResult& result) const {
  // Drift detection predicts observed cells, which the correction does not describe.
  if (!shift_correction_ || table[column_].is_observed(row) ||
      result.constraint == Constraint::not_applicable ||
      is_looked_up_or_derived(result.prediction) || !select_estimates(candidates, true).empty())
    return false;
  const CandidateList estimates = select_estimates(candidates, false);
  if (estimates.empty()) return false;
  shift_correction_->correct_result(table, row, estimates, get_target(), result);
  return true;
}

bool ColumnEnsemble::is_uncertain(const EnsembleResult& result, bool fills_unsupported) const {
  if (result.missingness_rule != nullptr && !includes_unsupported(fills_unsupported)) return false;
  const Prediction& prediction = result.prediction;
  const double threshold = prediction.form == Prediction::Form::estimate
                               ? thresholds_.llm_r_squared
                               : thresholds_.llm_confidence;
  return result.constraint == Constraint::none &&
         (!prediction.beats_baseline || prediction.get_quality() < threshold);
}

UncertainCell ColumnEnsemble::describe_uncertain_cell(const CascadeStage* stage, RowIndex row,
                                                      const CandidateList& candidates,
                                                      const EnsembleResult& result) const {
  const bool has_prediction = result.prediction.form != Prediction::Form::none;
  UncertainCell cell{row, has_prediction ? result.prediction.text : predict_baseline().text};
  if (stage != nullptr) cell.shortlist = stage->ranker.get_shortlist(candidates, get_target());
  return cell;
}

EnsembleResult ColumnEnsemble::accept_final_value(const Candidate& candidate) const {
  Prediction prediction{.form = Prediction::Form::exact,
                        .text = candidate.text,
                        .bypasses_threshold = true,
                        .is_copied = true,
                        .confidence = std::clamp(candidate.score, 0.0F, 1.0F),
                        .beats_baseline = true,
                        .supporting_candidates = {candidate}};
  if (!std::isnan(candidate.number))
    prediction.text = field_.format_value(std::clamp(candidate.number, field_.low, field_.high));
  const LabelId label = candidate.label == kNoLabel
                            ? labels_.find(field_.hash_value(prediction.text))
                            : candidate.label;
  prediction.is_seen_value = label != kNoLabel;
  if (prediction.is_seen_value) prediction.text = labels_[label].text;
  if (field_.is_numeric()) {
    prediction.number = field_.parse(prediction.text);
    prediction.lower_bound = prediction.upper_bound = prediction.number;
  }
  return {.distribution = {{{label, prediction.text, prediction.number, prediction.confidence}}},
          .prediction = std::move(prediction),
          .is_resolved = true};
}

EnsembleResult ColumnEnsemble::combine_candidates(
    const CascadeStage& stage, const CandidateList& candidates,
    TrainingSupport::Extrapolation extrapolation) const {
  EnsembleResult result;
  for (const Candidate& candidate : candidates) {
    const OutputSpec& spec = get_output_spec(candidate);
    if (spec.kind == OutputKind::final_value) return accept_final_value(candidate);
    if (spec.constraint == Constraint::none) continue;
    result.constraint = spec.constraint;
    result.constraint_candidate = candidate;
    result.is_resolved = spec.constraint == Constraint::not_applicable;
    if (result.is_resolved) return result;
  }

  stage.ranker.rank_candidates(candidates, get_target(), result);
  discount_confidence(extrapolation.confidence_factor, result);
  Prediction& exact = result.prediction;
  if (exact.number < field_.low || exact.number > field_.high) {
    exact = {};
    result.distribution = {};
  }
  result.is_resolved =
      exact.beats_baseline && exact.confidence >= thresholds_.early_exit_confidence;
  const bool is_near_certain = exact.confidence >= thresholds_.near_certain_confidence;
  if (is_external(exact) && is_near_certain) result.constraint = Constraint::none;
  if (!field_.is_numeric() || result.is_resolved) return result;

  Prediction estimate = stage.blender.blend_estimates(
      candidates, get_target(), extrapolation.scale_factor, result.distribution);
  if (estimate.form == Prediction::Form::none) return result;
  const double threshold = estimate.beats_baseline && !is_external(exact)
                               ? thresholds_.exact_over_estimate_confidence
                               : thresholds_.fill_confidence;
  if (!exact.is_validated_exact() || exact.confidence < threshold) {
    result.prediction = std::move(estimate);
  } else if (!is_near_certain) {
    exact.lower_bound = std::min(exact.lower_bound, estimate.lower_bound);
    exact.upper_bound = std::max(exact.upper_bound, estimate.upper_bound);
  }
  return result;
}

EnsembleResult ColumnEnsemble::combine_final_stage(const CandidateList& candidates) const {
  return stages_.empty() ? EnsembleResult() : combine_candidates(stages_.back(), candidates, {});
}

std::vector<EnsembleResult> ColumnEnsemble::predict_cells(const Table& table,
                                                          std::span<const RowIndex> rows,
                                                          const PredictionOptions& options) const {
  const auto [llm_session, fills_unsupported, stage_count, min_yield] = options;
  std::vector<EnsembleResult> results(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const MissingnessRule* rule = results[i].missingness_rule =
        missingness_.find_rule(table, rows[i]);
    results[i].is_resolved = rule != nullptr && rule->constraint == Constraint::not_applicable;
  }
  CandidateBatch candidates(rows.size());
  std::vector<std::size_t> pending = make_index_range(rows.size());
  const CascadeStage* previous_stage = nullptr;
  for (const CascadeStage& stage :
       std::span(stages_).first(std::min(stage_count, stages_.size()))) {
    const bool has_per_call_cost = members_[stage.member_count - 1].predictor->has_per_call_cost();
    std::erase_if(pending, [&](std::size_t i) {
      return results[i].is_resolved ||
             (has_per_call_cost && !is_uncertain(results[i], fills_unsupported));
    });
    if (stage.yield != StageYield::fills) {
      for (const std::size_t i : pending)
        results[i].is_improbable = stage.yield == StageYield::guesses && candidates[i].empty();
      if (stage.yield < min_yield)
        std::erase_if(pending, [&](std::size_t i) { return candidates[i].empty(); });
    }
    if (pending.empty() || (has_per_call_cost && llm_session == nullptr)) break;

    std::vector<RowIndex> pending_rows;
    std::vector<UncertainCell> uncertain_cells;
    for (const std::size_t i : pending) {
      pending_rows.push_back(rows[i]);
      if (has_per_call_cost) {
        uncertain_cells.push_back(
            describe_uncertain_cell(previous_stage, rows[i], candidates[i], results[i]));
      }
    }
    const PredictionRequest request{table, pending_rows, {}, uncertain_cells, llm_session};
    std::vector<bool> has_new_candidates(pending.size());
    for (std::size_t m = previous_stage == nullptr ? 0 : previous_stage->member_count;
         m < stage.member_count; ++m) {
      CandidateBatch batch = members_[m].predictor->predict_candidates(request);
      for (std::size_t i = 0; i < pending.size(); ++i) {
        if (!batch[i].empty()) has_new_candidates[i] = true;
        members_[m].append_candidates(batch[i], candidates[pending[i]]);
      }
    }
    // A stage with a per-call cost was fitted only on cells for which it has a candidate.
    for (std::size_t i = 0; i < pending.size(); ++i) {
      if (has_per_call_cost && !has_new_candidates[i]) continue;
      EnsembleResult& result = results[pending[i]];
      const MissingnessRule* rule = result.missingness_rule;
      const bool is_improbable = result.is_improbable && !has_per_call_cost;
      result = combine_candidates(stage, candidates[pending[i]],
                                  support_.measure_extrapolation(table, pending_rows[i]));
      result.missingness_rule = rule;
      result.is_improbable = is_improbable;
      if (stage.member_count == corrected_member_count_ &&
          correct_shift(table, pending_rows[i], candidates[pending[i]], result))
        continue;
      // A copied value does not depend on another row having it.
      if (has_per_call_cost || result.prediction.is_copied) continue;
      discount_confidence(prior_shift_.compute_confidence_factor(result.prediction.confidence),
                          result);
      Prediction& prediction = result.prediction;
      if (is_looked_up_or_derived(prediction) ||
          !support_.lacks_informative_features(table, pending_rows[i], prediction.confidence))
        continue;
      const double max_confidence = predict_baseline().confidence;
      if (prediction.confidence > max_confidence)
        discount_confidence(max_confidence / prediction.confidence, result);
      prediction.beats_baseline = result.is_resolved = false;
    }
    previous_stage = &stage;
  }
  return results;
}

Prediction ColumnEnsemble::predict_baseline() const {
  if (field_.is_numeric()) return baseline_.predict_median(field_);
  if (labels_.size() == 0 || field_.has_unique_values()) return {};
  return {.form = Prediction::Form::exact,
          .text = labels_[0].text,
          .is_seen_value = true,
          .confidence = divide_or_zero(labels_[0].count, labels_.get_total_count() + 1)};
}

Evidence ColumnEnsemble::explain_candidate(const Table& table, RowIndex row, Candidate candidate,
                                           std::string_view value) const {
  const EnsembleMember& member = find_member(candidate);
  candidate.output_index -= member.first_output_index;
  Evidence evidence = member.predictor->explain_candidate(table, row, candidate, value);
  evidence.source = member.source_name;
  return evidence;
}

std::set<std::size_t> ColumnEnsemble::get_retained_columns() const {
  std::set<std::size_t> columns;
  if (labels_.size() > 0) columns.insert(column_);
  for (const EnsembleMember& member : members_)
    columns.insert_range(member.predictor->get_retained_columns());
  for (const MissingnessRule& rule : missingness_.rules) {
    for (const Condition& condition : rule.conditions) columns.insert(condition.column);
  }
  return columns;
}

void ColumnEnsemble::validate(const Schema& schema) const {
  check_model(column_ < schema.size() && field_.kind == schema[column_].kind);
  field_.validate();
  labels_.validate();
  baseline_.validate(0);
  missingness_.validate(schema.size());
  support_.validate(schema.size());
  prior_shift_.validate();

  std::vector<std::size_t> output_counts{0};  // By the number of leading members.
  for (const EnsembleMember& member : members_) {
    check_model(member.predictor != nullptr && member.first_output_index == output_counts.back());
    member.predictor->validate({schema, column_, labels_.size()});
    for (const std::size_t column : member.predictor->get_retained_columns())
      check_model(column < schema.size());
    output_counts.push_back(output_counts.back() + member.predictor->get_output_specs().size());
  }
  check_model(output_counts.back() == specs_.size());

  std::size_t member_count = 0;
  for (const CascadeStage& stage : stages_) {
    check_model(stage.member_count > member_count && stage.member_count <= members_.size());
    const bool has_per_call_cost = members_[stage.member_count - 1].predictor->has_per_call_cost();
    for (; member_count < stage.member_count; ++member_count)
      check_model(members_[member_count].predictor->has_per_call_cost() == has_per_call_cost);
    stage.ranker.validate(std::span(specs_).first(output_counts[member_count]));
    if (field_.is_numeric()) stage.blender.validate(output_counts[member_count]);
    if (shift_correction_ && member_count == corrected_member_count_) {
      check_model(field_.is_numeric());
      shift_correction_->validate(schema.size(), output_counts[member_count]);
    }
  }
}

}  // namespace cellfill
