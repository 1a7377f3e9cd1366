#pragma once

#include <functional>

#include "api/dataset.h"
#include "cellfill/cellfill.h"
#include "ensemble/table_model.h"
#include "sources/source_registry.h"

// The steps that the public calls share.
namespace cellfill {

// Validates `options` and runs `job` on the requested number of threads. An Error that names no
// file is rethrown with the input's name.
void run_job(const Input& input, const FillOptions& options, const std::function<void()>& job);

std::shared_ptr<const TableReader> open_input(const Input& input, const TableOptions& table);

// Trains on the dataset's sample, and scans all its rows where a learner needs them. The caller
// sets only the plan's target_columns, is_transductive, creates_reports and draw_count.
TableModel fit_dataset(const Dataset& dataset, const SourceRegistry& registry, FitPlan plan,
                       const FillOptions& options);

// Converts the cite_option() marks in the notes and the LLM failure to OptionReferences. Every
// public call applies it once, to the complete summary, before returning it.
void resolve_option_marks(Summary& summary);
void resolve_option_marks(ModelSummary& summary);
void resolve_option_marks(std::optional<LlmUse>& llm_use);

}  // namespace cellfill
