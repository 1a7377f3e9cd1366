#pragma once

#include <vector>

#include "ensemble/column_ensemble_trainer.h"
#include "sampler/joint_model.h"

// Chooses, for each column, between the draws of its ensemble and those of the joint model, by the
// continuous ranked probability score (CRPS) on masked cells.
namespace cellfill {

// An ensemble's out-of-fold scores. Lower is better.
struct DrawScores {
  std::size_t column = 0;
  std::vector<RowIndex> rows;
  std::vector<double> scores;  // By row.
};

DrawScores score_ensemble_draws(const TrainingData& data, const ColumnEnsembleTrainer& trainer);

// True unless the ensemble is clearly better. The joint model is preferred because it does not
// shrink relations, and its parameters are drawn from their posterior.
bool prefers_joint_model(const JointModel& model, const Table& table, const DrawScores& ensemble,
                         std::uint64_t seed);

}  // namespace cellfill
