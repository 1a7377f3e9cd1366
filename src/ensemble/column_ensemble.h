#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ensemble/candidate_ranker.h"
#include "ensemble/prior_shift.h"
#include "ensemble/regression_blender.h"
#include "ensemble/shift_correction.h"
#include "ensemble/training_support.h"
#include "predictor/predictor.h"

namespace cellfill {

// The best outcome that a stage had in validation, on cells without a candidate from an earlier
// stage. The enumerators' values are stored in model files.
enum class StageYield : std::uint8_t {
  none = 0,     // No prediction beats the baseline.
  guesses = 1,  // Some do, but all are far below the fill threshold.
  fills = 2,    // Also for a stage that was not measured.
};

struct PredictionOptions {
  LlmSession* llm_session = nullptr;   // Without it, a stage with a per-call cost is skipped.
  bool fills_unsupported = false;      // Unsupported cells are worth such a stage too.
  std::size_t stage_count = SIZE_MAX;  // Only this many of the first stages run.
  // A stage with a lower yield skips the cells that have no candidate yet.
  StageYield min_yield = StageYield::none;
};

// One column's predictors, and how their candidates are combined. The predictors run in a cascade
// of stages, cheapest first. Immutable, so threads may share it; ColumnEnsembleTrainer builds it.
//
// The output_index of a candidate in its results counts the outputs of all its predictors.
class ColumnEnsemble {
 public:
  // Returns a result for each of `rows`. A cell that is not applicable gets no prediction.
  [[nodiscard]] std::vector<EnsembleResult> predict_cells(
      const Table& table, std::span<const RowIndex> rows,
      const PredictionOptions& options = {}) const;
  // Combines one cell's candidates from all stages.
  [[nodiscard]] EnsembleResult combine_final_stage(const CandidateList& candidates) const;
  // The mode or the median. Its form is `none` if the column has neither.
  [[nodiscard]] Prediction predict_baseline() const;
  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row, Candidate candidate,
                                           std::string_view value) const;

  // Whether unsupported cells are filled: the user named the column now, or when it was fitted.
  [[nodiscard]] bool includes_unsupported(bool fills_unsupported) const {
    return fills_unsupported || is_requested_;
  }
  // Whether a lookup or an exact rule supports it, so that it also holds for an unusual row.
  [[nodiscard]] bool is_looked_up_or_derived(const Prediction& prediction) const;
  // Whether the first stage of the cascade has a rule or a lookup.
  [[nodiscard]] bool has_exact_first_stage() const;
  // The rule by which the row's other values make its cell not applicable, or null.
  [[nodiscard]] const MissingnessRule* find_gate_rule(const Table& table, RowIndex row) const;

  // The best status of the row's key over all lookups, or nullopt if there is no lookup.
  [[nodiscard]] std::optional<KeyMatch> match_key(const Table& table, RowIndex row) const;
  // For a column without observed cells: every text that it can output. Empty if some predictor's
  // texts are unknown.
  [[nodiscard]] std::vector<std::string> list_output_texts() const;

  [[nodiscard]] bool can_fill() const { return !members_.empty() || labels_.size() > 0; }
  [[nodiscard]] std::set<std::size_t> get_retained_columns() const;
  [[nodiscard]] std::size_t get_column() const { return column_; }
  [[nodiscard]] const Field& get_field() const { return field_; }
  [[nodiscard]] const LabelEncoder& get_labels() const { return labels_; }
  [[nodiscard]] const Thresholds& get_thresholds() const { return thresholds_; }
  // Null unless lookups showed that the values are missing not at random.
  [[nodiscard]] const ShiftCorrection* get_shift_correction() const {
    return shift_correction_ ? &*shift_correction_ : nullptr;
  }
  [[nodiscard]] const OutputSpec& get_output_spec(const Candidate& candidate) const {
    return specs_[candidate.output_index];
  }
  [[nodiscard]] const std::string& get_source_name(const Candidate& candidate) const {
    return find_member(candidate).source_name;
  }

  void validate(const Schema& schema) const;
  CELLFILL_STORED(column_, field_, labels_, baseline_, members_, specs_, stages_, kEndOfFormat1,
                  thresholds_, missingness_, is_requested_, support_, prior_shift_,
                  shift_correction_, corrected_member_count_)

 private:
  friend class ColumnEnsembleTrainer;

  struct EnsembleMember {
    std::string source_name;
    std::shared_ptr<const Predictor> predictor;
    std::uint32_t first_output_index = 0;

    // Moves its own `candidates` to `merged`, and offsets their output indices.
    void append_candidates(CandidateList& candidates, CandidateList& merged) const;
    CELLFILL_STORED(source_name, predictor, first_output_index)
  };
  struct CascadeStage {
    std::size_t member_count = 0;  // Of this stage and the earlier ones.
    CandidateRanker ranker;
    RegressionBlender blender;
    StageYield yield = StageYield::fills;
    CELLFILL_STORED(member_count, ranker, blender, kEndOfFormat1, yield)
  };

  [[nodiscard]] TargetColumn get_target() const { return {field_, labels_, thresholds_}; }
  [[nodiscard]] const EnsembleMember& find_member(const Candidate& candidate) const;
  [[nodiscard]] bool is_external(const Prediction& prediction) const;
  [[nodiscard]] bool is_uncertain(const EnsembleResult& result, bool fills_unsupported) const;
  // `stage` is the last one that has run, or null.
  [[nodiscard]] UncertainCell describe_uncertain_cell(const CascadeStage* stage, RowIndex row,
                                                      const CandidateList& candidates,
                                                      const EnsembleResult& result) const;
  [[nodiscard]] EnsembleResult accept_final_value(const Candidate& candidate) const;
  [[nodiscard]] EnsembleResult combine_candidates(
      const CascadeStage& stage, const CandidateList& candidates,
      TrainingSupport::Extrapolation extrapolation) const;
  // Scales the probabilities of a value that was learned from other rows, and not looked up or
  // derived.
  void discount_confidence(double factor, EnsembleResult& result) const;
  // The finite point estimates among `candidates` whose outputs have this `is_external`.
  [[nodiscard]] CandidateList select_estimates(const CandidateList& candidates,
                                               bool is_external) const;
  // Applies shift_correction_ to a missing cell that only the models estimate. Returns whether it
  // did.
  bool correct_shift(const Table& table, RowIndex row, const CandidateList& candidates,
                     EnsembleResult& result) const;

  std::size_t column_ = 0;
  Field field_;
  LabelEncoder labels_;
  RegressionBlender baseline_;  // It has no estimates, and gives the median.
  std::vector<EnsembleMember> members_;
  std::vector<OutputSpec> specs_;
  std::vector<CascadeStage> stages_;
  Thresholds thresholds_;
  MissingnessModel missingness_;
  bool is_requested_ = false;
  TrainingSupport support_;
  PriorShift prior_shift_;  // Of the stages without a per-call cost.
  std::optional<ShiftCorrection> shift_correction_;
  std::size_t corrected_member_count_ = 0;  // The member_count of the stage that it corrects.
};

}  // namespace cellfill
