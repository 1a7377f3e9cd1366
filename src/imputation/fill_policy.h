#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cellfill/options.h"
#include "cellfill/results.h"
#include "ensemble/table_model.h"
#include "imputation/tolerance.h"

namespace cellfill {

class ReviewerDecisions;

// The settings for which predictions are written.
struct FillPolicy {
  struct ColumnPolicy {
    bool fill_all = false;
    bool is_exact_only = false;
    std::optional<double> min_confidence;
    bool fills_unsupported = false;  // The user vouches that the missing values exist.
    ColumnSettings settings;
    Tolerance tolerance;
    double median_confidence = 0;  // The fraction of observed values within it of the median.
    // The model is clearly worse on this table than in validation, except for `stable_outputs`.
    bool has_drifted = false;
    std::set<std::uint32_t> stable_outputs;
    std::optional<Field> added_field;  // The output type of a column that the input lacks.
                                       // Accepts the best prediction of every cell.
    void accept_all_predictions() {
      fill_all = fills_unsupported = true;
      is_exact_only = false;
      min_confidence.reset();
    }
  };

  std::vector<ColumnPolicy> columns;                            // By column of the schema.
  std::shared_ptr<const ReviewerDecisions> reviewer_decisions;  // Null if there are none.

  // `overrides` is empty or by column, and takes precedence over the model's settings. Throws
  // UsageError for an invalid tolerance.
  static FillPolicy create(const FillOptions& options, const TableModel& model,
                           std::span<const ColumnSettings> overrides = {});
};

// The outcome for one missing cell.
struct FillDecision {
  RowIndex row = 0;
  const ColumnEnsemble* ensemble = nullptr;
  bool is_filled = false;
  Prediction prediction;    // For a cell that stays empty, the rejected guess, if any.
  double tolerance = kNaN;  // The distance that an estimate's confidence refers to.
  std::string source_name;  // Of a fill.
  std::string reason;       // Why the cell stays empty.
  // The rule of the missingness model that keeps the cell empty, if one does.
  const MissingnessRule* missingness_rule = nullptr;
  Constraint constraint = Constraint::none;  // A predictor's.
  Candidate constraint_candidate;
  // Set if the value is a spreadsheet formula, which is copied from another row and not predicted.
  std::optional<Evidence> formula_evidence;
  // Set if a constraint of the table changed the value, or keeps the cell empty.
  std::optional<Evidence> constraint_evidence;
  std::optional<double> zero_probability;  // Calibrated. Set if a predictor proposed exactly zero.
  // It stays empty because no source has a usable value, and not by a rule or the user's threshold.
  bool lacks_prediction = false;
  std::optional<KeyMatch> key_match;  // Set if the column has a lookup.
  // The outcome is a reviewer's or a plain method's. Nothing adjusts it, and it has no confidence.
  bool is_instructed = false;
  bool is_reviewed = false;
  std::optional<Evidence> instruction_evidence;  // Of such a fill.

  // Replaces the outcome by `text`, whose source is that of `evidence`.
  void fill_as_instructed(const Field& field, std::string text, Evidence evidence);
};

// Applies the policy to one cell's result. The decision points to `ensemble`.
FillDecision decide_fill(const ColumnEnsemble& ensemble, RowIndex row, EnsembleResult result,
                         const FillPolicy& policy);

// Gives a number the format of its column in `table`, which may differ from the training table's.
void reformat_value(FillDecision& decision, const Table& table);

}  // namespace cellfill
