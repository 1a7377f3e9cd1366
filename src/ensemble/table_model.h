#pragma once

#include <vector>

#include "constraints/constraint_set.h"
#include "ensemble/column_ensemble.h"
#include "ensemble/column_settings.h"
#include "ensemble/validation_report.h"
#include "predictor/learner.h"
#include "sampler/joint_model.h"

namespace cellfill {

// The ensembles that one run predicts with.
struct InferenceContext {
  std::vector<const ColumnEnsemble*> ensembles;
  LlmSession* llm_session = nullptr;  // Null unless the user enabled an LLM.
  const ConstraintSet* constraints = nullptr;
  const JointModel* joint_model = nullptr;
};

// Everything that was learned from a table: enough to fill any rows with its schema. Immutable.
struct TableModel {
  Schema schema;
  std::vector<ColumnEnsemble> ensembles;
  std::vector<ValidationReport> reports;  // By ensemble. Empty unless FitPlan requested them.

  std::vector<std::string> group_by;  // The columns that identify a series, as the user named them.
  ConstraintSet constraints;
  std::shared_ptr<const JointModel> joint_model;  // Null unless FitPlan requested draws.
  std::vector<ColumnSettings> column_settings;    // By column, or empty if there is no policy.
  bool is_exact_only = false;
  // These two are those of a configuration file. A run's own options override them.
  bool fill_all = false;
  std::optional<double> min_confidence;

  [[nodiscard]] InferenceContext create_context(LlmSession* llm_session) const;

  // Throws CorruptModelError unless every stored size and index is safe to predict with.
  void validate() const;
  CELLFILL_STORED(schema, ensembles, kEndOfFormat1, group_by, constraints, joint_model,
                  column_settings, is_exact_only, fill_all, min_confidence)
};

struct FitPlan {
  std::vector<std::size_t> target_columns;
  std::vector<LearnerSpec> learners;
  // Only the training table will be filled, so a stage that its cells do not need is skipped.
  bool is_transductive = false;
  // The table's row positions are those of the rows that will be filled.
  bool has_final_positions = is_transductive;
  bool creates_reports = false;
  std::size_t draw_count = 0;  // Of the joint model's parameters, for multiple imputation.
  RowScan all_rows;            // Set if the table is a sample of a larger one.
};

TableModel fit_table_model(const Table& table, const FitPlan& plan, const FillOptions& options);

}  // namespace cellfill
