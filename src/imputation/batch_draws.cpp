#include "imputation/batch_draws.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/parallel.h"
#include "constraints/feasible_range.h"
#include "imputation/plain_methods.h"
#include "imputation/value_draws.h"

namespace cellfill {
namespace {

constexpr std::size_t kDrawChunkSize = 256;
constexpr std::size_t kMaxRowAttemptCount = 24;

bool is_not_applicable(const EnsembleResult& result) {
  return result.constraint == Constraint::not_applicable ||
         (result.missingness_rule != nullptr &&
          result.missingness_rule->constraint == Constraint::not_applicable);
}

// Completes a batch one column at a time. Each column is drawn given the earlier ones' draws, so a
// row's cells are coherent, and a rule derives a cell as soon as its inputs have values.
class BatchCompletion {
 public:
  BatchCompletion(const InferenceContext& context, const Table& table,
                  std::span<const RowIndex> rows, const FillPolicy& policy,
                  const DrawRequest& request, std::size_t attempt)
      : context_(context),
        model_(*context.joint_model),
        table_(table),
        policy_(policy),
        drawer_(model_, table, request, attempt) {
    for (FillPolicy::ColumnPolicy& column : policy_.columns) {
      column.has_drifted = column.fill_all = false;
      column.fills_unsupported = true;
    }
    for (const ColumnEnsemble* ensemble : context.ensembles) columns_.push_back({ensemble, {}});
    for (const RowIndex row : rows) {
      for (ColumnState& column : columns_) {
        if (!table[column.ensemble->get_column()].is_missing(row)) continue;
        column.pending_cells.push_back(decisions_.size());
        decisions_.push_back({.row = row, .ensemble = column.ensemble});
      }
    }
    // Keys precede the columns that they determine. The joint model's draws depend on all others,
    // so they are last among the categories and among the numbers.
    std::ranges::stable_sort(columns_, {}, [&](const ColumnState& column) {
      const ColumnEnsemble& ensemble = *column.ensemble;
      const bool is_numeric = ensemble.get_field().is_numeric();
      return std::tuple(is_numeric, !model_.is_drawn_by_ensemble(ensemble.get_column()),
                        (is_numeric ? 1 : -1) * std::ssize(ensemble.get_labels()));
    });
  }

  std::vector<FillDecision> complete() && {
    for (ColumnState& column : columns_) complete_column(column, Step::derive);
    for (ColumnState& column : columns_) complete_column(column, Step::draw_independent);
    // What remains are formulas that lacked inputs. Where none can be evaluated, one is drawn.
    for (ColumnState& column : columns_) {
      while (!column.pending_cells.empty() && derive_pending_cells()) {
      }
      complete_column(column, Step::draw_all);
    }
    withdraw_inapplicable_draws();
    return std::move(decisions_);
  }

 private:
  struct ColumnState {
    const ColumnEnsemble* ensemble;
    std::vector<std::size_t> pending_cells;  // Indices of decisions, ascending.
  };
  enum class Step : std::uint8_t { derive, draw_independent, draw_all };

  bool derive_pending_cells() {
    bool has_progressed = false;
    for (ColumnState& column : columns_) {
      const std::size_t pending_count = column.pending_cells.size();
      complete_column(column, Step::derive);
      has_progressed = has_progressed || column.pending_cells.size() < pending_count;
    }
    return has_progressed;
  }

  [[nodiscard]] std::vector<RowIndex> get_rows(std::span<const std::size_t> cells) const {
    return {std::from_range,
            cells | std::views::transform([&](std::size_t i) { return decisions_[i].row; })};
  }

  void prepare_joint_draws() {
    std::vector<RowIndex> rows;
    for (const ColumnState& column : columns_) {
      if (!model_.is_drawn_by_ensemble(column.ensemble->get_column()))
        rows.append_range(get_rows(column.pending_cells));
    }
    std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
    drawer_.draw_joint_rows(table_, std::move(rows));
  }

  // Returns false if the cell stays pending.
  bool decide_cell(FillDecision& decision, const EnsembleResult& result, Step step) const {
    const ColumnEnsemble& ensemble = *decision.ensemble;
    const Prediction& prediction = result.prediction;
    const bool is_derived = prediction.is_validated_exact() &&
                            prediction.confidence > ensemble.get_thresholds().fill_confidence &&
                            ensemble.is_looked_up_or_derived(prediction);
    const bool is_final = is_not_applicable(result) || is_never_drawn(ensemble);
    if (is_derived || is_final) {
      FillDecision exact = decide_fill(ensemble, decision.row, result, policy_);
      if (exact.is_filled || is_final) {
        decision = std::move(exact);
        reformat_value(decision, table_);
        return true;
      }
    }
    if (step == Step::derive ||
        (step == Step::draw_independent && result.constraint == Constraint::missing_dependency))
      return false;
    drawer_.draw_cell(table_, result.distribution, decision);
    return true;
  }

  [[nodiscard]] bool is_never_drawn(const ColumnEnsemble& ensemble) const {
    return policy_.columns[ensemble.get_column()].is_exact_only ||
           ensemble.get_field().has_unique_values() || ensemble.get_labels().size() == 0;
  }

  void complete_column(ColumnState& column, Step step) {
    if (column.pending_cells.empty()) return;
    const ColumnEnsemble& ensemble = *column.ensemble;
    if (const ColumnSettings& settings = policy_.columns[ensemble.get_column()].settings;
        settings.skips_sources()) {
      std::vector<FillDecision*> cells;
      for (const std::size_t i : std::exchange(column.pending_cells, {}))
        cells.push_back(&decisions_[i]);
      apply_plain_method(settings, table_, cells);
      std::erase_if(cells, [](const FillDecision* cell) { return !cell->is_filled; });
      store_cells(ensemble.get_column(), cells);
      return;
    }
    const bool uses_ensemble = model_.is_drawn_by_ensemble(ensemble.get_column());
    PredictionOptions options{.fills_unsupported = true};
    if (!is_never_drawn(ensemble) && (step == Step::derive || !uses_ensemble))
      options.stage_count = ensemble.has_exact_first_stage() ? 1 : 0;
    if (step != Step::derive && !uses_ensemble && !has_current_joint_draws_) prepare_joint_draws();
    if (step != Step::derive) has_current_joint_draws_ = !uses_ensemble;

    const std::vector<std::size_t> cells = std::exchange(column.pending_cells, {});
    std::vector<std::uint8_t> is_decided(cells.size());
    parallel_chunks(cells.size(), kDrawChunkSize, [&](std::size_t begin, std::size_t end) {
      const std::vector<RowIndex> rows = get_rows(std::span(cells).subspan(begin, end - begin));
      const std::vector<EnsembleResult> results = ensemble.predict_cells(table_, rows, options);
      for (std::size_t i = begin; i < end; ++i) {
        is_decided[i] =
            static_cast<std::uint8_t>(decide_cell(decisions_[cells[i]], results[i - begin], step));
      }
    });

    std::vector<FillDecision*> filled_cells;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (is_decided[i] == 0) column.pending_cells.push_back(cells[i]);
      if (decisions_[cells[i]].is_filled) filled_cells.push_back(&decisions_[cells[i]]);
    }
    if (!filled_cells.empty()) store_cells(ensemble.get_column(), filled_cells);
  }

  // Rows that share a key share the value that it determines, even if none has it observed. Returns
  // the prediction of the first such cell in `first_cells`, or else adds `cell`.
  // `key_columns` are those that determine the cell's column.
  Prediction find_prediction_of_key(const FillDecision& cell,
                                    std::span<const std::size_t> key_columns,
                                    HashMap<const FillDecision*>& first_cells) const {
    for (const std::size_t key_column : key_columns) {
      const ValueHash key = table_[key_column].get_key(cell.row);
      if (key == 0) continue;
      const FillDecision* first_cell =
          first_cells.try_emplace(combine_hashes(key_column, key), &cell).first->second;
      if (first_cell != &cell) return first_cell->prediction;
    }
    return cell.prediction;
  }

  // Moves the drawn numbers to values that the column can take, and adds the cells to the table.
  void store_cells(std::size_t column, std::span<FillDecision* const> cells) {
    const Field& field = table_[column].get_field();
    RangeSolver solver(*context_.constraints, table_, column);
    std::vector<std::pair<RowIndex, std::string>> texts;
    std::vector<std::size_t> key_columns;
    for (const KeyDependency& dependency : model_.key_dependencies) {
      if (dependency.dependent_column == column) key_columns.push_back(dependency.key_column);
    }
    HashMap<const FillDecision*> first_cells;
    for (FillDecision* cell : cells) {
      Prediction& prediction = cell->prediction;
      if (!cell->is_instructed)
        prediction = find_prediction_of_key(*cell, key_columns, first_cells);
      if (field.is_numeric() && prediction.form == Prediction::Form::estimate) {
        const FeasibleRange range = solver.compute_range(cell->row, column, true);
        double value = range.find_nearest_value(range.reflect_value(prediction.number),
                                                solver.get_domain(column), field);
        // Earlier draws, or the observed cells, can leave no feasible value.
        if (std::isnan(value))
          value = FeasibleRange().find_nearest_value(prediction.number, {}, field);
        prediction.number = std::isnan(value) ? cell->ensemble->get_labels()[0].number : value;
        prediction.text = field.format_value(prediction.number);
      }
      if (field.is_numeric()) solver.record_fill(cell->row, column, prediction.number);
      texts.emplace_back(cell->row, prediction.text);
    }
    table_.columns[column] = table_[column].copy_with_cells(texts);
  }

  // A gate that was drawn after a cell can make that cell not applicable.
  void withdraw_inapplicable_draws() {
    for (FillDecision& decision : decisions_) {
      EnsembleResult result{.missingness_rule =
                                decision.ensemble->find_gate_rule(table_, decision.row)};
      if (decision.is_filled && !decision.is_instructed && result.missingness_rule != nullptr)
        decision = decide_fill(*decision.ensemble, decision.row, std::move(result), policy_);
    }
  }

  const InferenceContext& context_;
  const JointModel& model_;
  Table table_;  // With the cells that are decided so far.
  FillPolicy policy_;
  ValueDrawer drawer_;
  std::vector<ColumnState> columns_;
  std::vector<FillDecision> decisions_;
  bool has_current_joint_draws_ = false;
};

// The rows in which a formula, solved from a drawn cell, gave a value off its column's step size.
// `decisions` is sorted by row.
std::vector<RowIndex> find_infeasible_rows(std::span<const FillDecision> decisions) {
  const auto is_drawn = [](const FillDecision& decision) {
    return decision.is_filled && decision.prediction.form == Prediction::Form::estimate;
  };
  const auto is_off_grid = [](const FillDecision& decision) {
    const Field& field = decision.ensemble->get_field();
    const double steps = (decision.prediction.number - field.origin) / field.step;
    return decision.is_filled && decision.prediction.form == Prediction::Form::exact &&
           field.step > 0 && std::abs(steps - std::round(steps)) > 1e-3;
  };
  std::vector<RowIndex> rows;
  for (const auto cells : decisions | std::views::chunk_by([](const auto& a, const auto& b) {
                            return a.row == b.row;
                          })) {
    if (std::ranges::any_of(cells, is_drawn) && std::ranges::any_of(cells, is_off_grid))
      rows.push_back(cells.front().row);
  }
  return rows;
}

}  // namespace

std::vector<FillDecision> draw_missing_cells(const InferenceContext& context, const Table& table,
                                             RowIndex begin_row, RowIndex end_row,
                                             const FillPolicy& policy, const DrawRequest& request) {
  std::vector<RowIndex> rows(std::from_range, std::views::iota(begin_row, end_row));
  std::vector<FillDecision> decisions =
      BatchCompletion(context, table, rows, policy, request, 0).complete();
  // Rejection sampling: a quantity must divide its total into a valid price.
  rows = find_infeasible_rows(decisions);
  for (std::size_t attempt = 1; attempt < kMaxRowAttemptCount && !rows.empty(); ++attempt) {
    std::vector<FillDecision> redrawn =
        BatchCompletion(context, table, rows, policy, request, attempt).complete();
    rows = find_infeasible_rows(redrawn);
    for (auto cell = redrawn.begin(); cell != redrawn.end();) {
      const RowIndex row = cell->row;
      for (FillDecision& decision :
           std::ranges::equal_range(decisions, row, {}, &FillDecision::row))
        decision = std::move(*cell++);
    }
  }
  return decisions;
}

}  // namespace cellfill
