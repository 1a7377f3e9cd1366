#include "lake/index/lake.h"

#include <algorithm>

#include "base/hash.h"
#include "base/parallel.h"
#include "lake/index/indexing.h"
#include "lake/index/lake_directory.h"
#include "lake/index/source_paths.h"
#include "text/entity_keys.h"

namespace cellfill {
namespace {

Shard create_memory_shard(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner, ""};
}

}  // namespace

Lake::Lake(std::span<const std::string> paths, const Progress& progress,
           const std::string& fallback_encoding, std::span<const LakeFrame> frames) {
  std::vector<std::string> unindexed_paths;
  for (const std::string& path : paths) {
    if (is_lake(path)) {
      std::ranges::move(open_shards(path), std::back_inserter(shards_));
      lake_locations_.resize(shards_.size(), read_lake_locations(path));
    } else {
      unindexed_paths.push_back(path);
    }
  }
  const auto store_shard = [&](std::string bytes) {
    shards_.push_back(create_memory_shard(std::move(bytes)));
  };
  if (!unindexed_paths.empty()) {
    build_summary_ = index_documents(list_source_files(unindexed_paths), fallback_encoding,
                                     progress, store_shard);
  }
  lake_locations_.resize(shards_.size());
  index_frames(frames, store_shard);
  assign_table_ids();
}

void Lake::assign_table_ids() {
  first_table_ids_ = {0};
  for (const Shard& shard : shards_)
    first_table_ids_.push_back(first_table_ids_.back() + shard.size());
}

void Lake::exclude_tables(std::span<const std::size_t> tables) {
  std::vector<std::vector<std::size_t>> tables_by_shard(shards_.size());
  for (const std::size_t table : tables) {
    const std::size_t s = get_shard_index(table);
    tables_by_shard[s].push_back(table - first_table_ids_[s]);
  }
  for (std::size_t s = 0; s < shards_.size(); ++s) {
    if (!tables_by_shard[s].empty())
      shards_[s] = create_memory_shard(shards_[s].copy_without_tables(tables_by_shard[s]));
  }
  assign_table_ids();
}

std::vector<std::size_t> Lake::find_source_tables(const std::string& path) const {
  std::vector<std::size_t> tables;
  for (std::size_t s = 0; s < lake_locations_.size(); ++s) {
    const SourceFilter filter({&path, 1}, lake_locations_[s]);
    for (const std::size_t table : filter.find_tables(shards_[s]))
      tables.push_back(first_table_ids_[s] + table);
  }
  return tables;
}

std::vector<Lake::Hit> Lake::find_columns(Term kind, std::span<const std::uint64_t> hashes) const {
  std::vector<std::vector<Hit>> hits_by_shard(shards_.size());
  parallel_for(shards_.size(), [&](std::size_t s) {
    std::vector<std::pair<std::uint32_t, std::uint32_t>> locations;
    for (const std::uint64_t hash : hashes) {
      for (const auto [table, column] : shards_[s].find_postings(compute_term_key(kind, hash)))
        locations.emplace_back(table, column);
    }
    std::ranges::sort(locations);
    for (std::size_t i = 0; i < locations.size(); ++i) {
      if (i == 0 || locations[i] != locations[i - 1])
        hits_by_shard[s].push_back(
            {first_table_ids_[s] + locations[i].first, locations[i].second, 0});
      ++hits_by_shard[s].back().count;
    }
  });
  std::vector<Hit> hits;
  for (const auto& shard_hits : hits_by_shard) hits.append_range(shard_hits);
  return hits;
}

std::vector<Lake::Hit> Lake::find_words(Term kind, std::string_view text) const {
  HashSet hashes;
  for (const std::string& term : extract_header_terms(text)) hashes.insert(hash_text(term));
  return find_columns(kind, std::vector<std::uint64_t>(hashes.begin(), hashes.end()));
}

std::size_t Lake::get_shard_index(std::size_t table) const {
  return std::ranges::upper_bound(first_table_ids_, table) - first_table_ids_.begin() - 1;
}

std::uint64_t Lake::get_fingerprint(std::size_t table) const {
  const std::size_t s = get_shard_index(table);
  return shards_[s].get_fingerprint(table - first_table_ids_[s]);
}

Relation Lake::load_table(std::size_t table) const {
  const std::size_t s = get_shard_index(table);
  return shards_[s].load_table(table - first_table_ids_[s]);
}

}  // namespace cellfill
