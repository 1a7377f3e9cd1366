#pragma once

#include <span>
#include <string>
#include <vector>

#include "ensemble/calibration.h"
#include "ensemble/choice_set.h"
#include "ensemble/prediction.h"
#include "ml/tree_ensemble.h"
#include "predictor/training_data.h"

namespace cellfill {

// Ranks a cell's exact candidates and gives each a calibrated probability.
//
// A conditional logit starts from the outputs' priors, so it serves the smallest table. Given
// enough validation cells, boosted trees correct it. Platt scaling calibrates the result. Each step
// is fitted on the out-of-fold output of the step before.
class CandidateRanker {
 public:
  // `oof_candidates` has a list for each validation row. `oof_predictions` receives a prediction
  // for each, without supporting candidates.
  static CandidateRanker fit(const TrainingData& data, const Thresholds& thresholds,
                             std::vector<OutputSpec> specs, const CandidateBatch& oof_candidates,
                             std::vector<Prediction>& oof_predictions);

  // Assigns the point masses and the prediction of `result`, unless there is no alternative.
  void rank_candidates(const CandidateList& candidates, const TargetColumn& target,
                       EnsembleResult& result) const;
  // The plausible values for an LLM prompt, most probable first.
  [[nodiscard]] std::vector<std::string> get_shortlist(const CandidateList& candidates,
                                                       const TargetColumn& target) const;

  void validate(std::span<const OutputSpec> specs) const;
  CELLFILL_STORED(specs_, logit_, trees_, calibration_, beats_baseline_)

 private:
  // Cells with the same group index are in the same fold.
  void fit_logit(std::span<ChoiceSet> choice_sets, std::span<const std::size_t> group_indices);
  void fit_trees(std::span<ChoiceSet> choice_sets, std::span<const std::size_t> group_indices,
                 const Thresholds& thresholds, std::uint64_t seed);
  [[nodiscard]] Prediction select_best(const ChoiceSet& choice_set,
                                       const TargetColumn& target) const;

  std::vector<OutputSpec> specs_;
  ConditionalLogit logit_;
  TreeEnsemble trees_;
  PlattScaler calibration_;
  bool beats_baseline_ = true;  // On the validation cells as a whole.
};

}  // namespace cellfill
