#pragma once

#include "serialization/stored.h"
#include "table/label_encoder.h"

namespace cellfill {

// The thresholds on which a trained ensemble's fills depend. Each model stores its own, so retuning
// one does not change a saved model. The defaults are those of format 1, which stores none: a new
// value is assigned in ColumnEnsembleTrainer.
struct Thresholds {
  // A later stage rarely changes a value with this confidence, so it is skipped.
  double early_exit_confidence = 0.98;
  // Below these, an exact value or an estimate is worth an LLM call.
  double llm_confidence = 0.85;
  double llm_r_squared = 0.5;
  // An exact number needs this confidence to replace a useful estimate, as its errors can be large.
  double exact_over_estimate_confidence = 0.8;
  // At this confidence an exact value overrides a constraint, and an exact number has no interval.
  double near_certain_confidence = 0.9;
  // By default a value is written only if it is more probably correct than not.
  double fill_confidence = 0.5;
  // The log-odds by which a value must exceed its base rate for the row to count as informative.
  double min_log_odds_gain = 0.4;
  // The ranker's trees skip less probable alternatives, which saves most of their cost.
  double min_rerank_probability = 0.004;
  // An estimate beats the baseline if its error is at most this fraction of the baseline's.
  double max_error_ratio = 0.9;
  // If the predictors state an error of this many times the modelled one, the row is unlike the
  // validation rows and their figure is used.
  double max_stated_error_ratio = 2;

  CELLFILL_STORED(early_exit_confidence, llm_confidence, llm_r_squared,
                  exact_over_estimate_confidence, near_certain_confidence, fill_confidence,
                  min_log_odds_gain, min_rerank_probability, max_error_ratio,
                  max_stated_error_ratio)
};

// The immutable facts about the target column that its ranker and blender predict with.
struct TargetColumn {
  const Field& field;
  const LabelEncoder& labels;
  const Thresholds& thresholds;
};

}  // namespace cellfill
