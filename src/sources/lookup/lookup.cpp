#include "sources/lookup/lookup.h"

#include <algorithm>
#include <map>

#include "base/option_text.h"
#include "sources/lookup/join_selection.h"
#include "sources/lookup/lookup_predictor.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Fits the lookups of the columns that share one LookupRequest.
class RequestLearner {
 public:
  RequestLearner(const Table& table, const LookupOptions& options,
                 std::shared_ptr<const LakeSearch> search, std::shared_ptr<WarningLog> warning_log)
      : table_(table),
        request_(LookupRequest::create(options, table)),
        search_(std::move(search)),
        warning_log_(std::move(warning_log)) {}

  [[nodiscard]] std::vector<FitResult> fit_predictors(const TrainingData& data) const {
    if (std::ranges::contains(request_.key, data.target_column,
                              [](const auto& named) { return named.part.column; }))
      return {};
    JoinSelection joins = select_joins(*search_, data, request_);
    std::vector<FitResult> results;
    bool has_shared_key = !joins.table_sets.empty();
    // Without observed cells, several keys cannot be weighted.
    const auto fit_table_set = [&](MatchedTableSet& table_set) {
      has_shared_key = has_shared_key || !table_set.tables.empty();
      if (data.observed_rows.empty() && !results.empty()) return;
      table_set.add_typo_matches(table_);
      if (auto result = fit_lookup_predictor(data, table_set))
        results.push_back(std::move(*result));
    };
    std::vector<std::size_t> name_columns;
    if (joins.ambiguity.empty()) name_columns = find_name_columns(data);
    for (MatchedTableSet& table_set : joins.table_sets) {
      if (table_set.key == LookupKey{{table_set.key[0].column}} &&
          std::erase(name_columns, table_set.key[0].column) > 0)
        add_name_matches(data, table_set);
      fit_table_set(table_set);
    }
    for (const std::size_t column : name_columns) {
      if (data.observed_rows.empty() && !results.empty()) break;
      MatchedTableSet table_set{.key = {{column}}};
      add_name_matches(data, table_set);

      fit_table_set(table_set);
    }
    results.empty() ? report_unused_lake(data, joins, has_shared_key)
                    : warning_log_->discard_default_note();
    return results;
  }

 private:
  // The columns whose texts are searched in the lake's index.
  [[nodiscard]] std::vector<std::size_t> find_name_columns(const TrainingData& data) const {
    if (request_.key.size() > 1) return {};
    std::vector<std::size_t> columns =
        request_.key.empty() ? find_key_candidates(data) : std::vector{request_.key[0].part.column};
    std::erase_if(columns, [&](std::size_t column) {
      return request_.key.empty() && !can_determine_target(data, column);
    });
    return columns;
  }

  // Adds the tables that contain the key's names. They replace those joined by the same column,
  // because they also match similar names.
  void add_name_matches(const TrainingData& data, MatchedTableSet& table_set) const {
    MatchedTableSet matches =
        search_->find_tables(table_, table_set.key[0].column, data.target_column);
    const bool is_untested_number =
        data.observed_rows.size() < kMinRowsToValidateKey &&
        KeyPart::create(table_, matches.key[0].column).form != KeyPart::Form::name;
    std::erase_if(matches.tables, [&](MatchedTable& table) {
      const MatchedTable* joined = table_set.find_table(table.relation);
      table.value_column =
          joined != nullptr ? joined->value_column : request_.find_value_column(table.relation);
      const std::string lake_name = request_.key.empty() ? "" : request_.key[0].lake_name;
      return (is_untested_number && table.relation.local) ||
             (!request_.lake_column.empty() && !table.value_column) ||
             (!lake_name.empty() &&
              !is_same_name(lake_name, table.relation.header[table.key_column])) ||
             (joined != nullptr && data.observed_rows.empty() &&
              joined->key_column != table.key_column);
    });
    for (MatchedTable& table : table_set.tables) {
      if (std::ranges::none_of(matches.tables, [&](const MatchedTable& other) {
            return is_same_table(other.relation, table.relation) &&
                   other.key_column == table.key_column;
          }))
        matches.tables.push_back(std::move(table));
    }
    table_set = std::move(matches);
  }

  // A column gets its own note if the lake seems to be meant for it.
  void report_unused_lake(const TrainingData& data, const JoinSelection& joins,
                          bool has_shared_key) const {
    if (!data.is_requested && joins.value_table.empty() && request_.key.empty() &&
        request_.lake_column.empty()) {
      warning_log_->set_default_note(
          "The lake was not used: none of its tables both shares a key with this one and has the "
          "values of a column with gaps. Name them with " +
          cite_option("--on") + " and " + cite_option("--lake-column") + '.');
      return;
    }
    const std::string table = truncate_for_display(joins.value_table, 300);
    std::string reason = joins.ambiguity;
    if (!reason.empty()) {
      reason += '.';
    } else if (joins.value_table.empty() && !request_.lake_column.empty()) {
      reason = "it has no column " + quote_text(request_.lake_column) + '.';
    } else if (joins.value_table.empty()) {
      reason =
          "no table with the key has a column of that name, or one that agrees with the observed "
          "cells. Name one with " +
          cite_option("--lake-column") + '.';
    } else if (has_shared_key) {
      reason = "the observed cells do not agree with the values in " + table + '.';
    } else if (request_.key.empty()) {
      reason = "no key is shared with " + table + ". Name one with " + cite_option("--on") + '.';
    } else {
      reason = "no value of the key that " + cite_option("--on") + " names is in " + table + '.';
    }
    warning_log_->add_note(truncate_for_display(data.get_target_field().name) +
                           ": the lake was not used, as " + reason);
    warning_log_->discard_default_note();
  }

  const Table& table_;
  LookupRequest request_;
  std::shared_ptr<const LakeSearch> search_;
  std::shared_ptr<WarningLog> warning_log_;
};

class LookupLearner final : public Learner {
 public:
  LookupLearner(const Table& table, const FillOptions& options,
                const std::shared_ptr<const LakeSearch>& search,
                const std::shared_ptr<WarningLog>& warning_log)
      : default_learner_(table, options.lookup, search, warning_log) {
    std::map<std::string, LookupOptions> lookups;  // By normalized column name.
    for (const ColumnOptions& entry : options.column_options) {
      if (entry.on.empty() && entry.lake_column.empty()) continue;
      LookupOptions& lookup = lookups[normalize_text(entry.name)];
      lookup.on.append_range(entry.on);
      if (!entry.lake_column.empty()) lookup.lake_column = entry.lake_column;
    }
    for (auto& [name, lookup] : lookups) {
      if (lookup.on.empty()) lookup.on = options.lookup.on;
      if (!options.lookup.lake_column.empty()) lookup.lake_column = options.lookup.lake_column;
      column_learners_.try_emplace(name, table, lookup, search, warning_log);
    }
  }

  [[nodiscard]] std::vector<FitResult> fit_predictors(
      const TrainingData& data, const PriorStageResults& /*prior*/) const override {
    const auto learner = column_learners_.find(normalize_text(data.get_target_field().name));
    return (learner == column_learners_.end() ? default_learner_ : learner->second)
        .fit_predictors(data);
  }

 private:
  RequestLearner default_learner_;
  std::map<std::string, RequestLearner> column_learners_;  // By normalized column name.
};

}  // namespace

std::unique_ptr<Learner> create_lookup_learner(const Table& table, const FillOptions& options,
                                               const std::shared_ptr<const LakeSearch>& search,
                                               const std::shared_ptr<WarningLog>& warning_log) {
  return std::make_unique<LookupLearner>(table, options, search, warning_log);
}

}  // namespace cellfill
