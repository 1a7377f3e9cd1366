#include "sources/rules/small_table_dependency.h"

#include <algorithm>

#include "serialization/archive.h"
#include "sources/rules/functional_dependency.h"
#include "sources/rules/rule_support.h"

namespace cellfill {
namespace {

struct SmallDependencyParameters {
  std::size_t max_observed_count = 12;
  // The odds of the dependency that a key value needs, if it has several observed rows or one.
  double min_odds_for_repeated_key = 3;
  double min_odds_for_single_row = 20;
  // With fewer labels, random rows agree too often for one repeat to be evidence.
  double max_chance_agreement = 1.0 / 3;
};
constexpr SmallDependencyParameters kSmallDependency;

struct KeyValue {
  LabelId label = kNoLabel;
  std::uint32_t row_count = 0;
  std::uint32_t example_row_number = 0;
  CELLFILL_STORED(label, row_count, example_row_number)
};

class SmallTableDependencyPredictor final : public Predictor {
 public:
  SmallTableDependencyPredictor() = default;
  SmallTableDependencyPredictor(std::size_t key_column, HashMap<KeyValue> values, double odds)
      : key_column_(key_column), values_(std::move(values)), odds_(odds) {}

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "same key, few rows", .kind = OutputKind::final_value}};
  }
  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return {key_column_};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    constexpr double max_confidence = 0.95;  // So few rows cannot exclude rare exceptions.
    CandidateBatch batch(request.rows.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto entry = values_.find(request.table[key_column_].get_key(request.rows[i]));
      if (entry == values_.end()) continue;
      const auto [label, row_count, example_row_number] = entry->second;
      batch[i].push_back(
          {.score = static_cast<float>(std::min(max_confidence, odds_ / (1 + odds_))),
           .label = label,
           .provenance = RuleSupport{0, row_count, row_count, example_row_number}});
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    return explain_dependency(table, {&key_column_, 1}, row,
                              std::get<RuleSupport>(candidate.provenance), value);
  }

  void validate(const ModelShape& shape) const override {
    for (const auto& [key, value] : values_)
      check_model(value.label >= 0 && std::cmp_less(value.label, shape.label_count));
  }

  CELLFILL_STORED(key_column_, values_, odds_)

 private:
  std::size_t key_column_ = 0;
  HashMap<KeyValue> values_;
  double odds_ = 0;
};

// The target's label for each value of `key`. Empty if a value has two labels.
HashMap<KeyValue> map_key_values(const TrainingData& data, const Column& key) {
  HashMap<KeyValue> values;
  for (const RowIndex row : data.observed_rows) {
    if (key.is_null(row)) continue;
    KeyValue& value = values[key.get_key(row)];
    if (value.row_count > 0 && value.label != data.label_ids[row]) return {};
    value = {data.label_ids[row], value.row_count + 1,
             static_cast<std::uint32_t>(data.table.row_numbers[row])};
  }
  return values;
}

// The probability that two random observed rows have the same label.
double compute_chance_agreement(const LabelEncoder& labels) {
  std::size_t pair_count = 0;
  for (LabelId label = 0; label < std::ssize(labels); ++label)
    pair_count += std::size_t{labels[label].count} * (labels[label].count - 1);
  return divide_or_zero(pair_count, labels.get_total_count() * (labels.get_total_count() - 1));
}

}  // namespace

std::optional<FitResult> fit_small_table_dependency(const TrainingData& data,
                                                    std::span<const KeyColumn> key_columns) {
  if (data.observed_rows.size() > kSmallDependency.max_observed_count ||
      data.missing_rows.size() > data.observed_rows.size() || data.labels.size() < 2)
    return std::nullopt;
  const double chance_agreement = compute_chance_agreement(data.labels);
  // The prior odds fall with the number of column pairs in which to find a chance dependency.
  const double prior_odds = 1 / square(static_cast<double>(data.table.get_column_count() - 1));
  std::size_t best_column = 0;
  HashMap<KeyValue> best_values;
  double best_odds = 0;
  for (const KeyColumn& key : select_feature_keys(data, key_columns)) {
    if (data.table[key.column].get_field().is_numeric()) continue;
    HashMap<KeyValue> values = map_key_values(data, data.table[key.column]);
    std::size_t repeat_count = 0;
    for (const auto& [hash, value] : values) repeat_count += value.row_count - 1;
    const double odds = prior_odds / std::pow(chance_agreement, repeat_count);
    if (odds <= best_odds) continue;
    best_column = key.column;
    best_values = std::move(values);
    best_odds = odds;
  }
  if (best_odds < kSmallDependency.min_odds_for_single_row) {
    if (best_odds < kSmallDependency.min_odds_for_repeated_key ||
        chance_agreement > kSmallDependency.max_chance_agreement)
      return std::nullopt;
    for (auto entry = best_values.begin(); entry != best_values.end();)
      entry = entry->second.row_count == 1 ? best_values.erase(entry) : std::next(entry);
  }
  return skip_validation(data, std::make_shared<const SmallTableDependencyPredictor>(
                                   best_column, std::move(best_values), best_odds));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(SmallTableDependencyPredictor, "SmallTableDependency")
