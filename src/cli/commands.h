#pragma once

namespace cellfill::cli {

// Parses and runs a command line. Returns the exit status.
int run_command_line(int argc, const char* const* argv);

}  // namespace cellfill::cli
