#include "api/draw_run.h"

#include <ranges>

#include <fmt/format.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "io/long_table.h"
#include "sampler/joint_model.h"

namespace cellfill {
namespace {

// Pooled estimates stop changing long before this, and a model stores parameters for each.
constexpr std::size_t kMaxImputationCount = 1000;

void reject_with_imputations(bool is_set, std::string_view flag, std::string_view reason) {
  if (!is_set) return;
  throw UsageError(fmt::format("{} cannot be combined with {}: {}.", cite_option(flag),
                               cite_option("--imputations"), reason),
                   "Drop one.");
}

}  // namespace

void check_imputation_count(const FillOptions& options) {
  if (options.imputations <= kMaxImputationCount) return;
  throw UsageError(fmt::format("{} is {}, past the limit of {}.", cite_option("--imputations"),
                               options.imputations, fmt::group_digits(kMaxImputationCount)),
                   "20 to 100 are enough for most analyses.");
}

void check_draw_options(const FillOptions& options, const Dataset& dataset) {
  reject_with_imputations(options.min_confidence.has_value(), "--min-confidence",
                          "a random draw has no confidence");
  reject_with_imputations(!options.tolerances.empty(), "--tolerance",
                          "a random draw has no confidence");
  reject_with_imputations(!options.llm.model.empty(), "--llm",
                          "an LLM's reply is not a random draw");
  reject_with_imputations(options.method != "auto", "--method",
                          "that method gives one value for each cell");
  for (const std::string_view name : kLongTableKeyNames) {
    if (std::ranges::contains(dataset.get_reader().get_column_names(), name) ||
        std::ranges::contains(dataset.get_added_names(), name)) {
      throw UsageError(fmt::format("the table has a column \"{}\", and {} adds one of that name.",
                                   name, cite_option("--imputations")),
                       "Rename the column. If this is a long table, pass the original table.");
    }
  }
}

void check_draw_outputs(const OutputOptions& output, bool is_in_place) {
  reject_with_imputations(!output.evidence.empty() || output.on_gap, "--evidence",
                          "a random draw has no evidence");
  reject_with_imputations(output.mark_filled, "--mark-filled",
                          "the rows with .imp 0 show which cells were missing");
  if (is_in_place) {
    throw UsageError(
        {output.path, ""},
        fmt::format("the long table of {} would replace its input.", cite_option("--imputations")),
        fmt::format("Give {} another path.", cite_option("--output")));
  }
}

DrawRun::DrawRun(const Dataset& dataset, const InferenceContext& context, const FillPolicy& policy,
                 const FillOptions& options, Listener on_decisions)
    : dataset_(dataset),
      context_(context),
      policy_(policy),
      options_(options),
      on_decisions_(std::move(on_decisions)) {
  if (!options.progress) return;
  progress_ = [this](std::string_view /*step*/, std::size_t done, std::size_t total) {
    options_.progress("drawing", (imputation_index_ * total) + done, options_.imputations * total);
  };
}

FillRun& DrawRun::get_current_run() {
  if (run_) return *run_;
  FillRun::Listeners listeners;
  if (on_decisions_) {
    listeners.on_decisions = [this](const Table& table, std::span<const FillDecision> decisions) {
      on_decisions_(table, decisions, imputation_index_);
    };
  }
  return run_.emplace(dataset_, context_, policy_, progress_, std::move(listeners),
                      /*writes_formulas=*/false,
                      DrawRequest{.imputation_index = imputation_index_, .seed = options_.seed});
}

void DrawRun::advance_to(std::size_t imputation_index) {
  for (; imputation_index_ < imputation_index; ++imputation_index_) {
    Summary summary;
    get_current_run().finish(summary);
    run_.reset();
    for (auto [total, column] : std::views::zip(totals_.columns, summary.columns)) {
      if (column.filled < total.filled) total = column;
    }
    if (imputation_index_ == 0) totals_ = std::move(summary);
  }
}

std::vector<CellPatch> DrawRun::take_cells(std::size_t imputation_index, std::size_t end_row) {
  advance_to(imputation_index);
  return get_current_run().take_cells(end_row);
}

void DrawRun::finish(Summary& summary) {
  advance_to(options_.imputations);
  summary.columns = totals_.columns;
  summary.notes.append_range(totals_.notes);
  summary.findings = totals_.findings;
  const ConvergenceReport& convergence = context_.joint_model->convergence;
  summary.sampler = {.imputations = options_.imputations,
                     .sweeps = convergence.sweep_count,
                     .r_hat = convergence.max_r_hat,
                     .converged = convergence.has_converged};
}

}  // namespace cellfill
