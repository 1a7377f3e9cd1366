#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "lake/index/shard.h"

// Relates a lake's tables to the files that they were extracted from.
namespace cellfill {

// Returns the absolute spellings of `path`, which need not exist: that of its directory entry and,
// if it is a symbolic link, that of its target.
std::vector<std::string> resolve_source_paths(const std::filesystem::path& path);

// Selects the tables that were extracted from given files, or from any file in given directories.
class SourceFilter {
 public:
  // `lake_locations` is the result of read_lake_locations(), or empty for an unindexed lake.
  SourceFilter(std::span<const std::string> paths, std::span<const std::string> lake_locations);

  // Returns table indexes in ascending order. Decompresses every table of a shard that does not
  // record its source paths.
  [[nodiscard]] std::vector<std::size_t> find_tables(const Shard& shard) const;

 private:
  [[nodiscard]] bool matches_path(const std::filesystem::path& path) const;
  [[nodiscard]] bool matches_address(std::string address) const;

  std::set<std::string> paths_;
  std::filesystem::path lake_parent_;
};

}  // namespace cellfill
