#pragma once

#include <string>
#include <vector>

#include "ensemble/column_ensemble.h"
#include "ensemble/validation_report.h"
#include "predictor/learner.h"

namespace cellfill {

// Builds a ColumnEnsemble one cascade stage at a time.
class ColumnEnsembleTrainer {
 public:
  // `data` outlives the trainer.
  explicit ColumnEnsembleTrainer(const TrainingData& data, MissingnessModel missingness = {});

  struct NamedFitResult {
    std::string source_name;
    FitResult result;

    // Whether it only scores labels or estimates numbers, and neither copies nor constrains a
    // value.
    [[nodiscard]] bool is_statistical() const;
  };
  // Fits a ranker and a blender on these predictors and the earlier stages'. Does nothing if there
  // are none.
  void add_stage(std::vector<NamedFitResult> results);
  // The indices of the validation cells that a further stage would predict.
  [[nodiscard]] std::vector<std::size_t> find_unresolved_validation_cells() const;
  // For each of `results`: false if it is statistical, and the validation cells at `cell_indices`
  // are predicted as well without it.
  [[nodiscard]] std::vector<bool> select_results(std::span<const NamedFitResult> results,
                                                 std::span<const std::size_t> cell_indices) const;
  // Sets the StageYield of the last stage, whose members are statistical. It needs thousands of
  // validation cells, because outcomes that none of them has are ruled out.
  void measure_stage_yield();
  // Whether the stages so far look up enough missing cells, reliably enough, to test whether they
  // differ from the observed cells.
  [[nodiscard]] bool can_test_shift() const;
  // Adds the stage with a ShiftCorrection, if one is validated, and returns whether it did.
  // `results` were fitted without external values, so that the looked-up cells are a test set.
  bool try_add_corrected_stage(std::vector<NamedFitResult> results);

  // Whether the stages so far resolve every missing cell of the training table.
  [[nodiscard]] bool are_all_resolved() const;
  // Adds to `prior` what the stages so far have found outside the table.
  void collect_external_results(PriorStageResults& prior) const;
  // Adds to `prior` the cells that the stages so far leave uncertain.
  void find_uncertain_cells(PriorStageResults& prior) const;

  // The out-of-fold result of the stages so far. `index` is among the validation rows.
  [[nodiscard]] EnsembleResult predict_validation_cell(std::size_t index) const {
    return ensemble_.combine_final_stage(oof_candidates_[index]);
  }
  [[nodiscard]] ValidationReport create_report() const;
  [[nodiscard]] ColumnEnsemble finish() &&;

 private:
  void fit_prior_shift();
  // From all members, whether or not an earlier stage resolves the cell.
  [[nodiscard]] CandidateBatch predict_all_candidates(std::span<const RowIndex> rows) const;
  // The external estimate with the smallest stated error, or NaN.
  [[nodiscard]] double get_external_value(const CandidateList& candidates) const;
  // `candidates` is parallel to `rows`.
  [[nodiscard]] ShiftCorrection::Sample create_shift_sample(std::span<const RowIndex> rows,
                                                            const CandidateBatch& candidates) const;
  // The missing rows that have an external estimate.
  [[nodiscard]] std::vector<RowIndex> find_looked_up_rows() const;
  [[nodiscard]] bool has_per_call_cost() const;
  [[nodiscard]] bool is_uninformative() const;
  void choose_stacked_predictor(PriorStageResults& prior) const;

  const TrainingData& data_;
  ColumnEnsemble ensemble_;
  CandidateBatch oof_candidates_;            // By validation row, from all stages so far.
  std::vector<Prediction> oof_predictions_;  // By validation row, the last ranker's.
};

}  // namespace cellfill
