#include "imputation/drift.h"

#include <fmt/format.h>

#include <map>

#include "base/option_text.h"
#include "base/random.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct DriftParameters {
  std::size_t max_sample_count = 300;
  // The accuracy must fall short by this margin, and by this many standard errors.
  double min_accuracy_drop = 0.25;
  double min_z_score = 4;
  double interval_coverage = 0.9;
  double min_stable_accuracy = 0.95;
  std::size_t min_stable_count = 5;
};
constexpr DriftParameters kDrift;

// Gives each of `rows` the null cells of one of `missing_rows`, except in the target column.
Table copy_null_patterns(const Table& table, std::size_t target_column,
                         std::span<const RowIndex> rows, std::span<const RowIndex> missing_rows) {
  Table masked_table = table;
  for (std::size_t column = 0; column < table.get_column_count(); ++column) {
    for (std::size_t i = 0; i < rows.size() && column != target_column; ++i) {
      if (table[column].is_null(missing_rows[i % missing_rows.size()]))
        masked_table.columns[column].mask_cell(rows[i]);
    }
  }
  return masked_table;
}

// The expected and the actual number of correct predictions.
struct DriftScore {
  std::size_t count = 0;
  double expected_count = 0;
  double variance = 0;
  std::size_t correct_count = 0;

  void add_cell(double probability, bool is_correct) {
    ++count;
    expected_count += probability;
    variance += (probability * (1 - probability)) + 0.02;  // No stated probability is exact.
    correct_count += is_correct ? 1 : 0;
  }
  [[nodiscard]] bool is_clearly_worse() const {
    const double shortfall = expected_count - static_cast<double>(correct_count);
    return divide_or_zero(shortfall, count) > kDrift.min_accuracy_drop &&
           shortfall > kDrift.min_z_score * std::sqrt(variance);
  }
};

}  // namespace

std::optional<ColumnDrift> detect_drift(const ColumnEnsemble& ensemble, const Table& table) {
  const Column& target = table[ensemble.get_column()];
  Random random(0);
  const auto rows = random.sample(target.get_observed_rows(), kDrift.max_sample_count);
  const auto missing_rows = random.sample(target.get_null_rows(), kDrift.max_sample_count);
  if (rows.empty()) return std::nullopt;
  const Table masked_table =
      missing_rows.empty() ? table
                           : copy_null_patterns(table, ensemble.get_column(), rows, missing_rows);

  // Each exact rule is also scored alone, since a formula that holds would hide a stale lookup.
  DriftScore total;
  std::map<std::uint32_t, DriftScore> output_scores;  // By output index.
  const std::vector<EnsembleResult> results = ensemble.predict_cells(masked_table, rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Prediction& prediction = results[i].prediction;
    if (!prediction.beats_baseline || prediction.bypasses_threshold) continue;
    const double number = target.get_number(rows[i]);
    if (prediction.form == Prediction::Form::estimate) {
      total.add_cell(kDrift.interval_coverage,
                     number >= prediction.lower_bound && number <= prediction.upper_bound);
      continue;
    }
    const bool is_correct =
        number == prediction.number ||
        target.get_field().hash_value(prediction.text) == target.get_key(rows[i]);
    total.add_cell(prediction.confidence, is_correct);
    for (const Candidate& candidate : prediction.supporting_candidates) {
      if (ensemble.get_output_spec(candidate).is_rule)
        output_scores[candidate.output_index].add_cell(prediction.confidence, is_correct);
    }
  }

  const DriftScore* worse = total.is_clearly_worse() ? &total : nullptr;
  ColumnDrift drift;
  for (const auto& [output_index, score] : output_scores) {
    if (worse == nullptr && score.is_clearly_worse()) worse = &score;
    if (score.count >= kDrift.min_stable_count &&
        divide_or_zero(score.correct_count, score.count) >= kDrift.min_stable_accuracy)
      drift.stable_outputs.insert(output_index);
  }
  if (worse == nullptr) return std::nullopt;
  drift.tested_count = worse->count;
  drift.expected_accuracy = divide_or_zero(worse->expected_count, worse->count);
  drift.accuracy = divide_or_zero(worse->correct_count, worse->count);
  return drift;
}

std::string describe_drift(const std::string& column_name, const ColumnDrift& drift,
                           bool fill_all) {
  return fmt::format(
      "{} has drifted: the model is correct on {:.0f}% of {} observed cells of this table, and "
      "expected {:.0f}%. Fit it again{}.",
      truncate_for_display(column_name), 100 * drift.accuracy, drift.tested_count,
      std::min(99.0, 100 * drift.expected_accuracy),
      fill_all ? "; its fills are unreliable"
               : ", or add " + cite_option("--fill-all") + " to fill it anyway");
}

}  // namespace cellfill
