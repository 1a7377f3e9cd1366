#include "sources/source_registry.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "lake/index/table_copies.h"
#include "sources/hybrid/hybrid_predictor.h"
#include "sources/llm/llm.h"
#include "sources/lookup/lookup.h"
#include "sources/models/models.h"
#include "sources/patterns/patterns.h"
#include "sources/rules/rules.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// The default limits on the lake tables that are loaded for one key column.
struct LakeSearchParameters {
  std::size_t top_k = 1500;        // Enough for one table per entity, as infoboxes are.
  std::size_t hybrid_top_k = 100;  // The hybrid method uses only the best table.
};
constexpr LakeSearchParameters kLakeSearch;

void check_choice(const std::string& name, const std::vector<std::string>& choices,
                  const std::string& kind) {
  if (!std::ranges::contains(choices, name))
    throw UsageError("there is no " + kind + ' ' + quote_text(name) + '.',
                     suggest_name(name, choices));
}

bool is_requested(const FillOptions& options, const std::string& source) {
  return options.sources.empty() || std::ranges::contains(options.sources, source);
}

std::shared_ptr<const LakeSearch> open_lakes(const FillOptions& options,
                                             const std::string& encoding,
                                             const TableUnderTest& table_under_test,
                                             WarningLog& warning_log) {
  DomainTrust trust(options.lookup.trust);
  Lake lake(options.lookup.lakes, options.progress, encoding, options.lookup.frames);
  if (table_under_test.reader != nullptr)
    lake.exclude_tables(find_table_copies(lake, *table_under_test.reader, table_under_test.path));
  const LakeBuild& build = lake.get_build_summary();
  if (build.broken_count > 0) {
    warning_log.add_note(fmt::format(
        "Skipped in the lake: {}: {}{}", truncate_for_display(build.broken[0].address, 300),
        build.broken[0].fault,
        build.broken_count > 1
            ? fmt::format(" So were {} more; lake build names them.", build.broken_count - 1)
            : ""));
  }
  if (lake.size() == 0) warning_log.add_note("The lake contains no table.");
  const std::size_t default_top_k =
      options.method == "hybrid" ? kLakeSearch.hybrid_top_k : kLakeSearch.top_k;
  return std::make_shared<const LakeSearch>(std::move(lake), std::move(trust),
                                            options.lookup.top_k.value_or(default_top_k));
}

}  // namespace

void check_source_options(const FillOptions& options) {
  check_choice(options.method, {"auto", "ldi", "hybrid"}, "method");
  for (const std::string& name : options.sources)
    check_choice(name, {"rules", "lookup", "patterns", "models", "llm"}, "source");
  if (options.method != "auto" && !options.sources.empty())
    throw UsageError(cite_option("--method") + ' ' + options.method + " has its own sources.",
                     "Drop " + cite_option("--sources") + '.');
  check_llm_options(options.llm);
  if (options.llm.model.empty() &&
      (options.method == "ldi" || std::ranges::contains(options.sources, "llm"))) {
    throw UsageError("no model is named.", "Add " + cite_option("--llm") + " MODEL.");
  }
  const LdiOptions& ldi = options.ldi;
  if (!(std::min(ldi.p, ldi.q) >= 0 && std::max(ldi.p, ldi.q) <= 1) ||
      std::min(ldi.m, ldi.n) == 0) {
    throw UsageError("p and q lie from 0 to 1, and m and n are at least 1.",
                     "The paper has 0.8 and 10.");
  }
  if (!options.lookup.has_lake() &&
      (options.method == "hybrid" || std::ranges::contains(options.sources, "lookup"))) {
    throw UsageError("a lookup needs a lake.", "Add " + cite_option("--lake") + " PATH.");
  }
}

SourceRegistry::SourceRegistry(const FillOptions& options, const std::string& lake_encoding,
                               const TableUnderTest& table_under_test) {
  std::shared_ptr<const LakeSearch> search;
  if (options.lookup.has_lake() && is_requested(options, "lookup"))
    search = open_lakes(options, lake_encoding, table_under_test, *warning_log_);
  if (!options.llm.model.empty() && is_requested(options, "llm"))
    llm_session_ = std::make_shared<LlmSession>(options);
  const auto hybrid = [search, warning_log = warning_log_](const Table& table,
                                                           const FillOptions& fit_options) {
    return create_hybrid_learner(table, fit_options, search, warning_log);
  };
  const auto ldi = [warning_log = warning_log_](const Table&, const FillOptions& fit_options) {
    return create_ldi_learner(fit_options.ldi, warning_log);
  };
  const auto llm = [llm_session = llm_session_, warning_log = warning_log_](const Table&,
                                                                            const FillOptions&) {
    return create_llm_learner(llm_session, warning_log);
  };
  const auto lookup = [search, warning_log = warning_log_](const Table& table,
                                                           const FillOptions& fit_options) {
    return create_lookup_learner(table, fit_options, search, warning_log);
  };

  if (options.method == "hybrid") {
    learners_ = {{.name = "hybrid", .create_learner = hybrid, .needs_observed_cells = false}};
  } else if (options.method == "ldi") {
    learners_ = {{.name = "llm",
                  .create_learner = ldi,
                  .has_per_call_cost = true,
                  .needs_observed_cells = false}};
  } else {
    learners_ = {
        {.name = "rules", .stage = 0, .create_learner = create_rules_learner},
        {.name = "lookup", .stage = 0, .create_learner = lookup, .needs_observed_cells = false},
        {.name = "patterns", .stage = 1, .create_learner = create_patterns_learner},
        {.name = "models", .stage = 1, .create_learner = create_models_learner},
        {.name = "llm",
         .stage = 2,
         .create_learner = llm,
         .has_per_call_cost = true,
         .needs_observed_cells = false}};
  }
  std::erase_if(learners_, [&](const LearnerSpec& spec) {
    return !is_requested(options, spec.name) || (spec.name == "lookup" && !search) ||
           (spec.name == "llm" && !llm_session_);
  });
}

std::optional<LlmUse> SourceRegistry::get_llm_use() const {
  return llm_session_ ? std::optional(llm_session_->get_usage()) : std::nullopt;
}

std::vector<std::string> SourceRegistry::get_notes() const {
  std::vector<std::string> notes = warning_log_->get_notes();
  if (const auto warning = llm_session_ ? llm_session_->get_rejection_warning() : std::nullopt)
    notes.push_back(*warning);
  std::ranges::sort(notes);
  return notes;
}

}  // namespace cellfill
