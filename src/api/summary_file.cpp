#include "api/summary_file.h"

#include <filesystem>

#include "cellfill/error.h"
#include "report/summary_json.h"

namespace cellfill {
namespace {

// A larger file is not parsed. The summary of the widest table has about a tenth of this size.
constexpr std::uintmax_t kMaxSummaryBytes = 128UZ << 20;

bool is_summary_or_empty(const std::string& path) {
  const std::uintmax_t byte_count = std::filesystem::file_size(path);
  return byte_count == 0 || (byte_count <= kMaxSummaryBytes && is_summary_json(*load_file(path)));
}

}  // namespace

bool is_stream_output(const std::string& path) {
  std::error_code error;
  return !path.empty() && (find_output_descriptor(path) || std::filesystem::is_other(path, error));
}

void try_write_status(const FileGuard& guard, const OutputOptions& output, StatusScope scope,
                      const std::optional<std::string>& error) try {
  const std::string& path = output.summary;
  if (path.empty()) return;
  if (is_stream_output(path)) {
    // A stream takes one document, and opening a named pipe again would block.
    if (!error || !find_output_descriptor(path)) return;
  } else if (std::filesystem::exists(path)) {
    if (scope == StatusScope::earlier_summary && !is_summary_or_empty(path)) return;
  } else if (!error) {
    return;
  }
  for (const std::string& other_path : {output.path, output.evidence, output.report}) {
    if (!other_path.empty() && is_same_output(path, other_path)) return;
  }
  guard.check_outputs({{{"", path}}});
  OutputFile file(path, guard.get_access_limit());
  file.write(format_status_json(error));
  file.commit();
} catch (const std::runtime_error&) {
  return;
}

void commit_summary_last(OutputFile& file, const std::string& json) try {
  file.write(json);
  file.commit();
} catch (const Error& error) {
  throw Error(error.place(), error.finding(), "The run's other outputs were written.");
}

}  // namespace cellfill
