#pragma once

#include <deque>
#include <map>
#include <memory>

#include "api/dataset.h"
#include "api/plain_method_table.h"
#include "imputation/batch_draws.h"
#include "imputation/prediction_cache.h"
#include "report/summary_builder.h"

namespace cellfill {

// One pass over a dataset that decides its missing cells on demand. Other threads decide the next
// few batches while the caller writes. It must be used and destroyed within one run_with_threads().
class FillRun {
 public:
  struct Listeners {
    OutputFile* evidence = nullptr;
    std::function<void(const Explanation&)> on_gap;
    // Receives all the decisions of some rows at a time.
    std::function<void(const Table&, std::span<const FillDecision>)> on_decisions;
  };

  // All arguments must outlive the run. With `writes_formulas`, a missing cell in a column of
  // formulas gets a formula in place of a predicted value. With `draw_request`, the values are
  // random draws.
  FillRun(const Dataset& dataset, const InferenceContext& context, const FillPolicy& policy,
          const Progress& progress, Listeners listeners, bool writes_formulas = true,
          std::optional<DrawRequest> draw_request = {});
  FillRun(const FillRun&) = delete;
  FillRun& operator=(const FillRun&) = delete;
  ~FillRun();

  // Sets CellPatch::note in the cells of later calls. Notes as text stop at a limit that finish()
  // reports.
  void enable_notes(NoteFormat format) { note_format_ = format; }
  // Shares predictions with the dataset's other runs. `cache` must outlive the run.
  void set_prediction_cache(PredictionCache& cache) { prediction_cache_ = &cache; }
  // Implements TablePatch::take_cells.
  std::vector<CellPatch> take_cells(std::size_t end);
  // Decides the remaining missing cells, and adds the columns and the findings to `summary`.
  void finish(Summary& summary);
  [[nodiscard]] std::size_t count_estimates() const { return summary_builder_.count_estimates(); }

 private:
  // For a column whose plain method may need a neighbor in another batch.
  struct ColumnNeighbors {
    PlainMethodTable all_rows;
    NeighborFiller filler{all_rows.settings, all_rows.table, 0};

    ColumnNeighbors(const Dataset& dataset, std::size_t column, const ColumnSettings& settings)
        : all_rows(dataset, column, settings) {}
  };
  struct BatchResult;
  class BatchTask;
  [[nodiscard]] BatchResult decide_batch(std::size_t batch) const;
  void reject_fill_of_zero_blank(FillDecision& decision, const Table& table) const;
  void apply_column_formula(FillDecision& decision, const Table& table) const;
  void add_notes(BatchResult& result);
  void start_batches();
  [[nodiscard]] BatchResult take_next_batch();
  void process_next_batch();
  void restore_input_order();

  const Dataset& dataset_;
  const InferenceContext& context_;
  const FillPolicy& policy_;
  const Progress& progress_;
  Listeners listeners_;
  bool writes_formulas_;
  std::optional<DrawRequest> draw_request_;
  PredictionCache* prediction_cache_ = nullptr;
  NoteFormat note_format_ = NoteFormat::none;
  std::size_t requested_note_count_ = 0;  // Includes those past the limit.
  std::map<std::size_t, ColumnNeighbors> neighbors_by_column_;
  std::size_t next_batch_ = 0;
  std::size_t decided_row_count_ = 0;
  std::deque<CellPatch> pending_cells_;
  std::vector<Explanation> unsorted_explanations_;  // Of a reordered dataset, until its last batch.
  SummaryBuilder summary_builder_;
  // In batch order. It is the last member, so the tasks end before the others are destroyed.
  std::deque<std::unique_ptr<BatchTask>> started_batches_;
};

}  // namespace cellfill
