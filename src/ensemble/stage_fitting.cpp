#include "ensemble/stage_fitting.h"

#include <algorithm>
#include <set>

#include "base/parallel.h"
#include "base/random.h"

namespace cellfill {
namespace {

struct PilotParameters {
  // With fewer observed rows, a pilot saves less time than it costs.
  std::size_t min_observed_row_count = 30'000;
  // Besides the validation rows. The gain from a key shrinks at most in proportion to the rows, so
  // one that beats the baseline on a full sample is still significant here.
  std::size_t training_row_count = 5000;
  std::size_t min_unresolved_cell_count = 100;  // Fewer validation cells cannot reject a predictor.
  // A predictor that copies values with more errors may improve with more rows.
  double max_copy_error_rate = 0.01;
};
constexpr PilotParameters kPilot;

using NamedFitResult = ColumnEnsembleTrainer::NamedFitResult;

TrainingData create_pilot_data(const TrainingData& data) {
  TrainingData pilot = data;
  std::vector<RowIndex>& rows = pilot.observed_rows;
  std::erase_if(rows, [&](RowIndex row) { return data.split.fold_ids[row] >= 0; });
  rows = Random(data.seed).sample(std::move(rows), kPilot.training_row_count);
  rows.append_range(data.split.validation_rows);
  std::ranges::sort(rows);
  std::ranges::fill(pilot.label_ids, kNoLabel);
  for (const RowIndex row : rows) pilot.label_ids[row] = data.label_ids[row];
  return pilot;
}

// Of the validation cells with a candidate, the fraction whose highest-scoring one is wrong.
double compute_copy_error_rate(const TrainingData& data, const CandidateBatch& oof_candidates) {
  const Field& field = data.get_target_field();
  std::size_t cell_count = 0;
  std::size_t error_count = 0;
  for (std::size_t i = 0; i < oof_candidates.size(); ++i) {
    if (oof_candidates[i].empty()) continue;
    const Candidate& best = *std::ranges::max_element(oof_candidates[i], {}, &Candidate::score);
    const std::string text = std::isnan(best.number) ? best.text : field.format_value(best.number);
    const LabelId label =
        best.label == kNoLabel ? data.labels.find(field.hash_value(text)) : best.label;
    ++cell_count;
    if (label != data.label_ids[data.split.validation_rows[i]]) ++error_count;
  }
  return divide_or_zero(error_count, cell_count);
}

// The results of the learners whose spec satisfies `is_included`.
template <typename Predicate>
std::vector<NamedFitResult> fit_included_learners(const StageFitter& fitter,
                                                  const TrainingData& data,
                                                  const PriorStageResults& prior,
                                                  Predicate is_included) {
  std::vector<std::vector<FitResult>> results(fitter.specs.size());
  parallel_for(results.size(), [&](std::size_t i) {
    const LearnerSpec& spec = fitter.specs[i];
    if (spec.stage == fitter.stage && is_included(spec) &&
        !(data.observed_rows.empty() && spec.needs_observed_cells))
      results[i] = fitter.learners[i]->fit_predictors(data, prior);
  });
  std::vector<NamedFitResult> named_results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    for (FitResult& result : results[i])
      named_results.push_back({fitter.specs[i].name, std::move(result)});
  }
  return named_results;
}

// Replaces the pilot's `results` of each source that may gain from all rows. Returns whether there
// is one.
bool refit_selected_sources(const StageFitter& fitter, const TrainingData& data,
                            const PriorStageResults& prior, const std::vector<bool>& is_selected,
                            std::vector<NamedFitResult>& results) {
  std::set<std::string> source_names;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_statistical()
            ? is_selected[i]
            : compute_copy_error_rate(data, results[i].result.oof_candidates) >
                  kPilot.max_copy_error_rate)
      source_names.insert(results[i].source_name);
  }
  if (source_names.empty()) return false;
  std::erase_if(results, [&](const NamedFitResult& result) {
    return source_names.contains(result.source_name);
  });
  for (NamedFitResult& result : fit_included_learners(
           fitter, data, prior,
           [&](const LearnerSpec& spec) { return source_names.contains(spec.name); }))
    results.push_back(std::move(result));
  return true;
}

}  // namespace

std::vector<NamedFitResult> StageFitter::fit_learners(const TrainingData& data,
                                                      const PriorStageResults& prior) const {
  return fit_included_learners(*this, data, prior, [](const LearnerSpec&) { return true; });
}

void StageFitter::add_stage(const TrainingData& data, const PriorStageResults& prior,
                            ColumnEnsembleTrainer& trainer) const {
  // Stage 0 has the rules and lookups, which need every key.
  const bool may_use_pilot = stage > 0 &&
                             data.observed_rows.size() >= kPilot.min_observed_row_count &&
                             std::ranges::none_of(specs, [&](const LearnerSpec& spec) {
                               return spec.stage == stage && spec.has_per_call_cost;
                             });
  const std::vector<std::size_t> cells =
      may_use_pilot ? trainer.find_unresolved_validation_cells() : std::vector<std::size_t>();
  if (cells.size() < kPilot.min_unresolved_cell_count) {
    trainer.add_stage(fit_learners(data, prior));
    return;
  }

  std::vector<NamedFitResult> results = fit_learners(create_pilot_data(data), prior);
  std::vector<bool> is_selected = trainer.select_results(results, cells);
  if (refit_selected_sources(*this, data, prior, is_selected, results))
    is_selected = trainer.select_results(results, cells);
  // Even a weak estimate gives a forced fill the mean's error, and not the median's.
  if (data.get_target_field().is_numeric() && !results.empty() &&
      !std::ranges::contains(is_selected, true))
    is_selected.back() = true;

  std::vector<NamedFitResult> copying_results;
  std::vector<NamedFitResult> statistical_results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!is_selected[i]) continue;
    (results[i].is_statistical() ? statistical_results : copying_results)
        .push_back(std::move(results[i]));
  }
  trainer.add_stage(std::move(copying_results));
  if (statistical_results.empty()) return;
  trainer.add_stage(std::move(statistical_results));
  trainer.measure_stage_yield();
}

}  // namespace cellfill
