#include "api/pipeline.h"

#include <fmt/format.h>

#include "api/draw_run.h"
#include "api/file_guard.h"
#include "api/lookup_options.h"
#include "api/plain_method_table.h"
#include "base/option_marks.h"
#include "base/parallel.h"
#include "io/arrow/arrow_table.h"
#include "io/file_set/file_set.h"
#include "io/formats.h"
#include "io/sql/database_reader.h"
#include "table/setting_errors.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

template <typename AnySummary>
void resolve_summary_marks(AnySummary& summary) {
  for (std::string& note : summary.notes)
    summary.note_options.push_back(extract_option_references(note));
  resolve_option_marks(summary.llm);
}

}  // namespace

std::string_view version() { return CELLFILL_VERSION; }

Input::Input(ArrowArrayStream* stream) : batches(read_all_batches(stream)) {}

Input::Input(std::vector<std::string> paths) : other_paths(std::move(paths)) {
  if (other_paths.empty()) throw UsageError("the list of input files is empty.", "Name a file.");
  path = std::move(other_paths.front());
  other_paths.erase(other_paths.begin());
}

void run_job(const Input& input, const FillOptions& options, const std::function<void()>& job) {
  if (const auto threshold = options.min_confidence;
      threshold && !(*threshold >= 0 && *threshold <= 1)) {
    throw UsageError(fmt::format("{} is {}, but must be a probability from 0 to 1.",
                                 cite_option("--min-confidence"), *threshold),
                     "For 90%, write 0.9.");
  }
  if (!options.use_order && !(options.order_by.empty() && options.group_by.empty()))
    throw UsageError(cite_option(options.order_by.empty() ? "--group-by" : "--order-by") + " and " +
                         cite_option("--no-order") + " contradict each other.",
                     "Drop one.");
  if (options.exact_only && options.fill_all)
    throw UsageError(cite_option("--exact-only") + " and " + cite_option("--fill-all") +
                         " contradict each other.",
                     "Drop one.");
  if (options.imputations > 0 && !(options.decisions.empty() && options.decision_list.empty()))
    throw UsageError(cite_option("--decisions") + " is for a single fill, and not for " +
                         cite_option("--imputations") + '.',
                     "Drop one.");
  check_source_options(options);
  check_lookup_options(options);
  check_imputation_count(options);
  try {
    run_with_threads(options.threads, job);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw error.in_file(format_path_for_display(input.path));
  }
}

std::shared_ptr<const TableReader> open_input(const Input& input, const TableOptions& table) {
  if (!input.batches && is_database(input.path)) {
    if (!input.other_paths.empty())
      throw UsageError("a database cannot be one of several inputs.", "Name it alone.");
    return open_database_table(input.path, table.table);
  }
  if (!table.table.empty() && (input.batches || std::filesystem::exists(input.path))) {
    throw UsageError({input.path, ""}, cite_option("--table") + " is for databases.",
                     "Leave it out, or name a SQLite file or a postgresql:// URL.");
  }
  if (input.batches) return std::make_shared<const ArrowReader>(input.batches, nullptr);
  if (!input.other_paths.empty()) return open_file_set(list_input_paths(input), table);
  try {
    return open_table_file(input.path, table);
  } catch (const Error& error) {
    if (!table.sheet.empty() && error.finding().contains(quote_text(table.sheet)))
      locate_errors(find_setting_place(table, table.sheet), [] { throw; });
    throw;
  }
}

TableModel fit_dataset(const Dataset& dataset, const SourceRegistry& registry, FitPlan plan,
                       const FillOptions& options) {
  plan.learners = registry.get_learners();
  if (!dataset.is_fully_sampled()) {
    plan.is_transductive = false;
    plan.all_rows = [&](auto columns, const auto& visit) { dataset.scan_rows(columns, visit); };
  }
  TableModel model =
      fit_table_model(dataset.sample_with_rare_values(plan.target_columns), plan, options);
  compute_exact_group_values(dataset, model.column_settings);
  return model;
}

void resolve_option_marks(Summary& summary) {
  resolve_summary_marks(summary);
  for (std::string& finding : summary.findings) extract_option_references(finding);
}

void resolve_option_marks(ModelSummary& summary) { resolve_summary_marks(summary); }

void resolve_option_marks(std::optional<LlmUse>& llm_use) {
  if (llm_use) llm_use->failure_options = extract_option_references(llm_use->failure);
}

}  // namespace cellfill
