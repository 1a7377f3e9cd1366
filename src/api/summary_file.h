#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "api/file_guard.h"

// Keeps the summary file of an earlier run from standing for a run that failed or was killed.
namespace cellfill {

// Whether `path` is a descriptor, a pipe or a device, where a write cannot be undone.
bool is_stream_output(const std::string& path);

// The files that a status may replace.
enum class StatusScope : std::uint8_t {
  unguarded_file,   // Any that the guard allows. The guard must know every input of the run.
  earlier_summary,  // Only a summary or an empty file, as the guard may lack an input.
};

// Writes the status "error" to `output.summary`, or without `error` replaces an existing file with
// the status "running". It does nothing if that path is empty, unsafe or unwritable: the run
// reports that itself, or has another error to report.
CELLFILL_API void try_write_status(const FileGuard& guard, const OutputOptions& output,
                                   StatusScope scope,
                                   const std::optional<std::string>& error = std::nullopt);

// Writes and commits `json` after the run's other outputs. Its Error says that those were written.
CELLFILL_API void commit_summary_last(OutputFile& file, const std::string& json);

}  // namespace cellfill
