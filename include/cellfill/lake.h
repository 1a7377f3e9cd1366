#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "cellfill/export.h"
#include "cellfill/options.h"

// A lake is an index over the tables in web pages, spreadsheets and data files.
namespace cellfill {

struct LakeOptions {
  bool add = false;      // Keep the lake's tables, except those of the files being indexed.
  unsigned threads = 0;  // 0 means one for each core.
  Progress progress;
  // An ICU converter name for the CSV, TSV, JSON Lines and HTML files that are not UTF-8 and
  // declare no encoding. Empty means none.
  std::string encoding;
};

struct LakeBuild {
  struct Broken {
    std::string address;
    std::string fault;
  };
  std::size_t documents = 0;
  std::size_t tables = 0;
  std::size_t broken_count = 0;
  std::vector<Broken> broken;      // The first 1,000.
  std::size_t replaced_count = 0;  // The tables that the lake had from the same files.
};

struct LakeInfo {
  int format = 0;
  std::size_t tables = 0;
  std::size_t shards = 0;
  std::size_t bytes = 0;
};

struct LakeTable {
  std::size_t id = 0;
  std::string address;  // A URL or a file.
  std::string place;    // "table 3", or a sheet's name.
  std::string title;
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
};

// Indexes files, directories and other lakes into the directory `lake`. A corrupt document is
// reported and skipped. If the call fails or is interrupted, the lake is unchanged.
CELLFILL_API LakeBuild build_lake(std::span<const std::string> paths, const std::string& lake,
                                  const LakeOptions& options = {});

// Removes from the built lake `lake` the tables of the files and directories in `paths`, which need
// not exist. Returns the number of tables removed. Throws Error if a path matches no table. If the
// call fails or is interrupted, the lake is unchanged.
CELLFILL_API std::size_t remove_from_lake(std::span<const std::string> paths,
                                          const std::string& lake);

// These take a built lake, or an unindexed directory or file.
CELLFILL_API LakeInfo lake_info(const std::string& lake);
// The tables that match the most queries, each an entity's name or words of a header or title.
CELLFILL_API std::vector<LakeTable> search_lake(const std::string& lake,
                                                std::span<const std::string> queries,
                                                std::size_t limit = 10);
CELLFILL_API LakeTable lake_table(const std::string& lake, std::size_t id);

CELLFILL_API std::string to_text(const LakeBuild& build);
CELLFILL_API std::string to_text(const LakeInfo& info);
CELLFILL_API std::string to_text(std::span<const LakeTable> tables);
CELLFILL_API std::string to_csv(const LakeTable& table);

}  // namespace cellfill
