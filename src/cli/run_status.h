#pragma once

#include <functional>

#include "api/file_guard.h"
#include "cli/arguments.h"

// The summary file of a command that does not reach its result.
namespace cellfill::cli {

void add_summary_option(CLI::App& command, std::string& path);

// Calls `run` with the summary's status at "running", and changes it to "error" if `run` throws
// anything but CheckError. `guard` must know every input of the command.
void record_status(const FileGuard& guard, const OutputOptions& output,
                   const std::function<void()>& run);

// Records an error in the command line or the configuration file of the parsed subcommand.
void record_parse_error(const CLI::App& app, const Arguments& arguments,
                        const std::string& message);

}  // namespace cellfill::cli
