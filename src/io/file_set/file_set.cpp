#include "io/file_set/file_set.h"

#include <algorithm>

#include "base/option_text.h"
#include "file/snapshot.h"
#include "io/file_set/parts.h"

namespace cellfill {
namespace {

// The parts share one snapshot, so that its memory limit applies to their total size.
std::vector<Part> load_parts(std::span<const PartPath> paths) {
  std::vector<Part> parts;
  std::vector<std::size_t> offsets{0};
  SnapshotBuilder builder;
  for (const PartPath& path : paths) {
    const LoadedFile file = load_named_file(path.path);
    builder.append(*file.bytes);
    offsets.push_back(builder.size());
    parts.push_back({path, {nullptr, file.name}});
  }
  const Bytes snapshot = std::move(builder).finish();
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto slice = std::make_shared<std::pair<std::string_view, Bytes>>(
        snapshot->substr(offsets[i], offsets[i + 1] - offsets[i]), snapshot);
    parts[i].file.bytes = {slice, &slice->first};
  }
  return parts;
}

bool is_parquet_part(const Part& part) {
  return part.file.bytes->starts_with("PAR1") && part.file.bytes->ends_with("PAR1");
}

}  // namespace

std::unique_ptr<TableReader> open_file_set(std::span<const std::string> paths,
                                           const TableOptions& options) {
  if (!options.sheet.empty())
    throw UsageError(cite_option("--sheet") + " is for one workbook.", "Leave it out.");
  PartSet set;
  set.parts = load_parts(list_part_paths(paths));
  std::error_code error;
  set.has_success_marker =
      std::filesystem::exists(std::filesystem::path(paths.front()) / "_SUCCESS", error);
  const auto parquet_part = std::ranges::find_if(set.parts, is_parquet_part);
  if (parquet_part == set.parts.end()) return open_text_parts(std::move(set), options);
  for (const Part& part : set.parts) {
    if (part.file.bytes->empty() || part.file.bytes->starts_with("PAR1")) continue;
    throw Error({part.path, ""}, "this is not a Parquet file, as " + parquet_part->path + " is.",
                "Move it out of the data set, or start its name with \"_\".");
  }
  return open_parquet_parts(std::move(set));
}

}  // namespace cellfill
