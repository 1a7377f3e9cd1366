// The library's plain structs, field by field.

#include <ranges>

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "cellfill/cellfill.h"
#include "cellfill/config.h"
#include "python/bindings.h"

namespace cellfill::python {
namespace {

template <typename AnySummary>
std::vector<std::string> format_notes(const AnySummary& summary) {
  std::vector<std::string> notes;
  for (const auto& [note, references] : std::views::zip(summary.notes, summary.note_options))
    notes.push_back(format_message(note, references));
  return notes;
}

std::vector<std::string> format_findings(const Summary& summary) {
  std::vector<std::string> findings;
  for (const auto& [note, references] : std::views::zip(summary.notes, summary.note_options)) {
    if (std::ranges::contains(summary.findings, note))
      findings.push_back(format_message(note, references));
  }
  return findings;
}

std::string format_failure(const LlmUse& use) {
  return format_message(use.failure, use.failure_options);
}

template <typename AnySummary>
void rewrite_notes(AnySummary& summary) {
  summary.notes = format_notes(summary);
  summary.note_options.clear();
}

void rewrite_notes(Profile& profile) { rewrite_notes(profile.fillable); }

template <typename Result>
std::string format_with_keywords(Result result) {
  rewrite_notes(result);
  return to_text(result, format_keyword);
}

// `spot` locates the decision in the `decisions` argument, for errors.
void construct_decision(Decision* self, std::size_t row, const std::string& column,
                        Decision::Action action, const std::optional<std::string>& value,
                        const std::string& row_hash, const std::string& spot) {
  new (self) Decision{row, column, action, value, row_hash, {format_keyword("--decisions"), spot}};
}

}  // namespace

void bind_options(nb::module_& module) {
  using Mechanism = EvaluateOptions::Mechanism;
  nb::enum_<Mechanism>(module, "Mechanism")
      .value("mcar", Mechanism::mcar)
      .value("mar", Mechanism::mar)
      .value("mnar", Mechanism::mnar);
  nb::class_<TableOptions>(module, "TableOptions")
      .def(nb::init())
      .def_rw("missing", &TableOptions::missing)
      .def_rw("not_missing", &TableOptions::not_missing)
      .def_rw("types", &TableOptions::types)
      .def_rw("bounds", &TableOptions::bounds)
      .def_rw("ignore", &TableOptions::ignore)
      .def_rw("header", &TableOptions::header)
      .def_rw("encoding", &TableOptions::encoding)
      .def_rw("table", &TableOptions::table)
      .def_rw("sheet", &TableOptions::sheet);
  nb::class_<LookupOptions>(module, "LookupOptions")
      .def(nb::init())
      .def_rw("lakes", &LookupOptions::lakes)
      .def_rw("trust", &LookupOptions::trust)
      .def_rw("on", &LookupOptions::on)
      .def_rw("lake_column", &LookupOptions::lake_column)
      .def_rw("top_k", &LookupOptions::top_k)
      .def_rw("coverage", &LookupOptions::coverage);
  nb::class_<LlmOptions>(module, "LlmOptions")
      .def(nb::init())
      .def_rw("model", &LlmOptions::model)
      .def_rw("url", &LlmOptions::url)
      .def_rw("max_calls", &LlmOptions::max_calls)
      .def_rw("concurrency", &LlmOptions::concurrency)
      .def_rw("timeout_seconds", &LlmOptions::timeout_seconds)
      .def_rw("cache", &LlmOptions::cache)
      .def_rw("certificates", &LlmOptions::certificates)
      .def_rw("dry_run", &LlmOptions::dry_run);
  nb::class_<LdiOptions>(module, "LdiOptions")
      .def(nb::init())
      .def_rw("p", &LdiOptions::p)
      .def_rw("q", &LdiOptions::q)
      .def_rw("m", &LdiOptions::m)
      .def_rw("n", &LdiOptions::n)
      .def_rw("k", &LdiOptions::k)
      .def_rw("all_columns", &LdiOptions::all_columns)
      .def_rw("random_rows", &LdiOptions::random_rows);
  nb::class_<ColumnOptions>(module, "ColumnOptions")
      .def_ro("name", &ColumnOptions::name)
      .def_ro("fill", &ColumnOptions::fill)
      .def_ro("method", &ColumnOptions::method);
  nb::enum_<Decision::Action>(module, "Action")
      .value("accept", Decision::Action::accept)
      .value("reject", Decision::Action::reject)
      .value("replace", Decision::Action::replace);
  nb::class_<Decision>(module, "Decision")
      .def("__init__", &construct_decision, nb::arg("row"), nb::arg("column"), nb::arg("action"),
           nb::arg("value").none(), nb::arg("row_hash"), nb::arg("spot"));
  nb::class_<FillOptions>(module, "FillOptions")
      .def(nb::init())
      .def("adds_columns", &FillOptions::adds_columns)
      .def_rw("exact_only", &FillOptions::exact_only)
      .def_rw("column_options", &FillOptions::column_options)
      .def_rw("decisions", &FillOptions::decisions)
      .def_rw("decision_list", &FillOptions::decision_list)
      .def_rw("columns", &FillOptions::columns)
      .def_rw("sources", &FillOptions::sources)
      .def_rw("method", &FillOptions::method)
      .def_rw("lookup", &FillOptions::lookup)
      .def_rw("llm", &FillOptions::llm)
      .def_rw("ldi", &FillOptions::ldi)
      .def_rw("fill_all", &FillOptions::fill_all)
      .def_rw("min_confidence", &FillOptions::min_confidence)
      .def_rw("tolerances", &FillOptions::tolerances)
      .def_rw("drifted_columns", &FillOptions::drifted_columns)
      .def_rw("use_order", &FillOptions::use_order)
      .def_rw("order_by", &FillOptions::order_by)
      .def_rw("group_by", &FillOptions::group_by)
      .def_rw("imputations", &FillOptions::imputations)
      .def_rw("threads", &FillOptions::threads)
      .def_rw("seed", &FillOptions::seed);
  nb::class_<EvaluateOptions>(module, "EvaluateOptions")
      .def(nb::init())
      .def_rw("mechanism", &EvaluateOptions::mechanism)
      .def_rw("rates", &EvaluateOptions::rates)
      .def_rw("repeats", &EvaluateOptions::repeats)
      .def_rw("report", &EvaluateOptions::report);
  nb::class_<CheckOptions>(module, "CheckOptions")
      .def_rw("max_unfilled_fraction", &CheckOptions::max_unfilled_fraction)
      .def_rw("max_filled_fraction", &CheckOptions::max_filled_fraction)
      .def_rw("fail_on_drift", &CheckOptions::fail_on_drift);
  nb::class_<OutputOptions>(module, "OutputOptions")
      .def(nb::init())
      .def_rw("summary", &OutputOptions::summary)
      .def_rw("checks", &OutputOptions::checks)
      .def_rw("path", &OutputOptions::path)
      .def_rw("evidence", &OutputOptions::evidence)
      .def_rw("report", &OutputOptions::report)
      .def_rw("mark_filled", &OutputOptions::mark_filled);
  nb::class_<CommandOptions>(module, "CommandOptions")
      .def(nb::init())
      .def_rw("evaluation", &CommandOptions::evaluation)
      .def_ro("quiet", &CommandOptions::quiet)
      .def_ro("write_config", &CommandOptions::write_config);
  module.def("load_config", nb::overload_cast<const std::string&, TableOptions&, FillOptions&,
                                              OutputOptions&, CommandOptions&>(load_config));
}

void bind_results(nb::module_& module) {
  using Marked = Dependency::Marked;
  using Broken = LakeBuild::Broken;
  nb::class_<LookupSummary>(module, "LookupSummary")
      .def_ro("table", &LookupSummary::table)
      .def_ro("key", &LookupSummary::key)
      .def_ro("matched", &LookupSummary::matched)
      .def_ro("absent", &LookupSummary::absent)
      .def_ro("ambiguous", &LookupSummary::ambiguous)
      .def_ro("blank", &LookupSummary::blank);
  nb::class_<ColumnSummary>(module, "ColumnSummary")
      .def_ro("lookup", &ColumnSummary::lookup)
      .def_ro("name", &ColumnSummary::name)
      .def_ro("kind", &ColumnSummary::kind)
      .def_ro("gaps", &ColumnSummary::gaps)
      .def_ro("filled", &ColumnSummary::filled)
      .def_ro("expected_accuracy", &ColumnSummary::expected_accuracy)
      .def_ro("expected_error", &ColumnSummary::expected_error)
      .def_ro("typical_error", &ColumnSummary::typical_error)
      .def_ro("sources", &ColumnSummary::sources)
      .def_ro("reasons", &ColumnSummary::reasons);
  nb::class_<LlmUse>(module, "LlmUse")
      .def_ro("calls", &LlmUse::calls)
      .def_ro("prompt_tokens", &LlmUse::prompt_tokens)
      .def_ro("reply_tokens", &LlmUse::reply_tokens)
      .def_ro("cached", &LlmUse::cached)
      .def_prop_ro("failure", &format_failure);
  nb::class_<SamplerSummary>(module, "SamplerSummary")
      .def_ro("imputations", &SamplerSummary::imputations)
      .def_ro("sweeps", &SamplerSummary::sweeps)
      .def_ro("r_hat", &SamplerSummary::r_hat)
      .def_ro("converged", &SamplerSummary::converged);
  nb::class_<DatabaseChange>(module, "DatabaseChange")
      .def_ro("table", &DatabaseChange::table)
      .def_ro("run", &DatabaseChange::run)
      .def_ro("written_count", &DatabaseChange::written_count)
      .def_ro("skipped_count", &DatabaseChange::skipped_count);
  nb::class_<Drift>(module, "Drift")
      .def_ro("column", &Drift::column)
      .def_ro("tested_count", &Drift::tested_count)
      .def_ro("expected_accuracy", &Drift::expected_accuracy)
      .def_ro("accuracy", &Drift::accuracy);
  nb::class_<CheckResult>(module, "CheckResult")
      .def_ro("name", &CheckResult::name)
      .def_ro("passed", &CheckResult::passed)
      .def_ro("value", &CheckResult::value)
      .def_ro("limit", &CheckResult::limit)
      .def_ro("message", &CheckResult::message);
  nb::class_<Timings>(module, "Timings")
      .def_ro("read_seconds", &Timings::read_seconds)
      .def_ro("train_seconds", &Timings::train_seconds)
      .def_ro("fill_seconds", &Timings::fill_seconds);
  nb::class_<Summary>(module, "Summary")
      .def_ro("database", &Summary::database)
      .def_ro("drift", &Summary::drift)
      .def_ro("checks", &Summary::checks)
      .def_ro("timings", &Summary::timings)
      .def_prop_ro("findings", &format_findings)
      .def_ro("sampler", &Summary::sampler)
      .def_ro("rows", &Summary::rows)
      .def_ro("columns", &Summary::columns)
      .def_prop_ro("notes", &format_notes<Summary>)
      .def_ro("drifted_columns", &Summary::drifted_columns)
      .def_ro("llm", &Summary::llm);
  nb::class_<ModelSummary>(module, "ModelSummary")
      .def_ro("rows", &ModelSummary::rows)
      .def_ro("inputs", &ModelSummary::inputs)
      .def_ro("fills", &ModelSummary::fills)
      .def_ro("stored", &ModelSummary::stored)
      .def_ro("llm", &ModelSummary::llm);
  nb::class_<Marked>(module, "Marked")
      .def_ro("value", &Marked::value)
      .def_ro("patterns", &Marked::patterns);
  nb::class_<Dependency>(module, "Dependency")
      .def_ro("column", &Dependency::column)
      .def_ro("support", &Dependency::support)
      .def_ro("values", &Dependency::values);
  nb::class_<ColumnProfile>(module, "ColumnProfile")
      .def_ro("name", &ColumnProfile::name)
      .def_ro("kind", &ColumnProfile::kind)
      .def_ro("distinct", &ColumnProfile::distinct)
      .def_ro("gaps", &ColumnProfile::gaps)
      .def_ro("example", &ColumnProfile::example)
      .def_ro("dependencies", &ColumnProfile::dependencies);
  nb::class_<Profile>(module, "Profile")
      .def_ro("columns", &Profile::columns)
      .def_ro("fillable", &Profile::fillable);
  nb::class_<Evaluation>(module, "Evaluation").def_ro("llm", &Evaluation::llm);
  nb::class_<Broken>(module, "Broken")
      .def_ro("address", &Broken::address)
      .def_ro("fault", &Broken::fault);
  nb::class_<LakeBuild>(module, "LakeBuild")
      .def_ro("documents", &LakeBuild::documents)
      .def_ro("tables", &LakeBuild::tables)
      .def_ro("broken_count", &LakeBuild::broken_count)
      .def_ro("broken", &LakeBuild::broken);
  nb::class_<LakeInfo>(module, "LakeInfo")
      .def_ro("format", &LakeInfo::format)
      .def_ro("tables", &LakeInfo::tables)
      .def_ro("shards", &LakeInfo::shards)
      .def_ro("bytes", &LakeInfo::bytes);
  nb::class_<LakeTable>(module, "LakeTable")
      .def_ro("id", &LakeTable::id)
      .def_ro("address", &LakeTable::address)
      .def_ro("place", &LakeTable::place)
      .def_ro("title", &LakeTable::title)
      .def_ro("header", &LakeTable::header)
      .def_ro("rows", &LakeTable::rows);

  module.def("to_text", &format_with_keywords<Summary>);
  module.def("to_text", &format_with_keywords<ModelSummary>);
  module.def("to_text", &format_with_keywords<Profile>);
  module.def("to_text", nb::overload_cast<const LakeBuild&>(to_text));
  module.def("to_json", nb::overload_cast<const Evaluation&>(to_json));
  module.def("to_json", nb::overload_cast<const Summary&>(to_json));
  module.def("to_json", nb::overload_cast<const Profile&>(to_json));
  module.def("explain", [](std::string_view line) { return to_text(parse_explanation(line)); });
}

}  // namespace cellfill::python
