#include "ensemble/table_model.h"

#include <mutex>
#include <set>

#include "base/parallel.h"
#include "constraints/constraint_search.h"
#include "ensemble/column_ensemble_trainer.h"
#include "ensemble/draw_selection.h"
#include "ensemble/stage_fitting.h"
#include "features/feature_screening.h"
#include "missingness/missingness_learner.h"

namespace cellfill {
namespace {

// Reports one step for each learner's creation, and one for each learner and target column.
class ProgressCounter {
 public:
  ProgressCounter(const FitPlan& plan, const Progress& progress)
      : progress_(progress), total_((plan.target_columns.size() + 1) * plan.learners.size()) {
    add_steps(0);
  }
  void add_steps(std::size_t count) {
    const std::scoped_lock lock(mutex_);
    if (progress_) progress_("learning", done_ += count, total_);
  }

 private:
  const Progress& progress_;
  std::size_t total_;
  std::size_t done_ = 0;
  std::mutex mutex_;
};

// `learners` is parallel to plan.learners.
void fit_cascade(const TrainingData& data, const FitPlan& plan,
                 std::span<const std::unique_ptr<Learner>> learners, ColumnEnsembleTrainer& trainer,
                 ProgressCounter& progress) {
  std::map<int, bool> has_per_call_cost;  // By stage.
  for (const LearnerSpec& spec : plan.learners)
    has_per_call_cost[spec.stage] |= spec.has_per_call_cost;

  PriorStageResults prior;
  for (const auto [stage, is_expensive] : has_per_call_cost) {
    bool is_needed = !(plan.is_transductive && trainer.are_all_resolved());
    if (is_needed && is_expensive) {
      trainer.find_uncertain_cells(prior);
      is_needed = prior.uncertain_missing_count > 0 || !plan.is_transductive;
    } else if (is_needed) {
      trainer.collect_external_results(prior);
    }
    const StageFitter fitter{plan.learners, learners, stage};
    if (is_needed && !is_expensive && trainer.can_test_shift())
      is_needed = !trainer.try_add_corrected_stage(fitter.fit_learners(data, {}));
    if (is_needed) fitter.add_stage(data, prior, trainer);
    for (const LearnerSpec& spec : plan.learners) {
      if (spec.stage == stage) progress.add_steps(1);
    }
  }
}

std::shared_ptr<const JointModel> fit_draws(const Table& table, const FitPlan& plan,
                                            std::span<const ColumnEnsemble> ensembles,
                                            std::span<const DrawScores> scores,
                                            const FillOptions& options) {
  JointModel model = fit_joint_model(table, plan.target_columns, plan.draw_count,
                                     options.imputations > 0, options.seed);
  std::vector<std::uint8_t> is_preferred(scores.size());
  parallel_for(scores.size(), [&](std::size_t i) {
    // The joint model assumes that values are missing at random.
    if (ensembles[i].get_shift_correction() != nullptr) return;
    is_preferred[i] = prefers_joint_model(model, table, scores[i], options.seed) ? 1 : 0;
  });
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (is_preferred[i] != 0) model.drawn_columns.insert(scores[i].column);
  }
  return std::make_shared<const JointModel>(std::move(model));
}

}  // namespace

InferenceContext TableModel::create_context(LlmSession* llm_session) const {
  InferenceContext context{
      .llm_session = llm_session, .constraints = &constraints, .joint_model = joint_model.get()};
  for (const ColumnEnsemble& ensemble : ensembles) context.ensembles.push_back(&ensemble);
  return context;
}

void TableModel::validate() const {
  for (const Field& field : schema) field.validate();
  constraints.validate(schema);
  if (joint_model) joint_model->validate(schema);
  check_model(column_settings.empty() || column_settings.size() == schema.size());
  for (std::size_t c = 0; c < column_settings.size(); ++c) column_settings[c].validate(schema, c);
  std::set<std::size_t> target_columns;
  for (const ColumnEnsemble& ensemble : ensembles) {
    ensemble.validate(schema);
    check_model(target_columns.insert(ensemble.get_column()).second);
  }
}

TableModel fit_table_model(const Table& table, const FitPlan& plan, const FillOptions& options) {
  TableModel model{.group_by = options.group_by,
                   .column_settings = create_column_settings(options, table),
                   .is_exact_only = options.exact_only};
  if (!options.config.empty()) {
    model.fill_all = options.fill_all;
    model.min_confidence = options.min_confidence;
  }
  for (const Column& column : table.columns) model.schema.push_back(column.get_field());
  const std::size_t target_count = plan.target_columns.size();
  if (target_count == 0) {
    if (plan.draw_count > 0)
      model.joint_model = std::make_shared<const JointModel>(JointModel{.parameter_draws = {{}}});
    return model;
  }

  ProgressCounter progress(plan, options.progress);
  std::vector<std::unique_ptr<Learner>> learners(plan.learners.size());
  parallel_for(learners.size(), [&](std::size_t i) {
    learners[i] = plan.learners[i].create_learner(table, options);
    progress.add_steps(1);
  });
  const FeatureScreener screener(table);
  const MissingnessLearner missingness_learner(table,
                                               plan.has_final_positions && options.use_order);

  model.ensembles.resize(target_count);
  model.reports.resize(plan.creates_reports ? target_count : 0);
  std::vector<ConstraintTarget> constraint_targets(target_count);
  std::vector<DrawScores> draw_scores(target_count);
  // A budget of LLM calls is spent in one order, whatever the thread count.
  const bool is_serial = std::ranges::any_of(plan.learners, &LearnerSpec::has_per_call_cost);
  (is_serial ? serial_for : parallel_for)(target_count, [&](std::size_t i) {
    const std::size_t column = plan.target_columns[i];
    std::vector<std::size_t> feature_columns = screener.select_columns(column);
    constraint_targets[i] = {column, feature_columns};
    MissingnessModel missingness = missingness_learner.fit_model(column, feature_columns);
    TrainingData data = create_training_data(
        table, column, std::move(feature_columns), options, {.classify_cell = [&](RowIndex row) {
          const MissingnessRule* rule = missingness.find_rule(table, row);
          return rule == nullptr ? Constraint::none : rule->constraint;
        }});
    data.all_rows = plan.all_rows;
    data.is_transductive = plan.is_transductive;
    ColumnEnsembleTrainer trainer(data, std::move(missingness));
    model.column_settings[column].skips_sources()
        ? progress.add_steps(plan.learners.size())
        : fit_cascade(data, plan, learners, trainer, progress);
    if (plan.creates_reports) model.reports[i] = trainer.create_report();
    if (plan.draw_count > 0) draw_scores[i] = score_ensemble_draws(data, trainer);
    model.ensembles[i] = std::move(trainer).finish();
  });
  model.constraints = find_constraints(table, constraint_targets, options.use_order);
  if (plan.draw_count > 0)
    model.joint_model = fit_draws(table, plan, model.ensembles, draw_scores, options);
  return model;
}

}  // namespace cellfill
