#pragma once

#include <filesystem>

#include "lake/index/shard.h"

// A built lake is a directory with shards and a manifest that lists them.
namespace cellfill {

inline constexpr int kLakeFormat = 1;

bool is_lake(const std::filesystem::path& directory);
// Maps the shards into memory. Throws Error for a missing, newer or corrupt lake.
std::vector<Shard> open_shards(const std::filesystem::path& directory);

// Returns the absolute paths at which the lake was written, followed by its current one.
std::vector<std::string> read_lake_locations(const std::filesystem::path& directory);

// Updates a lake atomically: readers see the previous version until commit(), also after a crash.
class LakeWriter {
 public:
  // Blocks while another writer is active. Throws Error if `directory` contains other files.
  LakeWriter(std::filesystem::path directory, bool keep_shards);
  LakeWriter(const LakeWriter&) = delete;
  LakeWriter& operator=(const LakeWriter&) = delete;
  ~LakeWriter();

  void add(std::string_view shard);
  // Removes the tables of the files and directories in `paths`, and returns their count.
  std::size_t remove_sources(std::span<const std::string> paths);
  void commit();

 private:
  std::filesystem::path directory_;
  std::shared_ptr<const int> lock_;
  std::vector<std::string> shards_;
  std::vector<std::string> locations_;
};

}  // namespace cellfill
