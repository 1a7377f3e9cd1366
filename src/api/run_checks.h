#pragma once

#include <string>

#include "cellfill/options.h"
#include "cellfill/results.h"

// Evaluates CheckOptions, the conditions for writing a run's output.
namespace cellfill {

// Throws UsageError for a limit outside [0, 1].
void validate_check_options(const CheckOptions& checks);
bool has_checks(const CheckOptions& checks);

// Sets `summary.checks`. Drift is defined only against a saved model, so without one
// `fail_on_drift` adds a note and no result.
void evaluate_checks(const CheckOptions& checks, bool is_saved_model, Summary& summary);
bool has_failed_check(const Summary& summary);
// Throws CheckError with the message of each failed check.
[[noreturn]] void throw_check_error(const std::string& input_name, Summary summary);

}  // namespace cellfill
