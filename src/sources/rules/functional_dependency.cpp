#include "sources/rules/functional_dependency.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tbb/parallel_sort.h>

#include <algorithm>

#include "serialization/archive.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

class FunctionalDependencyPredictor final : public Predictor {
 public:
  FunctionalDependencyPredictor() = default;
  FunctionalDependencyPredictor(const TrainingData& data, const DependencyStats& stats,
                                std::span<const RowIndex> training_rows)
      : key_columns_(stats.key_columns),
        field_(data.get_target_field()),
        group_columns_(stats.group_columns) {
    HashMap<std::pair<LabelCounts, RowIndex>> groups;
    for (const RowIndex row : sort_rows_by_label(data, training_rows)) {
      const ValueHash key = hash_key(data.table, key_columns_, row);
      if (key == 0) continue;
      auto& [counts, example_row] = groups[key];
      counts.add_row(data.label_ids[row]);
      if (counts.top_label == data.label_ids[row]) example_row = row;
    }
    std::size_t exception_count = 0;
    std::size_t repeat_count = 0;
    for (const auto& [key, group] : groups) {
      add_entry(key, group.first, data.table.row_numbers[group.second], stats);
      exception_count += group.first.row_count - group.first.top_count;
      repeat_count += group.first.row_count - 1;
    }
    holds_for_all_keys_ = divide_or_zero(exception_count, repeat_count) <= kMaxExceptionRate;
  }

  // Replaces the sample's entries by those of the whole data set, unless every key value is so
  // frequent that the sample is unlikely to lack one.
  void scan_all_rows(const TrainingData& data, const DependencyStats& stats) {
    if (stats.min_row_count == 1 && std::ranges::none_of(entries_, [](const auto& entry) {
          return entry.second.row_count <= 2;
        }))
      return;
    struct Observation {
      ValueHash key;
      LabelId label;
      std::uint32_t row_number;
      auto operator<=>(const Observation&) const = default;
    };
    std::vector<Observation> observations;
    HashMap<LabelId> unsampled_labels;
    std::vector<std::size_t> columns = key_columns_;
    columns.push_back(data.target_column);
    data.all_rows(columns, [&, keys = make_index_range(key_columns_.size())](const Table& table) {
      const Column& target = table.columns.back();
      for (RowIndex row = 0; row < table.get_row_count(); ++row) {
        const ValueHash key = hash_key(table, keys, row);
        if (key == 0 || !target.is_observed(row)) continue;
        LabelId label = data.labels.find(target.get_key(row));
        if (label == kNoLabel) {
          const auto [entry, is_new] = unsampled_labels.try_emplace(
              target.get_key(row), kFirstUnsampledLabel - std::ssize(unsampled_texts_));
          if (is_new) unsampled_texts_.emplace_back(target.get_text(row));
          label = entry->second;
        }
        observations.push_back({key, label, static_cast<std::uint32_t>(table.row_numbers[row])});
      }
    });

    tbb::parallel_sort(observations);
    entries_.clear();
    for (auto observation = observations.begin(); observation != observations.end();) {
      const ValueHash key = observation->key;
      LabelCounts counts;
      std::uint32_t example_row_number = 0;
      for (; observation != observations.end() && observation->key == key; ++observation) {
        counts.add_row(observation->label);
        if (counts.top_label == observation->label) example_row_number = observation->row_number;
      }
      add_entry(key, counts, example_row_number, stats);
    }
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return key_columns_;
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "same key",
             .kind = OutputKind::copied_value,
             .prior = 4,
             .is_rule = holds_for_all_keys_},
            {.name = "rows with the key",
             .kind = OutputKind::copied_value,
             .prior = 3,
             .is_rule = holds_for_all_keys_}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch(request.rows.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!group_columns_.empty() && hash_key(request.table, group_columns_, request.rows[i]) != 0)
        continue;
      const auto entry = entries_.find(hash_key(request.table, key_columns_, request.rows[i]));
      if (entry == entries_.end()) continue;
      const auto [label, hit_count, row_count, example_row_number] = entry->second;
      Candidate candidate{.provenance = RuleSupport{0, hit_count, row_count, example_row_number}};
      if (label >= 0) {
        candidate.label = label;
      } else {
        candidate.text = unsampled_texts_[kFirstUnsampledLabel - label];
        if (field_.is_numeric() && !field_.is_high_precision)
          candidate.number = field_.parse(candidate.text);
      }
      // The second output adds one disagreeing row, so that it grows with the support.
      for (const std::uint32_t output_index : {0, 1}) {
        candidate.output_index = output_index;
        candidate.score =
            static_cast<float>(square(divide_or_zero(hit_count, row_count + output_index)));
        batch[i].push_back(candidate);
      }
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    return explain_dependency(table, key_columns_, row, std::get<RuleSupport>(candidate.provenance),
                              value);
  }

  void validate(const ModelShape& shape) const override {
    field_.validate();
    for (const std::size_t column : group_columns_) check_model(column < shape.schema.size());
    for (const auto& [key, entry] : entries_) {
      check_model(entry.label >= 0
                      ? std::cmp_less(entry.label, shape.label_count)
                      : entry.label != kNoLabel && std::cmp_less(kFirstUnsampledLabel - entry.label,
                                                                 unsampled_texts_.size()));
    }
  }

  CELLFILL_STORED(key_columns_, field_, entries_, unsampled_texts_, kEndOfFormat1,
                  holds_for_all_keys_, group_columns_)

 private:
  // Values that the training sample lacks get labels that count down from this one.
  static constexpr LabelId kFirstUnsampledLabel = kNoLabel - 1;

  struct Entry {
    LabelId label;
    std::uint32_t hit_count;
    std::uint32_t row_count;
    std::uint32_t example_row_number;
    CELLFILL_STORED(label, hit_count, row_count, example_row_number)
  };

  void add_entry(ValueHash key, const LabelCounts& counts, std::size_t example_row_number,
                 const DependencyStats& stats) {
    if (!has_dominant_label(counts, stats.min_row_count)) return;
    entries_[key] = {counts.top_label, counts.top_count, counts.row_count,
                     static_cast<std::uint32_t>(example_row_number)};
  }

  std::vector<std::size_t> key_columns_;
  Field field_;
  HashMap<Entry> entries_;
  std::vector<std::string> unsampled_texts_;
  bool holds_for_all_keys_ =
      false;  // Otherwise it is a pattern among the observed rows, and no lookup.
  std::vector<std::size_t> group_columns_;  // As in DependencyStats.
};

// Whether the formula computes the target from the key columns alone, without exception.
bool computes_target(const Formula& formula, std::size_t target_column,
                     std::span<const std::size_t> key_columns) {
  return formula.result_column == target_column && formula.match_count == formula.tested_count &&
         std::ranges::all_of(formula.get_columns(), [&](std::size_t column) {
           return column == target_column || std::ranges::contains(key_columns, column);
         });
}

}  // namespace

Evidence explain_dependency(const Table& table, std::span<const std::size_t> key_columns,
                            RowIndex row, const RuleSupport& support, std::string_view value) {
  std::vector<std::string> conditions;
  for (const std::size_t column : key_columns) {
    conditions.push_back(fmt::format("{} is {}", truncate_for_display(table[column].get_name()),
                                     quote_text(table[column].get_text(row))));
  }
  const std::string rows =
      support.row_count == 1
          ? "the one known row"
          : fmt::format("{} of the {} known rows", support.hit_count, support.row_count);
  return {.text = fmt::format("{} where {} {} {}", rows, fmt::join(conditions, " and "),
                              support.hit_count == 1 ? "has" : "have", quote_text(value)),
          .rows = {support.example_row_number}};
}

std::vector<FitResult> fit_functional_dependencies(const TrainingData& data,
                                                   std::span<const KeyColumn> key_columns,
                                                   const FormulaIndex& formulas) {
  std::vector<FitResult> results;
  for (const DependencyStats& stats : find_functional_dependencies(data, key_columns)) {
    const bool needs_scan =
        data.all_rows &&
        std::ranges::none_of(formulas.get_indices(data.target_column), [&](std::size_t index) {
          return computes_target(formulas[index], data.target_column, stats.key_columns);
        });
    results.push_back(cross_fit(data, [&](std::span<const RowIndex> training_rows) {
      const auto predictor =
          std::make_shared<FunctionalDependencyPredictor>(data, stats, training_rows);
      if (needs_scan && training_rows.size() == data.observed_rows.size())
        predictor->scan_all_rows(data, stats);
      return predictor;
    }));
  }
  return results;
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(FunctionalDependencyPredictor, "KeyRule")
