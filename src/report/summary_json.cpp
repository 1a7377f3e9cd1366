#include "report/summary_json.h"

#include <algorithm>
#include <chrono>

#include <fmt/chrono.h>

#include "cellfill/cellfill.h"
#include "report/json.h"

namespace cellfill {
namespace {

// Incremented when a key is removed or changes its meaning, and not when one is added.
constexpr int kSummaryFormat = 1;

template <typename Item, typename Conversion>
OrderedJson convert_each(const std::vector<Item>& items, Conversion convert) {
  OrderedJson array = OrderedJson::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

// Has every top-level key, so that a reader need not test for one.
OrderedJson create_summary_document(std::string_view status) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  OrderedJson document{{"format", kSummaryFormat},
                       {"cellfill_version", version()},
                       {"status", status},
                       {"error", nullptr},
                       {"written_at", fmt::format("{:%FT%TZ}", now)}};
  for (const char* key : {"rows", "missing", "filled", "unfilled"}) document[key] = nullptr;
  for (const char* key : {"columns", "findings", "notes", "drift", "checks"})
    document[key] = OrderedJson::array();
  for (const char* key : {"timings", "evidence", "database", "llm", "sampler", "model", "profile"})
    document[key] = nullptr;
  return document;
}

std::string dump_summary_document(const OrderedJson& document) {
  return document.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

// Sets the keys that a Summary and a ModelSummary share.
template <typename AnySummary>
OrderedJson create_result_document(const AnySummary& summary) {
  OrderedJson document = create_summary_document("ok");
  document["rows"] = summary.rows;
  document["notes"] = summary.notes;
  if (const std::optional<LlmUse>& llm = summary.llm) {
    document["llm"] = {{"calls", llm->calls},
                       {"cached", llm->cached},
                       {"over_budget", llm->over_budget},
                       {"prompt_tokens", llm->prompt_tokens},
                       {"reply_tokens", llm->reply_tokens}};
    if (!llm->failure.empty()) {
      document["status"] = "llm_failed";
      document["error"] = llm->failure;
    }
  }
  return document;
}

OrderedJson convert_column_summary(const ColumnSummary& column) {
  OrderedJson object{{"name", column.name},
                     {"type", column.kind},
                     {"missing", column.gaps},
                     {"filled", column.filled},
                     {"unfilled", column.gaps - column.filled},
                     {"expected_accuracy", convert_optional(column.expected_accuracy)},
                     {"expected_error", convert_optional(column.expected_error)},
                     {"sources", column.sources},
                     {"reasons", column.reasons},
                     {"markers", column.markers},
                     {"lookup", nullptr}};
  if (const std::optional<LookupSummary>& lookup = column.lookup) {
    object["lookup"] = {{"table", lookup->table},         {"key", lookup->key},
                        {"matched", lookup->matched},     {"absent", lookup->absent},
                        {"ambiguous", lookup->ambiguous}, {"blank", lookup->blank}};
  }
  return object;
}

OrderedJson convert_drift(const Drift& drift) {
  return {{"column", drift.column},
          {"tested", drift.tested_count},
          {"accuracy", drift.accuracy},
          {"expected_accuracy", drift.expected_accuracy}};
}

OrderedJson convert_check_result(const CheckResult& check) {
  return {{"name", check.name},
          {"passed", check.passed},
          {"value", check.value},
          {"limit", check.limit},
          {"message", check.message}};
}

OrderedJson convert_column_profile(const ColumnProfile& column) {
  return {{"name", column.name},
          {"type", column.kind},
          {"distinct", column.distinct},
          {"missing", column.gaps},
          {"example", column.example},
          {"dependencies", convert_each(column.dependencies, std::mem_fn(&Dependency::column))}};
}

OrderedJson convert_summary(const Summary& summary) {
  OrderedJson document = create_result_document(summary);
  if (!std::ranges::all_of(summary.checks, &CheckResult::passed))
    document["status"] = "check_failed";
  std::size_t missing_count = 0;
  std::size_t filled_count = 0;
  for (const ColumnSummary& column : summary.columns) {
    missing_count += column.gaps;
    filled_count += column.filled;
  }
  document["missing"] = missing_count;
  document["filled"] = filled_count;
  document["unfilled"] = missing_count - filled_count;
  document["columns"] = convert_each(summary.columns, convert_column_summary);
  document["findings"] = summary.findings;
  document["drift"] = convert_each(summary.drift, convert_drift);
  document["checks"] = convert_each(summary.checks, convert_check_result);
  document["timings"] = {{"read_seconds", summary.timings.read_seconds},
                         {"train_seconds", summary.timings.train_seconds},
                         {"fill_seconds", summary.timings.fill_seconds}};
  if (!summary.evidence_path.empty()) document["evidence"] = summary.evidence_path;
  if (const std::optional<DatabaseChange>& change = summary.database) {
    document["database"] = {{"table", change->table},
                            {"run", change->run},
                            {"written", change->written_count},
                            {"skipped", change->skipped_count}};
  }
  if (const std::optional<SamplerSummary>& sampler = summary.sampler) {
    document["sampler"] = {{"imputations", sampler->imputations},
                           {"sweeps", sampler->sweeps},
                           {"r_hat", sampler->r_hat},
                           {"converged", sampler->converged}};
  }
  return document;
}

}  // namespace

std::string to_json(const Summary& summary) {
  return dump_summary_document(convert_summary(summary));
}

std::string to_json(const Profile& profile) {
  OrderedJson document = convert_summary(profile.fillable);
  document["profile"] = convert_each(profile.columns, convert_column_profile);
  return dump_summary_document(document);
}

std::string format_model_json(const ModelSummary& model) {
  OrderedJson document = create_result_document(model);
  document["model"] = {{"inputs", model.inputs}, {"fills", model.fills}, {"stored", model.stored}};
  return dump_summary_document(document);
}

std::string format_status_json(const std::optional<std::string>& error) {
  OrderedJson document = create_summary_document(error ? "error" : "running");
  document["error"] = convert_optional(error);
  return dump_summary_document(document);
}

bool is_summary_json(std::string_view text) {
  const Json document = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return document.contains("cellfill_version") && document.contains("status");
}

}  // namespace cellfill
