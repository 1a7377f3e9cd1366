#pragma once

#include <memory>
#include <span>

#include "ensemble/column_ensemble_trainer.h"

namespace cellfill {

// Fits the learners of one stage of a column's cascade.
struct StageFitter {
  std::span<const LearnerSpec> specs;
  std::span<const std::unique_ptr<Learner>> learners;  // Parallel to `specs`.
  int stage = 0;

  // The results of all its learners, in their order.
  [[nodiscard]] std::vector<ColumnEnsembleTrainer::NamedFitResult> fit_learners(
      const TrainingData& data, const PriorStageResults& prior) const;

  // Adds the stage to `trainer`, whose data is `data`.
  //
  // On a long column, the learners of a statistical stage first run on a pilot sample. Only those
  // that improve the validation cells are fitted on all rows, and only the predictors that do are
  // kept. Predictors that copy a value get a stage of their own, which resolves cells early.
  void add_stage(const TrainingData& data, const PriorStageResults& prior,
                 ColumnEnsembleTrainer& trainer) const;
};

}  // namespace cellfill
