#pragma once

#include "api/fill_run.h"

namespace cellfill {

// Throws UsageError if FillOptions::imputations is past its limit.
void check_imputation_count(const FillOptions& options);
// Throws UsageError for an option or a column name that multiple imputation cannot work with.
void check_draw_options(const FillOptions& options, const Dataset& dataset);
void check_draw_outputs(const OutputOptions& output, bool is_in_place);

// Multiple imputation: one FillRun for each imputation, of which one exists at a time.
class DrawRun {
 public:
  using Listener = std::function<void(const Table&, std::span<const FillDecision>,
                                      std::size_t imputation_index)>;

  // The references must outlive the run. Requires `context.joint_model`.
  DrawRun(const Dataset& dataset, const InferenceContext& context, const FillPolicy& policy,
          const FillOptions& options, Listener on_decisions);
  DrawRun(const DrawRun&) = delete;
  DrawRun& operator=(const DrawRun&) = delete;

  // Implements LongTable::DrawSource.
  std::vector<CellPatch> take_cells(std::size_t imputation_index, std::size_t end_row);
  // Draws the remaining imputations, and adds the columns, the findings and the sampler's outcome
  // to `summary`. A column's counts are those of the imputation that left the most cells empty.
  void finish(Summary& summary);

 private:
  FillRun& get_current_run();
  // Completes the imputations before `imputation_index`.
  void advance_to(std::size_t imputation_index);

  const Dataset& dataset_;
  const InferenceContext& context_;
  const FillPolicy& policy_;
  const FillOptions& options_;
  Listener on_decisions_;
  Progress progress_;  // Reports one imputation's progress as a part of the whole.
  std::size_t imputation_index_ = 0;
  std::optional<FillRun> run_;
  Summary totals_;
};

}  // namespace cellfill
