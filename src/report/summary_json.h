#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cellfill/export.h"
#include "cellfill/results.h"

// The JSON summaries that the public to_json() overloads do not cover. All share the schema of
// docs/unattended.md.
namespace cellfill {

CELLFILL_API std::string format_model_json(const ModelSummary& model);
// The summary of a run that failed with `error`, or without one, of a run in progress.
std::string format_status_json(const std::optional<std::string>& error);
// Whether `text` is a JSON summary of any format version.
bool is_summary_json(std::string_view text);

}  // namespace cellfill
