#include "imputation/batch_imputation.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/parallel.h"
#include "imputation/constraint_enforcement.h"
#include "imputation/plain_methods.h"
#include "imputation/reviewer_decisions.h"

namespace cellfill {
namespace {

constexpr std::size_t kChunkCellCount =
    256;  // Fixed, so results are the same for any thread count.
constexpr int kMaxDependencyDepth = 3;

bool has_missing_dependency(const FillDecision& decision) {
  return decision.constraint == Constraint::missing_dependency;
}

// A copy of the table with the fills that depend on no other missing cell.
Table apply_independent_fills(const Table& table, std::span<const FillDecision> decisions) {
  std::vector<std::vector<std::pair<RowIndex, std::string>>> fills(table.get_column_count());
  for (const FillDecision& decision : decisions) {
    if (decision.is_filled && !has_missing_dependency(decision))
      fills[decision.ensemble->get_column()].emplace_back(decision.row, decision.prediction.text);
  }
  Table filled_table = table;
  for (std::size_t column = 0; column < fills.size(); ++column) {
    if (!fills[column].empty())
      filled_table.columns[column] = table[column].copy_with_cells(fills[column]);
  }
  return filled_table;
}

// `derived` is the cell's prediction in `filled_table`. `row_cells` are the decisions of its row,
// as they were when that table was made.
void recompute_cell(FillDecision& decision, Prediction derived,
                    std::span<const FillDecision> row_cells, const Table& filled_table,
                    const FillPolicy& policy) {
  const ColumnEnsemble& ensemble = *decision.ensemble;
  if (!derived.is_validated_exact()) return;
  const auto is_instructed_fill = [](const FillDecision& cell) {
    return cell.is_instructed && cell.is_filled;
  };
  const bool has_instructed_input = std::ranges::any_of(row_cells, is_instructed_fill);
  if (has_instructed_input && std::ranges::none_of(row_cells, [](const FillDecision& cell) {
        return cell.is_filled && !has_missing_dependency(cell) &&
               cell.prediction.form == Prediction::Form::estimate;
      })) {
    decision = decide_fill(ensemble, decision.row, {.prediction = std::move(derived)}, policy);
    reformat_value(decision, filled_table);
    return;
  }
  // The derived value is as uncertain as its inputs, which the cell's own estimate reflects.
  const bool has_estimate = decision.prediction.form == Prediction::Form::estimate;
  Prediction prediction = has_estimate ? decision.prediction : ensemble.predict_baseline();
  if (!has_estimate)
    prediction.confidence = policy.columns[ensemble.get_column()].median_confidence;
  if (derived.number < prediction.lower_bound || derived.number > prediction.upper_bound) {
    if (!has_instructed_input) return;
    // The estimate was made without that input.
    prediction.lower_bound += derived.number - prediction.number;
    prediction.upper_bound += derived.number - prediction.number;
  }
  prediction.text = derived.text;
  prediction.number = derived.number;
  prediction.supporting_candidates = std::move(derived.supporting_candidates);
  prediction.beats_baseline = true;
  decision = decide_fill(ensemble, decision.row, {.prediction = std::move(prediction)}, policy);
  reformat_value(decision, filled_table);
}

// Derives the cells whose formulas lacked inputs that are now filled, so that a row's fills satisfy
// its formulas. Returns whether any cell was derived.
bool recompute_dependent_cells(std::vector<FillDecision>& decisions, const Table& table,
                               const FillPolicy& policy) {
  std::vector<FillDecision> dependent_cells;
  std::ranges::copy_if(decisions, std::back_inserter(dependent_cells), has_missing_dependency);
  if (dependent_cells.empty()) return false;
  const Table filled_table = apply_independent_fills(table, decisions);
  std::map<std::size_t, std::vector<FillDecision*>> cells_by_column;
  for (FillDecision& cell : dependent_cells)
    cells_by_column[cell.ensemble->get_column()].push_back(&cell);
  for (const auto& cells : cells_by_column | std::views::values) {
    parallel_chunks(cells.size(), kChunkCellCount, [&](std::size_t begin, std::size_t end) {
      std::vector<RowIndex> rows;
      for (std::size_t i = begin; i < end; ++i) rows.push_back(cells[i]->row);
      std::vector<EnsembleResult> results =
          cells[begin]->ensemble->predict_cells(filled_table, rows, {.stage_count = 1});
      for (std::size_t i = 0; i < rows.size(); ++i) {
        recompute_cell(*cells[begin + i], std::move(results[i].prediction),
                       std::ranges::equal_range(decisions, rows[i], {}, &FillDecision::row),
                       filled_table, policy);
      }
    });
  }
  auto recomputed_cell = dependent_cells.begin();
  for (FillDecision& decision : decisions) {
    if (has_missing_dependency(decision)) decision = std::move(*recomputed_cell++);
  }
  return std::ranges::count_if(decisions, has_missing_dependency) < std::ssize(dependent_cells);
}

}  // namespace

std::vector<FillDecision> decide_missing_cells(const InferenceContext& context, const Table& table,
                                               RowIndex begin_row, RowIndex end_row,
                                               const FillPolicy& policy, bool needs_guesses,
                                               PredictionCache* cache) {
  struct Chunk {
    const ColumnEnsemble* ensemble;
    std::vector<RowIndex> rows;
    std::vector<std::size_t> decision_indices;
  };
  std::vector<Chunk> chunks;
  std::vector<std::size_t> open_chunk_indices(context.ensembles.size(), SIZE_MAX);
  std::size_t decision_count = 0;
  for (RowIndex row = begin_row; row < end_row; ++row) {
    for (std::size_t i = 0; i < context.ensembles.size(); ++i) {
      if (!table[context.ensembles[i]->get_column()].is_missing(row)) continue;
      std::size_t& chunk_index = open_chunk_indices[i];
      if (chunk_index == SIZE_MAX ||
          (chunks[chunk_index].rows.size() == kChunkCellCount &&
           !policy.columns[context.ensembles[i]->get_column()].settings.skips_sources())) {
        chunk_index = chunks.size();
        chunks.push_back({context.ensembles[i], {}, {}});
      }
      chunks[chunk_index].rows.push_back(row);
      chunks[chunk_index].decision_indices.push_back(decision_count++);
    }
  }

  std::vector<FillDecision> decisions(decision_count);
  // A budget of LLM calls is spent in one order, whatever the thread count.
  (context.llm_session != nullptr ? serial_for : parallel_for)(chunks.size(), [&](std::size_t c) {
    const auto& [ensemble, rows, decision_indices] = chunks[c];
    const FillPolicy::ColumnPolicy& column = policy.columns[ensemble->get_column()];
    if (column.settings.skips_sources()) {
      std::vector<FillDecision*> cells;
      for (std::size_t i = 0; i < rows.size(); ++i)
        cells.push_back(&(decisions[decision_indices[i]] = {.row = rows[i], .ensemble = ensemble}));
      apply_plain_method(column.settings, table, cells);
      return;
    }
    PredictionOptions options{context.llm_session, column.fills_unsupported};
    if (!column.fill_all && context.llm_session == nullptr) {
      const bool uses_guesses =
          needs_guesses || column.min_confidence || column.has_drifted || policy.reviewer_decisions;
      options.min_yield = uses_guesses ? StageYield::guesses : StageYield::fills;
    }
    const auto predict = [&](std::span<const RowIndex> requested_rows) {
      return ensemble->predict_cells(table, requested_rows, options);
    };
    std::vector<EnsembleResult> results =
        cache == nullptr ? predict(rows)
                         : cache->predict_chunk({ensemble->get_column(), table.positions[rows[0]]},
                                                rows, options.min_yield, predict);
    for (std::size_t i = 0; i < results.size(); ++i) {
      FillDecision& decision = decisions[decision_indices[i]];
      decision = decide_fill(*ensemble, rows[i], std::move(results[i]), policy);
      reformat_value(decision, table);
    }
  });
  for (FillDecision& decision : policy.reviewer_decisions ? decisions : std::span<FillDecision>())
    policy.reviewer_decisions->apply_decision(table, decision, false);
  const auto constrain_cells = [&](bool includes_dependent_cells) {
    std::vector<FillDecision*> cells;
    for (FillDecision& decision : decisions) {
      if (includes_dependent_cells || !has_missing_dependency(decision)) cells.push_back(&decision);
    }
    if (context.constraints != nullptr)
      enforce_constraints(*context.constraints, table, cells, policy);
  };
  // Formulas are evaluated on feasible inputs, and their results are constrained in turn.
  if (std::ranges::any_of(decisions, has_missing_dependency)) constrain_cells(false);
  for (int depth = 0; depth < kMaxDependencyDepth; ++depth) {
    if (!recompute_dependent_cells(decisions, table, policy)) break;
  }
  constrain_cells(true);
  return decisions;
}

}  // namespace cellfill
