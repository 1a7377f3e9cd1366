#include <map>

#include "api/file_guard.h"
#include "api/lookup_options.h"
#include "api/pipeline.h"
#include "base/option_text.h"
#include "imputation/batch_imputation.h"
#include "report/page.h"
#include "validation/amputation.h"
#include "validation/metrics.h"

namespace cellfill {
namespace {

struct EvaluatedMethod {
  std::string name;
  std::vector<LearnerSpec> learners;  // Empty for the baseline: the mean or the mode.
};

std::vector<EvaluatedMethod> list_evaluated_methods(const std::vector<LearnerSpec>& learners) {
  std::vector<EvaluatedMethod> methods(1);
  for (const LearnerSpec& learner : learners) methods.push_back({learner.name, {learner}});
  if (learners.size() > 1) methods.push_back({"all", learners});
  return methods;
}

using MetricsByColumnAndMethod = std::map<std::pair<std::size_t, std::size_t>, MetricAccumulator>;

void evaluate_method(const Table& original, const Table& masked, const FitPlan& plan,
                     LlmSession* llm_session, FillOptions options, std::size_t method_index,
                     MetricsByColumnAndMethod& metrics) {
  options.progress = nullptr;
  const TableModel table_model = fit_table_model(masked, plan, options);
  const InferenceContext context = table_model.create_context(llm_session);
  const auto row_count = static_cast<RowIndex>(masked.get_row_count());
  FillPolicy policy = FillPolicy::create(options, table_model);
  const std::vector<FillDecision> default_decisions =
      decide_missing_cells(context, masked, 0, row_count, policy);
  for (FillPolicy::ColumnPolicy& column : policy.columns) column.accept_all_predictions();
  const std::vector<FillDecision> forced_decisions =
      decide_missing_cells(context, masked, 0, row_count, policy);

  std::vector<double> means(masked.get_column_count());
  for (const std::size_t column : plan.target_columns) {
    const std::vector<RowIndex> observed_rows = masked[column].get_observed_rows();
    for (const RowIndex row : observed_rows)
      means[column] += divide_or_zero(masked[column].get_number(row), observed_rows.size());
  }
  for (std::size_t i = 0; i < forced_decisions.size(); ++i) {
    const std::size_t column = forced_decisions[i].ensemble->get_column();
    if (!original[column].is_observed(forced_decisions[i].row)) continue;
    const bool uses_mean = plan.learners.empty() && original[column].get_field().is_numeric();
    const std::string_view predicted_text = forced_decisions[i].is_filled && !uses_mean
                                                ? forced_decisions[i].prediction.text
                                                : std::string_view();
    metrics[{column, method_index}].add(original[column], forced_decisions[i].row, predicted_text,
                                        means[column],
                                        default_decisions[i].is_filled || plan.learners.empty());
  }
}

}  // namespace

Evaluation evaluate(const Input& input, const EvaluateOptions& test, const TableOptions& table,
                    const FillOptions& given_options) {
  const FillOptions options = add_lake_column_target(given_options);
  if (test.repeats == 0 ||
      !std::ranges::all_of(test.rates, [](double rate) { return rate > 0 && rate < 1; })) {
    throw UsageError(cite_option("--rate") + " lies between 0 and 1, and " +
                         cite_option("--repeats") + " is at least 1.",
                     "For 20%, write " + cite_option("--rate") + " 0.2.");
  }
  Evaluation evaluation;
  std::vector<double> rates = test.rates;
  if (rates.empty()) rates = test.report.empty() ? std::vector{0.2} : std::vector{0.1, 0.3, 0.5};
  const FileGuard guard(input, options);
  guard.check_outputs({{{cite_option("--report"), test.report}}});
  run_job(input, options, [&] {
    const Dataset dataset(open_input(input, table), table, options, true);
    std::optional<OutputFile> report;
    if (!test.report.empty()) report.emplace(test.report, guard.get_access_limit());
    const Table& original = dataset.get_sample();
    std::vector<std::size_t> targets =
        options.columns.empty() ? dataset.select_incomplete_columns(dataset.find_columns({}))
                                : dataset.find_columns(options.columns);
    if (targets.empty()) targets = make_index_range(original.get_column_count());
    const SourceRegistry registry(options, table.encoding, {&dataset.get_reader(), input.path});
    const std::vector<EvaluatedMethod> methods = list_evaluated_methods(registry.get_learners());
    std::size_t completed_count = 0;
    for (const double rate : rates) {
      MetricsByColumnAndMethod metrics;
      for (unsigned repeat = 0; repeat < test.repeats; ++repeat) {
        const Table masked = ampute_cells(original, targets, test.mechanism, rate,
                                          combine_hashes(options.seed, repeat));
        for (std::size_t m = 0; m < methods.size(); ++m) {
          evaluate_method(
              original, masked,
              {.target_columns = targets, .learners = methods[m].learners, .is_transductive = true},
              registry.get_llm_session(), options, m, metrics);
          if (options.progress)
            options.progress("testing", ++completed_count,
                             rates.size() * test.repeats * methods.size());
        }
      }
      for (const auto& [key, accumulator] : metrics) {
        const Field& field = original[key.first].get_field();
        Score& score = evaluation.scores.emplace_back(accumulator.compute_score());
        score.column = field.name;
        score.method =
            key.second > 0 ? methods[key.second].name : (field.is_numeric() ? "mean" : "mode");
        score.rate = rate;
      }
    }
    evaluation.llm = registry.get_llm_use();
    guard.check_table_unchanged();
    if (!report) return;
    report->write(render_evaluation_page(
        std::filesystem::path(format_path_for_display(input.path)).filename(), evaluation));
    report->commit();
  });
  resolve_option_marks(evaluation.llm);
  return evaluation;
}

}  // namespace cellfill
