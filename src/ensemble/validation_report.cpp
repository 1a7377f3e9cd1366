#include "ensemble/validation_report.h"

#include <map>

namespace cellfill {
namespace {

constexpr std::size_t kMaxCellCount = 1000;

// The number of correct texts, or the sum of the absolute errors of numbers.
struct ScoreSum {
  std::size_t count = 0;
  double total = 0;

  void add_value(const TrainingData& data, RowIndex row, std::string_view text, double number) {
    const Column& target = data.get_target();
    const Field& field = target.get_field();
    if (field.is_numeric() ? std::isnan(number) : text.empty()) return;
    ++count;
    total += field.is_numeric() ? std::abs(number - target.get_number(row))
                                : (field.hash_value(text) == target.get_key(row) ? 1 : 0);
  }
  void add_candidate(const TrainingData& data, RowIndex row, const Candidate& candidate) {
    if (candidate.label != kNoLabel) {
      add_value(data, row, data.labels[candidate.label].text, data.labels[candidate.label].number);
    } else if (std::isnan(candidate.number)) {
      add_value(data, row, candidate.text, kNaN);
    } else {
      add_value(data, row, data.get_target_field().format_value(candidate.number),
                candidate.number);
    }
  }
};

}  // namespace

ValidationReport create_validation_report(const ColumnEnsemble& ensemble, const TrainingData& data,
                                          const CandidateBatch& oof_candidates,
                                          std::span<const Prediction> oof_predictions) {
  const Field& field = data.get_target_field();
  const Prediction baseline = ensemble.predict_baseline();
  ValidationReport report;
  std::map<std::uint32_t, ScoreSum> output_sums;
  ScoreSum ensemble_sum;
  ScoreSum baseline_sum;
  const std::size_t stride = (oof_candidates.size() / kMaxCellCount) + 1;
  for (std::size_t i = 0; i < oof_candidates.size(); i += stride, ++report.cell_count) {
    const RowIndex row = data.split.validation_rows[i];
    std::map<std::uint32_t, const Candidate*> best_by_output;
    for (const Candidate& candidate : oof_candidates[i]) {
      const Candidate*& best = best_by_output[candidate.output_index];
      if (best == nullptr || candidate.score > best->score) best = &candidate;
    }
    for (const auto [output_index, candidate] : best_by_output)
      output_sums[output_index].add_candidate(data, row, *candidate);

    const Prediction prediction = field.is_numeric()
                                      ? ensemble.combine_final_stage(oof_candidates[i]).prediction
                                      : oof_predictions[i];
    ensemble_sum.add_value(data, row, prediction.text, prediction.number);
    baseline_sum.add_value(data, row, baseline.text, baseline.number);
    if (prediction.text.empty()) continue;
    report.cells.push_back({data.label_ids[row], prediction.text, prediction.number,
                            field.hash_value(prediction.text) == data.get_target().get_key(row)});
  }

  // Each source is represented by its most useful output.
  const double baseline_error = divide_or_zero(baseline_sum.total, baseline_sum.count);
  const auto compute_gain = [&](const ScoreSum& sum) {
    return field.is_numeric() ? (baseline_error * static_cast<double>(sum.count)) - sum.total
                              : sum.total;
  };
  std::map<std::string, ScoreSum> source_sums;
  for (const auto& [output_index, sum] : output_sums) {
    ScoreSum& best = source_sums[ensemble.get_source_name({.output_index = output_index})];
    if (sum.count > 0 && (best.count == 0 || compute_gain(sum) > compute_gain(best))) best = sum;
  }
  const auto add_score = [&](const std::string& name, const ScoreSum& sum) {
    if (sum.count == 0) return;
    report.source_scores.push_back(
        {name, divide_or_zero(sum.count, report.cell_count), divide_or_zero(sum.total, sum.count)});
  };
  add_score("all", ensemble_sum);
  for (const auto& [name, sum] : source_sums) add_score(name, sum);
  add_score(field.is_numeric() ? "median" : "mode", baseline_sum);
  return report;
}

}  // namespace cellfill
