#include <array>
#include <atomic>
#include <mutex>
#include <ranges>

#include <fmt/format.h>

#include "api/added_column.h"
#include "api/config_checks.h"
#include "api/draw_run.h"
#include "api/file_guard.h"
#include "api/fill_run.h"
#include "api/lookup_options.h"
#include "api/pipeline.h"
#include "api/plain_method_table.h"
#include "api/run_checks.h"
#include "api/single_pass.h"
#include "api/stopwatch.h"
#include "api/summary_file.h"
#include "base/option_text.h"
#include "imputation/drift.h"
#include "imputation/reviewer_decisions.h"
#include "io/arrow/arrow_output.h"
#include "io/formats.h"
#include "io/long_table.h"
#include "report/decisions_file.h"
#include "report/diagnostics_page.h"
#include "report/review_page.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

std::atomic<bool> caches_predictions = true;

// An in-place fill erases which cells were missing, so it always writes evidence. The default path
// does not replace the evidence of an earlier run.
std::string make_default_evidence_path(std::string table_path) {
  if (std::filesystem::is_directory(table_path))
    table_path = std::filesystem::canonical(table_path);
  std::string path = table_path + ".evidence.jsonl";
  for (int run = 2; std::filesystem::exists(path); ++run)
    path = table_path + ".evidence." + std::to_string(run) + ".jsonl";
  return path;
}

// A single fill's summary recommends multiple imputation if both limits are reached.
struct EstimateNoteThreshold {
  std::size_t min_count = 20;
  double min_count_per_row = 0.05;  // Below this, a single fill barely narrows an interval.
};
constexpr EstimateNoteThreshold kEstimateNoteThreshold;

void add_estimate_note(std::size_t estimate_count, Summary& summary) {
  if (estimate_count < kEstimateNoteThreshold.min_count ||
      divide_or_zero(estimate_count, summary.rows) < kEstimateNoteThreshold.min_count_per_row)
    return;
  summary.notes.push_back(fmt::format(
      "{} fills are estimates. For valid standard errors, use {}: see docs/multiple-imputation.md.",
      fmt::group_digits(estimate_count), cite_option("--imputations")));
}

// The fields by input column, added ones included.
Schema create_output_schema(const Dataset& dataset) {
  Schema schema(dataset.get_reader().get_column_names().size() + dataset.get_added_names().size());
  for (std::size_t c = 0; c < dataset.get_schema().size(); ++c) {
    if (dataset.has_column(c)) schema[dataset.get_input_column(c)] = dataset.get_schema()[c];
  }
  return schema;
}

void check_long_row_count(std::size_t row_count, const OutputTraits& traits,
                          const std::string& path) {
  if (row_count <= traits.max_row_count) return;
  throw UsageError(
      {path, ""},
      fmt::format("the long table has {} rows, and this format holds {}.",
                  fmt::group_digits(row_count), fmt::group_digits(traits.max_row_count)),
      "Write CSV or Parquet, or lower " + cite_option("--imputations") + '.');
}

// Null if the options have no decisions.
std::shared_ptr<const ReviewerDecisions> load_decisions(
    const FillOptions& options, const Dataset& dataset,
    std::span<const std::size_t> target_columns) {
  std::vector<Decision> decisions = options.decision_list;
  if (!options.decisions.empty()) decisions.append_range(read_decisions_file(options.decisions));
  if (decisions.empty()) return nullptr;
  std::set<std::size_t> row_numbers;
  for (const Decision& decision : decisions) row_numbers.insert(decision.row);
  return std::make_shared<const ReviewerDecisions>(decisions,
                                                   dataset.read_numbered_rows(row_numbers),
                                                   std::set(std::from_range, target_columns));
}

// `column` is an index in the schema. Empty if the input has no such row.
std::string format_input_location(const Dataset& dataset, std::size_t row_number,
                                  std::size_t column) {
  const TableReader& reader = dataset.get_reader();
  const auto rows = std::views::iota(0UZ, reader.get_row_count());
  const auto row = std::ranges::lower_bound(rows, row_number, {},
                                            std::bind_front(&TableReader::get_row_number, &reader));
  return row == rows.end() ? ""
                           : reader.format_cell_location(*row, dataset.get_input_column(column));
}

TablePatch create_patch(const Dataset& dataset, const InferenceContext& context,
                        const FillPolicy& policy, decltype(TablePatch::take_cells) take_cells,
                        bool mark_filled) {
  const std::vector<std::string>& input_names = dataset.get_reader().get_column_names();
  TablePatch patch{.take_cells = std::move(take_cells), .schema = create_output_schema(dataset)};
  for (const std::string& name : dataset.get_added_names()) patch.added_columns.push_back({name});
  patch.column_order = make_index_range(patch.schema.size());
  std::set<std::size_t> target_columns;
  for (const ColumnEnsemble* ensemble : context.ensembles) {
    const std::size_t column = dataset.get_input_column(ensemble->get_column());
    target_columns.insert(column);
    if (const auto& field = policy.columns[ensemble->get_column()].added_field)
      patch.schema[column] = *field;
    if (ensemble->can_fill()) patch.fillable_columns.insert(column);
  }
  if (mark_filled) add_indicator_columns(patch, input_names, target_columns);
  return patch;
}

}  // namespace

void disable_prediction_caches() { caches_predictions = false; }

struct Filling::State {
  Input input;
  FillOptions options;
  FileGuard guard{input, options};
  bool has_written = false;
  bool is_saved_model = false;
  std::unique_ptr<const Dataset> dataset;
  std::shared_ptr<const TableModel> table_model;  // Null until it is fitted.
  std::unique_ptr<const SourceRegistry> registry;
  InferenceContext context;
  FillPolicy policy;
  PredictionCache prediction_cache = PredictionCache();
  Summary drift_summary;  // Has only the notes and the members about drift.
  // The columns not yet tested for drift, because no fill depends on their result.
  std::vector<const ColumnEnsemble*> untested_ensembles;
  double read_seconds = 0;
  std::mutex mutex;
  std::string lake_encoding;
  std::vector<std::string> type_overrides;

  // The first call fits the model. Validation reports are rarely used, so a later call that first
  // needs them fits it again, with the same result. That excludes sources that may have changed.
  void initialize_run(bool needs_reports) {
    const Dataset& data = *dataset;
    if (registry && (!needs_reports || is_saved_model ||
                     table_model->reports.size() == table_model->ensembles.size()))
      return;
    const bool is_refit = std::exchange(registry, nullptr) != nullptr;
    prediction_cache.clear();
    auto new_registry = std::make_unique<const SourceRegistry>(options, lake_encoding);
    std::vector<std::size_t> targets = data.find_columns(options.columns);
    const auto reviewer_decisions =
        is_refit ? policy.reviewer_decisions : load_decisions(options, data, targets);
    if (!is_saved_model) {
      parse_tolerances(options.tolerances, data.get_schema());  // Fails before any training.
      table_model = std::make_shared<const TableModel>(
          fit_dataset(data, *new_registry,
                      {.target_columns = data.select_incomplete_columns(targets),
                       .is_transductive = true,
                       .creates_reports = needs_reports || options.lookup.has_lake() ||
                                          new_registry->get_llm_session() != nullptr,
                       .draw_count = options.imputations},
                      options));
    }
    context = table_model->create_context(new_registry->get_llm_session());
    std::erase_if(context.ensembles, [&](const ColumnEnsemble* ensemble) {
      return !data.has_column(ensemble->get_column()) ||
             !std::ranges::binary_search(targets, ensemble->get_column());
    });
    std::vector<ColumnSettings> overrides;
    if (is_saved_model && !options.column_options.empty()) {
      FillOptions grouped_options = options;
      grouped_options.group_by = table_model->group_by;
      overrides = create_column_settings(grouped_options, data.read_small_sample());
      compute_exact_group_values(data, overrides);
    }
    policy = FillPolicy::create(options, *table_model, overrides);
    check_sources_are_trained();
    policy.reviewer_decisions = reviewer_decisions;
    for (const ColumnEnsemble* ensemble : context.ensembles) {
      policy.columns[ensemble->get_column()].added_field =
          infer_added_field(data, *ensemble, type_overrides);
    }
    if (is_saved_model) check_drift();
    registry = std::move(new_registry);
  }

  // A model has no sources for a column that its own policy never fills.
  void check_sources_are_trained() const {
    for (std::size_t c = 0; c < table_model->column_settings.size(); ++c) {
      if (!table_model->column_settings[c].skips_sources() ||
          policy.columns[c].settings.skips_sources())
        continue;
      const std::string& name = table_model->schema[c].name;
      const auto entry = std::ranges::find(options.column_options, name, &ColumnOptions::name);
      throw UsageError(entry == options.column_options.end() ? Error::Place() : entry->place,
                       "the model cannot predict " + quote_text(name) +
                           ", as it was fitted with fill = \"never\".",
                       "Fit it again with this policy, or give the column a method.");
    }
  }

  void check_drift() {
    const Table sample = options.drifted_columns ? Table() : dataset->read_small_sample();
    const bool is_complete = sample.get_row_count() == dataset->get_row_count();
    for (const ColumnEnsemble* ensemble : context.ensembles) {
      const std::string& name = ensemble->get_field().name;
      FillPolicy::ColumnPolicy& column = policy.columns[ensemble->get_column()];
      if (options.drifted_columns) {
        column.has_drifted = std::ranges::contains(*options.drifted_columns, name);
        if (column.has_drifted) drift_summary.drifted_columns.push_back(name);
      } else if (column.settings.skips_sources()) {
        continue;
      } else if (is_complete && sample[ensemble->get_column()].get_null_rows().empty()) {
        untested_ensembles.push_back(ensemble);
      } else {
        test_column_drift(*ensemble, sample);
      }
    }
  }

  void test_column_drift(const ColumnEnsemble& ensemble, const Table& sample) {
    const auto drift = detect_drift(ensemble, sample);
    if (!drift) return;
    const std::string& name = ensemble.get_field().name;
    FillPolicy::ColumnPolicy& column = policy.columns[ensemble.get_column()];
    column.has_drifted = true;
    column.stable_outputs = drift->stable_outputs;
    drift_summary.notes.push_back(describe_drift(name, *drift, column.fill_all));
    drift_summary.drifted_columns.push_back(name);
    drift_summary.drift.push_back(
        {name, drift->tested_count, drift->expected_accuracy, drift->accuracy});
  }

  // A run that is monitored also tests the columns that have no missing cell.
  void add_drift(const OutputOptions& output, Summary& summary) {
    if ((output.checks.fail_on_drift || !output.summary.empty()) && !untested_ensembles.empty()) {
      const Table sample = dataset->read_small_sample();
      for (const ColumnEnsemble* ensemble : std::exchange(untested_ensembles, {}))
        test_column_drift(*ensemble, sample);
    }
    summary.notes.append_range(drift_summary.notes);
    summary.drifted_columns = drift_summary.drifted_columns;
    summary.drift = drift_summary.drift;
  }

  using PatchWriter = std::function<void(const TablePatch&)>;

  [[nodiscard]] std::string get_table_name() const {
    const std::filesystem::path path = format_path_for_display(input.path);
    return (path.has_filename() ? path : path.parent_path()).filename();
  }

  void add_source_notes(Summary& summary) const {
    summary.llm = registry->get_llm_use();
    std::ranges::copy(registry->get_notes(), std::back_inserter(summary.notes));
  }

  void write_fills(const OutputOptions& output, const PatchWriter& write_patch,
                   const OutputTraits& traits, OutputFile* evidence, OutputFile* report,
                   Summary& summary) {
    FillRun::Listeners listeners{evidence, output.on_gap};
    std::optional<ReviewPage> page;
    if (report != nullptr) {
      listeners.on_decisions = std::bind_front(
          &ReviewPage::add_decisions, &page.emplace(*table_model, dataset->get_row_count()));
    }
    FillRun run(*dataset, context, policy, options.progress, std::move(listeners),
                traits.can_write_formulas);
    run.enable_notes(traits.note_format);
    // An LLM has its own cache, and a later pass may succeed where a request failed.
    if (caches_predictions && context.llm_session == nullptr)
      run.set_prediction_cache(prediction_cache);
    write_patch(create_patch(*dataset, context, policy, std::bind_front(&FillRun::take_cells, &run),
                             output.mark_filled));
    run.finish(summary);
    add_source_notes(summary);
    if (page) {
      const CellLocator locator{std::bind_front(format_input_location, std::cref(*dataset)),
                                !is_saved_model};
      report->write(page->render_html(get_table_name(), summary, output, locator));
    }
    if (!is_saved_model) add_estimate_note(run.count_estimates(), summary);
  }

  void write_draws(const LongTable& long_table, const PatchWriter& write_patch, OutputFile* report,
                   Summary& summary) const {
    for (const ColumnEnsemble* ensemble : context.ensembles) {
      if (policy.columns[ensemble->get_column()].settings.method <=
          ColumnSettings::Method::constant)
        continue;
      throw UsageError(
          "the policy's method for column " + quote_text(ensemble->get_field().name) +
              " gives every imputation the same estimate, so intervals would be too narrow.",
          "Remove the method, or drop " + cite_option("--imputations") + '.');
    }
    DrawRun::Listener on_decisions;
    std::optional<DiagnosticsPage> page;
    if (report != nullptr)
      on_decisions = std::bind_front(&DiagnosticsPage::add_decisions, &page.emplace(*table_model));
    DrawRun run(*dataset, context, policy, options, std::move(on_decisions));
    write_patch(long_table.create_patch(create_patch(*dataset, context, policy, {}, false),
                                        std::bind_front(&DrawRun::take_cells, &run)));
    run.finish(summary);
    add_source_notes(summary);
    if (page) report->write(page->render_html(get_table_name(), summary));
  }

  Summary write(const OutputOptions& output) {
    const Dataset& data = *dataset;
    validate_check_options(output.checks);
    if (output.table != nullptr && !output.path.empty())
      throw UsageError("the table can go to a file or a stream, not both.", "Write twice.");
    const bool is_in_place = guard.is_table(output.path);
    std::optional<LongTable> long_table;
    if (options.imputations > 0) {
      check_draw_options(options, data);
      check_draw_outputs(output, is_in_place);
      long_table.emplace(data.get_reader(), create_output_schema(data), options.imputations);
    }
    const TableReader& reader = long_table ? long_table->get_reader() : data.get_reader();
    Summary summary{
        .rows = data.get_row_count(), .notes = data.get_notes(), .evidence_path = output.evidence};
    if (is_in_place && output.evidence.empty())
      summary.evidence_path = make_default_evidence_path(output.path);
    guard.check_outputs({{{cite_option("--output"), output.path, true},
                          {cite_option("--evidence"), summary.evidence_path},
                          {cite_option("--report"), output.report},
                          {cite_option("--summary"), output.summary}}});
    // A long table is a new file, so it cannot be of a variant format, such as the input's .xlsm.
    const std::string& original_path = is_in_place ? output.path : input.path;
    // The outputs are opened first, so that a bad path fails before any training.
    std::unique_ptr<TableOutput> table;
    std::optional<OutputFile> evidence;
    std::optional<OutputFile> report;
    const AccessLimit& limit = guard.get_access_limit();
    if (!output.path.empty()) {
      table = create_table_output(reader, long_table ? "" : original_path, output.path,
                                  is_in_place ? AccessLimit() : limit);
    }
    const OutputTraits traits = table ? table->get_traits() : OutputTraits();
    if (long_table) check_long_row_count(reader.get_row_count(), traits, output.path);
    if (!summary.evidence_path.empty()) evidence.emplace(summary.evidence_path, limit);
    if (!output.report.empty()) report.emplace(output.report, limit);

    std::optional<OutputFile> summary_file;
    if (!output.summary.empty()) summary_file.emplace(output.summary, limit);

    Stopwatch stopwatch;
    initialize_run(report && !long_table);
    add_drift(output, summary);
    summary.timings = {.read_seconds = read_seconds, .train_seconds = stopwatch.take_seconds()};
    const auto write_patch = [&](const TablePatch& patch) {
      if (table) table->write_table(patch);
      if (output.table != nullptr) export_stream(create_batch_source(reader, patch), output.table);
    };
    // Decides every cell, and returns the summary with the results of the checks.
    const auto run_pass = [&](const OutputOptions& pass_output, const PatchWriter& writer,
                              OutputFile* evidence_file, OutputFile* report_file) {
      Summary result = summary;
      if (long_table) {
        write_draws(*long_table, writer, report_file, result);
      } else {
        write_fills(pass_output, writer, traits, evidence_file, report_file, result);
      }
      evaluate_checks(output.checks, is_saved_model, result);
      return result;
    };
    const auto finish_summary = [&](Summary result) {
      result.timings.fill_seconds = stopwatch.take_seconds();
      resolve_option_marks(result);
      return result;
    };
    const auto reject_run = [&](Summary result) {
      result.evidence_path.clear();
      result = finish_summary(std::move(result));
      if (summary_file) {
        summary_file->write(to_json(result));
        summary_file->commit();
      }
      return result;
    };
    // A stream cannot be rolled back, so a pass that writes nothing evaluates the checks first.
    if (has_checks(output.checks) &&
        std::ranges::any_of(std::array{output.path, output.evidence, output.report},
                            is_stream_output)) {
      Summary trial = run_pass({}, [](const TablePatch&) {}, nullptr, nullptr);
      if (has_failed_check(trial)) return reject_run(std::move(trial));
    }
    summary =
        run_pass(output, write_patch, evidence ? &*evidence : nullptr, report ? &*report : nullptr);
    if (has_failed_check(summary)) {
      if (output.table != nullptr) output.table->release(output.table);
      return reject_run(std::move(summary));
    }
    if (table) table->finish();
    const std::array files{&evidence, &report};
    for (auto* file : files) {
      if (*file) (*file)->finish();
    }
    // The run ends with its first write. Later ones describe the snapshot, whatever has happened
    // to the file, but must not replace a newer version of it.
    if (!has_written || is_in_place) guard.check_table_unchanged();
    for (auto* file : files) {
      if (*file) (*file)->commit();
    }
    if (table) table->commit(summary);
    if (is_in_place) guard.record_table_version();
    has_written = true;
    summary = finish_summary(std::move(summary));
    if (summary_file) commit_summary_last(*summary_file, to_json(summary));
    return summary;
  }
};

Filling::Filling(const Input& input, const TableOptions& table, const FillOptions& options)
    : state_(std::make_shared<State>(input, add_lake_column_target(options))) {
  state_->lake_encoding = table.encoding;
  state_->type_overrides = table.types;
  Stopwatch stopwatch;
  run_job(input, options, [&] {
    state_->dataset =
        std::make_unique<const Dataset>(open_input(input, table), table, state_->options);
  });
  state_->read_seconds = stopwatch.take_seconds();
}

Filling::Filling(const Model& model, const Input& input, const TableOptions& table,
                 const FillOptions& options)
    : state_(std::make_shared<State>(input, options)) {
  if (options.imputations > 0 && !model.table_model_->joint_model) {
    throw Error("the model was saved by an earlier version, and lacks the sampler that " +
                    cite_option("--imputations") + " needs.",
                "Fit it again, with cellfill fit or Model.fit.");
  }
  state_->table_model = model.table_model_;
  state_->is_saved_model = true;
  if (model.model_file_) state_->guard.add_inputs(*model.model_file_);
  if (model.training_files_) state_->guard.add_inputs(*model.training_files_);
  state_->options.lookup = {};
  Stopwatch stopwatch;
  run_job(input, options, [&] {
    state_->dataset =
        std::make_unique<const Dataset>(open_input(input, table), table, model.order_by_,
                                        model.table_model_->group_by, model.table_model_->schema);
    std::set<std::string> names(std::from_range, state_->dataset->get_reader().get_column_names());
    names.insert_range(model.summary().inputs);
    check_policy_columns(table, options, std::vector<std::string>(std::from_range, names));
    check_policy_tolerances(options, model.table_model_->schema);
  });
  state_->read_seconds = stopwatch.take_seconds();
}

Summary Filling::write(const OutputOptions& requested_output) const {
  const std::scoped_lock lock(state_->mutex);
  const OutputOptions output = state_->options.llm.dry_run ? OutputOptions() : requested_output;
  const auto write_status = [&](const std::optional<std::string>& error) {
    if (!is_stream_output(output.summary))
      try_write_status(state_->guard, output, StatusScope::unguarded_file, error);
  };
  write_status(std::nullopt);
  Summary summary;
  try {
    run_job(state_->input, state_->options, [&] { summary = state_->write(output); });
  } catch (const std::exception& error) {
    write_status(error.what());
    throw;
  }
  if (has_failed_check(summary))
    throw_check_error(format_path_for_display(state_->input.path), std::move(summary));
  return summary;
}

}  // namespace cellfill
