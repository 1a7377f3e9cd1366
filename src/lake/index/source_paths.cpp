#include "lake/index/source_paths.h"

#include <algorithm>

#include "base/hash.h"
#include "base/url.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;

// Resolves the part of `path` that exists. The result has no trailing separator.
fs::path canonicalize_path(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path canonical = fs::weakly_canonical(absolute, error);
  if (error) canonical = absolute.lexically_normal();
  return canonical.has_filename() ? canonical : canonical.parent_path();
}

}  // namespace

std::vector<std::string> resolve_source_paths(const fs::path& path) {
  if (is_url(path.native())) return {canonicalize_path('/' + remove_password(path.native()))};
  std::vector<std::string> paths{canonicalize_path(path)};
  if (std::error_code error; fs::is_symlink(path, error))
    paths.push_back(canonicalize_path(fs::absolute(path, error).parent_path()) / path.filename());
  return paths;
}

SourceFilter::SourceFilter(std::span<const std::string> paths,
                           std::span<const std::string> lake_locations) {
  if (!lake_locations.empty()) lake_parent_ = fs::path(lake_locations.back()).parent_path();
  for (const std::string& path : paths) {
    for (const fs::path resolved : resolve_source_paths(path)) {
      paths_.insert(resolved);
      // A file that was moved or copied together with the lake is recorded under its earlier path.
      for (std::size_t i = 0; i + 1 < lake_locations.size(); ++i) {
        const fs::path earlier = canonicalize_path(fs::path(lake_locations[i]).parent_path() /
                                                   resolved.lexically_relative(lake_parent_));
        std::error_code error;
        const bool has_moved_alone =
            !fs::exists(lake_locations[i], error) && fs::exists(earlier, error);
        if (!has_moved_alone) paths_.insert(earlier);
      }
    }
  }
  paths_.erase("");
}

bool SourceFilter::matches_path(const fs::path& path) const {
  return paths_.contains(path) || (path.has_relative_path() && matches_path(path.parent_path()));
}

// An address has the spelling that the file had at indexing. A relative one is resolved in the
// working directory or, if no such file exists there, also in the lake's parent directory.
bool SourceFilter::matches_address(std::string address) const {
  if (address.contains("://")) return false;
  const std::size_t colon = address.find_last_not_of("0123456789");
  if (colon != std::string::npos && address[colon] == ':') address.resize(colon);  // A line number.
  const auto matches = [&](const fs::path& path) {
    return std::ranges::any_of(resolve_source_paths(path),
                               [&](const std::string& resolved) { return matches_path(resolved); });
  };
  std::error_code error;
  return matches(address) || (!fs::exists(address, error) && matches(lake_parent_ / address));
}

std::vector<std::size_t> SourceFilter::find_tables(const Shard& shard) const {
  if (paths_.empty()) return {};
  const auto find_postings = [&](std::string_view path) {
    return shard.find_postings(compute_term_key(Term::source, hash_text(path)));
  };
  std::vector<std::size_t> tables;
  if (find_postings("/").size() < shard.size()) {
    for (std::size_t table = 0; table < shard.size(); ++table) {
      if (matches_address(shard.load_table(table).address)) tables.push_back(table);
    }
    return tables;
  }
  for (const std::string& path : paths_) {
    for (const Shard::Posting& posting : find_postings(path)) tables.push_back(posting.table);
  }
  std::ranges::sort(tables);
  tables.erase(std::ranges::unique(tables).begin(), tables.end());
  std::erase_if(tables, [&](std::size_t table) {  // Term hashes can collide.
    return std::ranges::none_of(shard.load_table(table).source_paths,
                                [&](const std::string& path) { return matches_path(path); });
  });
  return tables;
}

}  // namespace cellfill
