#include "lake/index/lake_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "cellfill/error.h"
#include "file/files.h"
#include "lake/index/source_paths.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "cellfill-lake.json";

struct Manifest {
  std::vector<std::string> shards;
  std::vector<std::string> locations;
};

Manifest read_manifest(const fs::path& directory) {
  if (!is_lake(directory))
    throw Error({directory, ""}, "this is not a built lake.",
                "Create one with cellfill lake build.");
  try {
    const auto manifest = nlohmann::json::parse(read_file(directory / kManifest));
    if (manifest.at("format") != kLakeFormat)
      throw Error({directory, ""}, "this lake was built by a newer cellfill.",
                  "Upgrade, or build it again.");
    return {manifest.at("shards"), manifest.value("locations", std::vector<std::string>())};
  } catch (const nlohmann::json::exception&) {
    throw Error({directory / kManifest, ""}, "the manifest is corrupt.", "Build the lake again.");
  }
}

Shard open_shard(const fs::path& directory, const std::string& name) {
  const fs::path file = directory / fs::path(name).filename();
  const auto mapped = map_file(file);
  return {*mapped, mapped, file};
}

bool is_shard(const fs::path& file) { return file.extension() == ".cfshard"; }

}  // namespace

bool is_lake(const fs::path& directory) {
  std::error_code error;
  return fs::exists(directory / kManifest, error);
}

std::vector<Shard> open_shards(const fs::path& directory) {
  while (true) {
    const std::vector<std::string> names = read_manifest(directory).shards;
    try {
      std::vector<Shard> shards;
      shards.reserve(names.size());
      for (const std::string& name : names) shards.push_back(open_shard(directory, name));
      return shards;
    } catch (const Error&) {
      // A concurrent writer may have committed, and deleted a shard that it replaced.
      if (read_manifest(directory).shards == names) throw;
    }
  }
}

std::vector<std::string> read_lake_locations(const fs::path& directory) {
  std::vector<std::string> locations = read_manifest(directory).locations;
  const std::string current = resolve_source_paths(directory)[0];
  std::erase(locations, current);
  locations.push_back(current);
  return locations;
}

LakeWriter::LakeWriter(fs::path directory, bool keep_shards) : directory_(std::move(directory)) {
  std::error_code error;
  if (!keep_shards) fs::create_directories(directory_, error);
  lock_.reset(new int(open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
              [](const int* descriptor) {
                close(*descriptor);
                delete descriptor;
              });
  flock(*lock_, LOCK_EX);
  if (keep_shards) shards_ = read_manifest(directory_).shards;
  locations_ = keep_shards ? read_lake_locations(directory_)
                           : std::vector{resolve_source_paths(directory_)[0]};
  const auto is_shard_entry = [](const fs::directory_entry& entry) {
    return is_shard(entry.path());
  };
  if (*lock_ < 0 || (!is_lake(directory_) &&
                     !std::ranges::all_of(fs::directory_iterator(directory_), is_shard_entry))) {
    throw Error({directory_, ""}, "a lake cannot be built here.",
                "Name a new or empty directory, or a lake to replace.");
  }
}

// Removes the shards that the manifest does not list: those of a previous or failed build.
LakeWriter::~LakeWriter() try {
  const auto listed_shards =
      is_lake(directory_) ? read_manifest(directory_).shards : std::vector<std::string>();
  for (const auto& entry : fs::directory_iterator(directory_)) {
    if (is_shard(entry.path()) &&
        !std::ranges::contains(listed_shards, entry.path().filename().string()))
      fs::remove(entry.path());
  }
} catch (const std::exception&) {
  return;  // Unlisted shards only use disk space.
}

void LakeWriter::add(std::string_view shard) {
  const std::string name = fmt::format("{:016x}.cfshard", hash_text(shard));
  if (std::ranges::contains(shards_, name)) return;
  write_file(directory_ / name, shard);
  shards_.push_back(name);
}

std::size_t LakeWriter::remove_sources(std::span<const std::string> paths) {
  if (shards_.empty()) return 0;
  const SourceFilter filter(paths, locations_);
  std::size_t removed_count = 0;
  for (const std::string& name : std::exchange(shards_, {})) {
    const Shard shard = open_shard(directory_, name);
    const std::vector<std::size_t> tables = filter.find_tables(shard);
    removed_count += tables.size();
    if (tables.empty()) {
      if (!std::ranges::contains(shards_, name)) shards_.push_back(name);
    } else if (tables.size() < shard.size()) {
      add(shard.copy_without_tables(tables));
    }
  }
  return removed_count;
}

void LakeWriter::commit() {
  const nlohmann::json manifest{
      {"format", kLakeFormat}, {"shards", shards_}, {"locations", locations_}};
  // A path need not be valid UTF-8.
  write_file(directory_ / kManifest,
             manifest.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

}  // namespace cellfill
