#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cellfill/options.h"
#include "predictor/predictor.h"
#include "predictor/training_data.h"

namespace cellfill {

// What the earlier stages of the cascade pass on to a learner.
struct PriorStageResults {
  // A missing cell that was filled from outside the table. It is trained on and never scored.
  struct PseudoLabel {
    RowIndex row;
    LabelId label;
    double number;
  };
  std::vector<PseudoLabel> pseudo_labels;

  // An earlier predictor whose estimates may serve as a feature. Null if there is none.
  std::shared_ptr<const Predictor> stacked_predictor;
  // Its estimate for each row of the table, or NaN. A validation row's is out of fold.
  std::vector<float> stacked_predictions;

  // For a learner with a per-call cost: the uncertain validation cells, and the number of uncertain
  // missing cells.
  std::vector<UncertainCell> uncertain_cells;
  std::size_t uncertain_missing_count = 0;

  // Ignores a text that no observed row has, as no label stands for it.
  void add_pseudo_label(const TrainingData& data, RowIndex row, std::string_view text);
};

struct FitResult {
  std::shared_ptr<const Predictor> predictor;
  // One list for each validation row, predicted without that row's target cell and without the
  // cells that the split masks with it.
  CandidateBatch oof_candidates;
};

// Trains one source's predictors. It is bound to one table, and threads may call it for several
// columns at once.
class Learner {
 public:
  virtual ~Learner() = default;
  // Returns no result if the source does not apply to the target column.
  [[nodiscard]] virtual std::vector<FitResult> fit_predictors(
      const TrainingData& data, const PriorStageResults& prior) const = 0;
};

struct LearnerSpec {
  std::string name;  // The source's, as users see it.
  // Its position in the cascade. A stage predicts only the cells that earlier ones leave
  // unresolved.
  int stage = 0;
  // Does the work that all columns share. The table outlives the learner.
  std::function<std::unique_ptr<Learner>(const Table&, const FillOptions&)> create_learner;
  bool has_per_call_cost = false;    // As its predictors report it.
  bool needs_observed_cells = true;  // It is skipped for a column without any.
};

using FitFunction =
    std::function<std::shared_ptr<const Predictor>(std::span<const RowIndex> training_rows)>;

// Calls `fit` once without each fold, to predict that fold, and once on all observed rows.
FitResult cross_fit(const TrainingData& data, const FitFunction& fit);

// For a predictor that honors PredictionRequest::mask, and so needs no training for each fold.
FitResult validate_with_mask(const TrainingData& data, std::shared_ptr<const Predictor> predictor);

}  // namespace cellfill
