#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ensemble/predictive_distribution.h"
#include "missingness/missingness_model.h"
#include "predictor/candidate.h"

namespace cellfill {

// The single best value for one cell, before the fill policy is applied.
struct Prediction {
  enum class Form : std::uint8_t { none, exact, estimate };
  Form form = Form::none;
  std::string text;
  double number = kNaN;             // For a numeric column.
  bool is_seen_value = false;       // An observed cell has this value.
  bool bypasses_threshold = false;  // It is a final_value, which its method has already accepted.
  bool is_copied = false;           // Some source found or derived it.
  bool is_shift_corrected = false;  // A ShiftCorrection replaced the models' estimate.
  // The probability that the value is correct. The fill policy assigns an estimate's, from its
  // tolerance.
  double confidence = 0;
  double r_squared = 0;  // The fraction of the variance that an estimate is expected to explain.
  bool beats_baseline = false;  // It is better than the column's mode or median.
  double lower_bound = kNaN;    // The 90% interval of a number.
  double upper_bound = kNaN;
  double expected_error = kNaN;                  // An estimate's mean absolute error.
  std::vector<Candidate> supporting_candidates;  // By descending weight.

  // From 0 to 1, whatever the tolerance.
  [[nodiscard]] double get_quality() const {
    return form == Form::estimate ? r_squared : confidence;
  }
  [[nodiscard]] bool is_validated_exact() const { return form == Form::exact && beats_baseline; }
};

// What an ensemble returns for one cell.
struct EnsembleResult {
  PredictiveDistribution distribution;
  Prediction prediction;
  const MissingnessRule* missingness_rule = nullptr;  // Null if the cell is recoverable.
  Constraint constraint = Constraint::none;           // A predictor's.
  Candidate constraint_candidate;                     // Explains the constraint, if there is one.
  bool is_resolved = false;                           // Later stages have nothing to add.
  // Only a stage whose yield is `guesses` applies to the cell. It is set even if that was skipped.
  bool is_improbable = false;
};

}  // namespace cellfill
