#pragma once

#include <span>

#include "cellfill/lake.h"
#include "lake/index/shard.h"

namespace cellfill {

// A searchable union of lakes. Table IDs are consecutive across all shards. Threads may share a
// const instance.
class Lake {
 public:
  // Indexes in memory `frames`, and each path that is not a built lake.
  explicit Lake(std::span<const std::string> paths, const Progress& progress = nullptr,
                const std::string& fallback_encoding = "", std::span<const LakeFrame> frames = {});

  // Drops `tables`, which is sorted, from this instance only. The later tables get new IDs.
  void exclude_tables(std::span<const std::size_t> tables);

  struct Hit {
    std::size_t table;
    std::uint32_t column;
    std::uint32_t count;  // The number of matching terms.
  };

  [[nodiscard]] std::size_t size() const { return first_table_ids_.back(); }
  [[nodiscard]] const std::vector<Shard>& get_shards() const { return shards_; }
  // Describes the paths that were indexed in memory.
  [[nodiscard]] const LakeBuild& get_build_summary() const { return build_summary_; }

  // Returns the columns that contain any of `hashes`, sorted by table and column.
  [[nodiscard]] std::vector<Hit> find_columns(Term kind,
                                              std::span<const std::uint64_t> hashes) const;
  // Returns the tables that contain any word of `text`. Each hit has column 0.
  [[nodiscard]] std::vector<Hit> find_words(Term kind, std::string_view text) const;
  // Returns the sorted IDs of the tables that were extracted from the file or directory `path`.
  [[nodiscard]] std::vector<std::size_t> find_source_tables(const std::string& path) const;
  [[nodiscard]] std::uint64_t get_fingerprint(std::size_t table) const;
  [[nodiscard]] Relation load_table(std::size_t table) const;

 private:
  [[nodiscard]] std::size_t get_shard_index(std::size_t table) const;

  void assign_table_ids();

  std::vector<Shard> shards_;
  // By shard: the result of read_lake_locations(), or empty for unindexed files. The shards of
  // frames come last, and have no entry.
  std::vector<std::vector<std::string>> lake_locations_;
  std::vector<std::size_t> first_table_ids_{0};  // One per shard, then the table count.
  LakeBuild build_summary_;
};

}  // namespace cellfill
