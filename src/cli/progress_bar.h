#pragma once

#include "cellfill/options.h"

namespace cellfill::cli {

// Draws on standard error after a short delay, and clears the line when the last copy of the
// function is destroyed. Empty if standard error is not a terminal.
Progress create_progress_bar();

}  // namespace cellfill::cli
