#include "ensemble/column_ensemble_trainer.h"

#include <algorithm>

#include "base/random.h"
#include "ensemble/member_selection.h"

namespace cellfill {
namespace {

struct TrainerParameters {
  // An external value with this confidence is reliable enough to train later stages on.
  double min_pseudo_label_confidence = 0.75;
  // External estimates become a feature if this many validation cells have one, and their error is
  // below this fraction of the median's. An unrelated table's would only re-encode its key.
  std::size_t min_stacked_cell_count = 20;
  double max_stacked_error_ratio = 0.85;
  // The fraction of low-confidence guesses at an identifier that are correct by random agreement.
  double chance_accuracy = 0.01;
  // An unresolved cell usually occurs early, so the check stops after a small chunk.
  std::size_t resolution_chunk_size = 64;
  // A column with fewer labels is a closed set, in which a missing cell rarely has a new value.
  std::size_t min_open_label_count = 30;
  std::size_t prior_shift_row_count = 1000;  // Bounds the time of predicting missing cells twice.
  std::size_t min_cells_for_yield = 100;     // Fewer validation cells cannot rule out a fill.
  // A stage only guesses if no validation cell reaches this fraction of the fill threshold.
  double max_guess_confidence_fraction = 0.8;
};
constexpr TrainerParameters kTrainer;

// `estimates` has a value or NaN for each validation row.
bool beats_median(const TrainingData& data, std::span<const float> estimates) {
  std::vector<double> true_values;
  double error = 0;
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    const double true_value = data.get_target().get_number(data.split.validation_rows[i]);
    if (std::isnan(estimates[i] - true_value)) continue;
    true_values.push_back(true_value);
    error += std::abs(estimates[i] - true_value);
  }
  const double median = compute_quantile(true_values, 0.5);
  double median_error = 0;
  for (const double true_value : true_values) median_error += std::abs(true_value - median);
  return error < kTrainer.max_stacked_error_ratio * median_error;
}

}  // namespace

ColumnEnsembleTrainer::ColumnEnsembleTrainer(const TrainingData& data, MissingnessModel missingness)
    : data_(data),
      oof_candidates_(data.split.validation_rows.size()),
      oof_predictions_(data.split.validation_rows.size()) {
  ensemble_.column_ = data.target_column;
  ensemble_.field_ = data.get_target_field();
  ensemble_.labels_ = data.labels;
  ensemble_.missingness_ = std::move(missingness);
  ensemble_.is_requested_ = data.is_requested;
  ensemble_.support_ = TrainingSupport::fit(data);
  if (ensemble_.field_.is_numeric())
    ensemble_.baseline_ = RegressionBlender::fit(data, ensemble_.thresholds_, {}, {});
}

bool ColumnEnsembleTrainer::has_per_call_cost() const {
  return !ensemble_.members_.empty() && ensemble_.members_.back().predictor->has_per_call_cost();
}

void ColumnEnsembleTrainer::add_stage(std::vector<NamedFitResult> results) {
  if (results.empty()) return;
  if (results.back().result.predictor->has_per_call_cost()) fit_prior_shift();
  std::vector<OutputSpec>& specs = ensemble_.specs_;
  for (auto& [source_name, result] : results) {
    const auto& member = ensemble_.members_.emplace_back(source_name, result.predictor,
                                                         static_cast<std::uint32_t>(specs.size()));
    specs.append_range(result.predictor->get_output_specs());
    for (std::size_t i = 0; i < oof_candidates_.size(); ++i)
      member.append_candidates(result.oof_candidates[i], oof_candidates_[i]);
  }
  ColumnEnsemble::CascadeStage stage{
      .member_count = ensemble_.members_.size(),
      .ranker = CandidateRanker::fit(data_, ensemble_.thresholds_, specs, oof_candidates_,
                                     oof_predictions_)};
  if (ensemble_.field_.is_numeric()) {
    // A stage with a per-call cost is blended on the few cells that it predicted.
    CandidateBatch sampled(has_per_call_cost() ? oof_candidates_.size() : 0);
    for (std::size_t i = 0; i < sampled.size(); ++i) {
      if (!results.back().result.oof_candidates[i].empty()) sampled[i] = oof_candidates_[i];
    }
    stage.blender = RegressionBlender::fit(data_, ensemble_.thresholds_, specs,
                                           has_per_call_cost() ? sampled : oof_candidates_);
  }
  ensemble_.stages_.push_back(std::move(stage));
}

bool ColumnEnsembleTrainer::NamedFitResult::is_statistical() const {
  return std::ranges::all_of(result.predictor->get_output_specs(), [](const OutputSpec& spec) {
    return (spec.kind == OutputKind::class_score || spec.kind == OutputKind::point_estimate) &&
           !spec.is_external && !spec.is_rule && spec.constraint == Constraint::none;
  });
}

std::vector<std::size_t> ColumnEnsembleTrainer::find_unresolved_validation_cells() const {
  std::vector<std::size_t> indices = make_index_range(oof_predictions_.size());
  std::erase_if(indices, [&](std::size_t i) {
    return oof_predictions_[i].beats_baseline &&
           oof_predictions_[i].confidence >= ensemble_.thresholds_.early_exit_confidence;
  });
  return indices;
}

std::vector<bool> ColumnEnsembleTrainer::select_results(
    std::span<const NamedFitResult> results, std::span<const std::size_t> cell_indices) const {
  std::vector<OutputSpec> specs = ensemble_.specs_;
  std::vector<ScoredCell> cells;
  for (const std::size_t i : cell_indices)
    cells.push_back({data_.split.validation_rows[i], oof_candidates_[i]});
  std::vector<OutputRange> optional_members;
  for (const NamedFitResult& named : results) {
    const auto first_output_index = static_cast<std::uint32_t>(specs.size());
    specs.append_range(named.result.predictor->get_output_specs());
    if (named.is_statistical())
      optional_members.push_back({first_output_index, static_cast<std::uint32_t>(specs.size())});
    for (std::size_t i = 0; i < cells.size(); ++i) {
      for (const Candidate& candidate : named.result.oof_candidates[cell_indices[i]])
        cells[i].candidates.emplace_back(candidate).output_index += first_output_index;
    }
  }
  const std::vector<bool> is_member_selected =
      select_members(data_, ensemble_.thresholds_, specs, cells, optional_members);
  std::vector<bool> is_selected;
  for (std::size_t member = 0; const NamedFitResult& named : results)
    is_selected.push_back(!named.is_statistical() || is_member_selected[member++]);
  return is_selected;
}

void ColumnEnsembleTrainer::measure_stage_yield() {
  auto& stages = ensemble_.stages_;
  const std::size_t first_member = stages.size() < 2 ? 0 : stages.end()[-2].member_count;
  const std::uint32_t first_output_index = ensemble_.members_[first_member].first_output_index;
  const Field& field = ensemble_.field_;
  std::size_t cell_count = 0;
  double max_confidence = 0;
  bool beats_baseline = false;
  for (std::size_t i = 0; i < oof_candidates_.size(); ++i) {
    if (!oof_candidates_[i].empty() && oof_candidates_[i][0].output_index < first_output_index)
      continue;
    const Prediction prediction =
        field.is_numeric() ? predict_validation_cell(i).prediction : oof_predictions_[i];
    if (prediction.beats_baseline && (field.is_numeric() || field.has_unique_values())) return;
    ++cell_count;
    beats_baseline = beats_baseline || prediction.beats_baseline;
    max_confidence = std::max(max_confidence, prediction.confidence);
  }
  if (cell_count < kTrainer.min_cells_for_yield) return;
  if (!beats_baseline) {
    stages.back().yield = StageYield::none;
  } else if (max_confidence <
             kTrainer.max_guess_confidence_fraction * ensemble_.thresholds_.fill_confidence) {
    stages.back().yield = StageYield::guesses;
  }
}

CandidateBatch ColumnEnsembleTrainer::predict_all_candidates(std::span<const RowIndex> rows) const {
  CandidateBatch candidates(rows.size());
  for (const auto& member : ensemble_.members_) {
    CandidateBatch batch = predict_in_chunks(*member.predictor, {data_.table, rows});
    for (std::size_t i = 0; i < rows.size(); ++i) member.append_candidates(batch[i], candidates[i]);
  }
  return candidates;
}

double ColumnEnsembleTrainer::get_external_value(const CandidateList& candidates) const {
  const CandidateList estimates = ensemble_.select_estimates(candidates, true);
  return estimates.empty() ? kNaN
                           : std::ranges::min_element(estimates, {}, &Candidate::score)->number;
}

std::vector<RowIndex> ColumnEnsembleTrainer::find_looked_up_rows() const {
  const CandidateBatch candidates = predict_all_candidates(data_.missing_rows);
  std::vector<RowIndex> rows;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (!std::isnan(get_external_value(candidates[i]))) rows.push_back(data_.missing_rows[i]);
  }
  return rows;
}

ShiftCorrection::Sample ColumnEnsembleTrainer::create_shift_sample(
    std::span<const RowIndex> rows, const CandidateBatch& candidates) const {
  ShiftCorrection::Sample sample;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double value = get_external_value(candidates[i]);
    CandidateList estimates = ensemble_.select_estimates(candidates[i], false);
    if (std::isnan(value) || estimates.empty()) continue;
    sample.rows.push_back(rows[i]);
    sample.external_values.push_back(value);
    sample.internal_candidates.push_back(std::move(estimates));
  }
  return sample;
}

bool ColumnEnsembleTrainer::can_test_shift() const {
  if (!ensemble_.field_.is_numeric() || ensemble_.shift_correction_ || has_per_call_cost())
    return false;
  std::vector<float> oof_estimates;
  std::size_t estimate_count = 0;
  for (const CandidateList& candidates : oof_candidates_) {
    oof_estimates.push_back(static_cast<float>(get_external_value(candidates)));
    if (!std::isnan(oof_estimates.back())) ++estimate_count;
  }
  if (estimate_count < ShiftCorrection::kMinSampleSize || !beats_median(data_, oof_estimates))
    return false;
  const std::size_t looked_up_count = find_looked_up_rows().size();
  return looked_up_count >= ShiftCorrection::kMinSampleSize &&
         (looked_up_count < data_.missing_rows.size() || !data_.is_transductive);
}

bool ColumnEnsembleTrainer::try_add_corrected_stage(std::vector<NamedFitResult> results) {
  if (results.empty()) return false;
  const std::vector<RowIndex> rows =
      Random(data_.seed).sample(find_looked_up_rows(), ShiftCorrection::kMaxSampleSize);
  ColumnEnsembleTrainer extended = *this;
  extended.add_stage(std::move(results));
  ColumnEnsemble& ensemble = extended.ensemble_;
  CandidateBatch internal_estimates;
  for (const CandidateList& candidates : extended.oof_candidates_)
    internal_estimates.push_back(ensemble.select_estimates(candidates, false));
  ensemble.shift_correction_ = ShiftCorrection::fit(
      data_, ensemble.get_target(),
      RegressionBlender::fit(data_, ensemble.thresholds_, ensemble.specs_, internal_estimates),
      extended.create_shift_sample(data_.split.validation_rows, extended.oof_candidates_),
      extended.create_shift_sample(rows, extended.predict_all_candidates(rows)));
  if (!ensemble.shift_correction_) return false;
  ensemble.corrected_member_count_ = ensemble.members_.size();
  ensemble_ = std::move(ensemble);
  oof_candidates_ = std::move(extended.oof_candidates_);
  oof_predictions_ = std::move(extended.oof_predictions_);
  return true;
}

// Runs once, after the last stage without a per-call cost.
void ColumnEnsembleTrainer::fit_prior_shift() {
  if (has_per_call_cost() || ensemble_.field_.is_numeric() ||
      data_.labels.size() < kTrainer.min_open_label_count)
    return;
  std::vector<double> validation_confidences;
  for (const Prediction& prediction : oof_predictions_)
    validation_confidences.push_back(prediction.confidence);
  std::vector<double> missing_confidences;
  for (const EnsembleResult& result : ensemble_.predict_cells(
           data_.table,
           Random(data_.seed).sample(data_.missing_rows, kTrainer.prior_shift_row_count))) {
    if (result.missingness_rule == nullptr && result.constraint == Constraint::none)
      missing_confidences.push_back(result.prediction.confidence);
  }
  ensemble_.prior_shift_ = PriorShift::fit(validation_confidences, missing_confidences);
}

bool ColumnEnsembleTrainer::are_all_resolved() const {
  for (std::span<const RowIndex> rows = data_.missing_rows; !rows.empty();) {
    const auto chunk = rows.first(std::min(kTrainer.resolution_chunk_size, rows.size()));
    if (!std::ranges::all_of(ensemble_.predict_cells(data_.table, chunk),
                             &EnsembleResult::is_resolved))
      return false;
    rows = rows.subspan(chunk.size());
  }
  return true;
}

void ColumnEnsembleTrainer::collect_external_results(PriorStageResults& prior) const {
  if (std::ranges::none_of(ensemble_.specs_, &OutputSpec::is_external) ||
      !prior.pseudo_labels.empty() || prior.stacked_predictor)
    return;
  const std::vector<EnsembleResult> results =
      ensemble_.predict_cells(data_.table, data_.missing_rows);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Prediction& prediction = results[i].prediction;
    if (ensemble_.is_external(prediction) && results[i].constraint == Constraint::none &&
        prediction.get_quality() >= kTrainer.min_pseudo_label_confidence)
      prior.add_pseudo_label(data_, data_.missing_rows[i], prediction.text);
  }
  choose_stacked_predictor(prior);
}

// Chooses the member with the most external estimates.
void ColumnEnsembleTrainer::choose_stacked_predictor(PriorStageResults& prior) const {
  const auto& members = ensemble_.members_;
  const auto find_estimating_member = [&](const Candidate& candidate) -> std::size_t {
    const OutputSpec& spec = ensemble_.get_output_spec(candidate);
    const bool is_external_estimate = spec.is_external && spec.kind == OutputKind::point_estimate;
    return is_external_estimate ? &ensemble_.find_member(candidate) - members.data()
                                : members.size();
  };
  std::vector<std::size_t> counts(members.size() + 1);
  for (const CandidateList& candidates : oof_candidates_) {
    for (const Candidate& candidate : candidates) ++counts[find_estimating_member(candidate)];
  }
  counts.pop_back();
  const std::size_t member_index = std::ranges::max_element(counts) - counts.begin();
  if (counts[member_index] < kTrainer.min_stacked_cell_count) return;

  std::vector<float> oof_estimates;
  for (const CandidateList& candidates : oof_candidates_) {
    const auto estimate = std::ranges::find(candidates, member_index, find_estimating_member);
    oof_estimates.push_back(estimate == candidates.end() ? kNaNf
                                                         : static_cast<float>(estimate->number));
  }
  if (!beats_median(data_, oof_estimates)) return;
  prior.stacked_predictor = members[member_index].predictor;
  prior.stacked_predictions =
      predict_estimates(*prior.stacked_predictor,
                        {data_.table, make_index_range<RowIndex>(data_.table.get_row_count())});
  for (std::size_t i = 0; i < oof_estimates.size(); ++i)
    prior.stacked_predictions[data_.split.validation_rows[i]] = oof_estimates[i];
}

void ColumnEnsembleTrainer::find_uncertain_cells(PriorStageResults& prior) const {
  const auto* last_stage = ensemble_.stages_.empty() ? nullptr : &ensemble_.stages_.back();
  for (std::size_t i = 0; i < oof_candidates_.size(); ++i) {
    const EnsembleResult result = ensemble_.combine_final_stage(oof_candidates_[i]);
    if (!ensemble_.is_uncertain(result, true)) continue;
    prior.uncertain_cells.push_back(ensemble_.describe_uncertain_cell(
        last_stage, data_.split.validation_rows[i], oof_candidates_[i], result));
  }
  prior.uncertain_missing_count = std::ranges::count_if(
      ensemble_.predict_cells(data_.table, data_.missing_rows), [&](const EnsembleResult& result) {
        return ensemble_.is_uncertain(result, data_.fills_unsupported);
      });
}

ValidationReport ColumnEnsembleTrainer::create_report() const {
  return create_validation_report(ensemble_, data_, oof_candidates_, oof_predictions_);
}

// Whether the target is an identifier, a code or free text that no source predicts.
bool ColumnEnsembleTrainer::is_uninformative() const {
  const Field& field = ensemble_.field_;
  if (!(field.has_unique_values() || field.kind == LogicalType::code) || has_per_call_cost())
    return false;
  std::size_t correct_count = 0;
  for (std::size_t i = 0; i < oof_predictions_.size(); ++i) {
    const Prediction& prediction = oof_predictions_[i];
    if (prediction.text.empty() || field.hash_value(prediction.text) !=
                                       data_.get_target().get_key(data_.split.validation_rows[i]))
      continue;
    if (prediction.confidence > ensemble_.thresholds_.fill_confidence ||
        divide_or_zero(++correct_count, oof_predictions_.size()) > kTrainer.chance_accuracy)
      return false;
  }
  return std::ranges::none_of(ensemble_.specs_, [](const OutputSpec& spec) {
    return spec.is_external || spec.kind == OutputKind::final_value ||
           spec.constraint != Constraint::none;
  });
}

ColumnEnsemble ColumnEnsembleTrainer::finish() && {
  // A saved model must not retain values that it cannot use.
  if (is_uninformative()) {
    ensemble_.members_.clear();
    ensemble_.specs_.clear();
    ensemble_.stages_.clear();
    if (ensemble_.field_.has_unique_values()) ensemble_.labels_ = {};
  }
  fit_prior_shift();
  return std::move(ensemble_);
}

}  // namespace cellfill
