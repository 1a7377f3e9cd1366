#include "sources/llm/llm.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/random.h"
#include "sources/llm/llm_predictor.h"
#include "sources/patterns/dependencies.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Each validation cell and each prompt token has a cost, so these are small.
struct LlmParameters {
  std::size_t max_column_count = 6;
  std::size_t example_count = 4;
  std::size_t max_cell_length = 160;      // In characters.
  std::size_t long_text_bytes = 200;      // A column with a greater mean length is ranked last.
  std::size_t min_group_size = 3;         // Of the second most common value, for a dependency test.
  std::size_t validation_batch_size = 8;  // Early stopping is checked after each batch.
  std::size_t max_validation_count = 24;
  double max_error_ratio = 0.7;  // A numeric reply wins if it reduces the error to this fraction.
};
constexpr LlmParameters kLlm;

std::vector<std::size_t> list_other_columns(const TrainingData& data) {
  std::vector<std::size_t> columns = make_index_range(data.table.get_column_count());
  std::erase_if(columns, [&](std::size_t c) {
    return c == data.target_column || data.table[c].get_field().kind == LogicalType::empty;
  });
  return columns;
}

std::vector<std::size_t> find_dependent_columns(const TrainingData& data,
                                                const DependencyTest& test) {
  const std::vector<Dependency> dependencies =
      find_dependencies(data.table, data.target_column, data.observed_rows, test);
  std::vector<std::size_t> columns = list_other_columns(data);
  std::erase_if(columns, [&](std::size_t c) {
    return !std::ranges::contains(dependencies, data.table[c].get_name(), &Dependency::column);
  });
  return columns;
}

// Prefers dependent columns, then identifiers, which a model may recognize. Long text ranks last.
std::vector<std::size_t> select_prompt_columns(const TrainingData& data) {
  const bool has_groups = data.labels.size() > 1 && data.labels[1].count >= kLlm.min_group_size;
  const std::vector<std::size_t> dependent_columns =
      has_groups ? find_dependent_columns(data, {.seed = data.seed}) : std::vector<std::size_t>();
  std::vector<std::pair<int, std::size_t>> ranked;
  for (const std::size_t c : list_other_columns(data)) {
    std::size_t byte_count = 0;
    for (RowIndex row = 0; row < data.table.get_row_count(); ++row)
      byte_count += data.table[c].get_text(row).size();
    const Field& field = data.table[c].get_field();
    const int rank = std::ranges::contains(dependent_columns, c)
                         ? 0
                         : (field.has_numbers() ? 3 : (field.has_unique_values() ? 1 : 2));
    ranked.emplace_back(byte_count > kLlm.long_text_bytes * data.table.get_row_count() ? 4 : rank,
                        c);
  }
  keep_top_k(ranked, kLlm.max_column_count, std::less());
  std::vector<std::size_t> columns;
  for (const auto [rank, column] : ranked) {
    if (rank <= ranked[0].first + 2) columns.push_back(column);
  }
  std::ranges::sort(columns);
  return columns;
}

struct WinLossCounts {
  std::size_t cell_count = 0;
  std::size_t llm_win_count =
      0;  // Correct replies; for a numeric column, those with a clearly lower error.
  std::size_t baseline_win_count = 0;  // The same count for the earlier stages' best guesses.

  void add_cell(const TrainingData& data, const UncertainCell& uncertain_cell,
                const CandidateList& candidates) {
    ++cell_count;
    const Column& column = data.get_target();
    if (data.get_target_field().is_numeric()) {
      const auto compute_error = [&](double number) {
        return std::abs(number - column.get_number(uncertain_cell.row));
      };
      const bool is_closer =
          !candidates.empty() &&
          compute_error(candidates[0].number) <
              kLlm.max_error_ratio *
                  compute_error(data.get_target_field().parse(uncertain_cell.best_guess));
      ++(is_closer ? llm_win_count : baseline_win_count);
      return;
    }
    llm_win_count +=
        !candidates.empty() && candidates[0].label == data.label_ids[uncertain_cell.row] ? 1 : 0;
    baseline_win_count += column.get_field().hash_value(uncertain_cell.best_guess) ==
                                  column.get_key(uncertain_cell.row)
                              ? 1
                              : 0;
  }
};

class LlmLearner final : public Learner {
 public:
  LlmLearner(std::shared_ptr<LlmSession> llm_session, std::shared_ptr<WarningLog> warning_log)
      : llm_session_(std::move(llm_session)), warning_log_(std::move(warning_log)) {}

  [[nodiscard]] std::vector<FitResult> fit_predictors(
      const TrainingData& data, const PriorStageResults& prior) const override {
    const std::vector<std::size_t> columns = select_prompt_columns(data);
    // An empty column is filled only if the user requested it, and a free text column never.
    if (columns.empty() || (data.observed_rows.empty() && !data.is_requested) ||
        data.get_target_field().kind == LogicalType::text)
      return {};
    const auto predictor = std::make_shared<LlmPredictor>(
        data,
        ExampleSelector(data, columns,
                        {.count = kLlm.example_count, .max_cell_length = kLlm.max_cell_length}),
        LlmPredictor::Style::chat);
    FitResult fit_result{predictor, CandidateBatch(data.split.validation_rows.size())};
    if (data.observed_rows.empty()) return {fit_result};

    std::vector<UncertainCell> uncertain_cells = prior.uncertain_cells;
    Random(data.seed).shuffle(uncertain_cells);
    uncertain_cells.resize(std::min(
        uncertain_cells.size(), std::clamp(2 * prior.uncertain_missing_count,
                                           kLlm.validation_batch_size, kLlm.max_validation_count)));
    WinLossCounts counts;
    while (counts.cell_count < uncertain_cells.size()) {
      const auto cells =
          std::span(uncertain_cells)
              .subspan(counts.cell_count, std::min(kLlm.validation_batch_size,
                                                   uncertain_cells.size() - counts.cell_count));
      std::vector<RowIndex> rows;
      for (const UncertainCell& cell : cells) rows.push_back(cell.row);
      CandidateBatch batch = predictor->predict_candidates({.table = data.table,
                                                            .rows = rows,
                                                            .mask = data.split.get_mask(),
                                                            .uncertain_cells = cells,
                                                            .llm_session = llm_session_.get()});
      for (std::size_t i = 0; i < cells.size(); ++i) {
        counts.add_cell(data, cells[i], batch[i]);
        fit_result
            .oof_candidates[std::ranges::lower_bound(data.split.validation_rows, cells[i].row) -
                            data.split.validation_rows.begin()] = std::move(batch[i]);
      }
      if (!llm_session_->is_dry_run() &&
          (counts.llm_win_count == 0 || counts.llm_win_count + 1 < counts.baseline_win_count))
        break;
    }
    const char* outcome = data.get_target_field().is_numeric() ? "clearly nearer" : "right";
    const std::string summary = fmt::format("{} on {} of {} doubtful known cells", outcome,
                                            counts.llm_win_count, counts.cell_count);
    predictor->set_validation_summary(summary);
    if (llm_session_->is_dry_run() ||
        counts.llm_win_count >
            counts.baseline_win_count + (counts.cell_count > kLlm.validation_batch_size ? 2 : 1))
      return {fit_result};
    if (llm_session_->get_usage().failure.empty()) {
      warning_log_->add_note(fmt::format(
          "{}: the LLM was {}, and the other sources on {}, so it was not used.",
          truncate_for_display(data.get_target_field().name), summary, counts.baseline_win_count));
    }
    return {};
  }

 private:
  std::shared_ptr<LlmSession> llm_session_;
  std::shared_ptr<WarningLog> warning_log_;
};

class LdiLearner final : public Learner {
 public:
  LdiLearner(const LdiOptions& options, std::shared_ptr<WarningLog> warning_log)
      : options_(options), warning_log_(std::move(warning_log)) {}

  [[nodiscard]] std::vector<FitResult> fit_predictors(
      const TrainingData& data, const PriorStageResults& /*prior*/) const override {
    if (data.observed_rows.empty() && !data.is_requested) return {};
    std::vector<std::size_t> columns;
    if (!options_.all_columns)
      columns =
          find_dependent_columns(data, {options_.p, options_.q, options_.m, options_.n, data.seed});
    const char* reason =
        columns.empty() && !options_.all_columns ? "no column passes the (p,q) test, so " : "";
    if (columns.empty()) columns = list_other_columns(data);
    std::vector<std::string> names;
    for (const std::size_t column : columns)
      names.push_back(truncate_for_display(data.table[column].get_name()));
    warning_log_->add_note(fmt::format("{}: {}the prompts show {}.",
                                       truncate_for_display(data.get_target_field().name), reason,
                                       fmt::join(names, ", ")));
    ExampleSelector examples(
        data, columns, {.count = options_.k, .is_random = options_.random_rows, .seed = data.seed});
    return {{std::make_shared<const LlmPredictor>(data, std::move(examples),
                                                  LlmPredictor::Style::paper),
             CandidateBatch(data.split.validation_rows.size())}};
  }

 private:
  LdiOptions options_;
  std::shared_ptr<WarningLog> warning_log_;
};

}  // namespace

std::unique_ptr<Learner> create_llm_learner(std::shared_ptr<LlmSession> llm_session,
                                            std::shared_ptr<WarningLog> warning_log) {
  return std::make_unique<LlmLearner>(std::move(llm_session), std::move(warning_log));
}

std::unique_ptr<Learner> create_ldi_learner(const LdiOptions& options,
                                            std::shared_ptr<WarningLog> warning_log) {
  return std::make_unique<LdiLearner>(options, std::move(warning_log));
}

}  // namespace cellfill
