#include "cellfill/lake.h"

#include <map>

#include <fmt/format.h>

#include "base/hash.h"
#include "base/numeric.h"
#include "base/parallel.h"
#include "cellfill/error.h"
#include "lake/index/indexing.h"
#include "lake/index/lake.h"
#include "lake/index/lake_directory.h"
#include "text/entity_keys.h"

namespace cellfill {
namespace {

// A query that equals an entity's name or a whole header scores 1.
struct LakeSearchWeights {
  // A title describes a table less precisely than its header does.
  double metadata = 0.6;
  // A query's weaker match only breaks ties between tables.
  double weaker_match = 0.1;
};
constexpr LakeSearchWeights kSearchWeights;

LakeTable load_lake_table(const Lake& lake, std::size_t id) {
  Relation relation = lake.load_table(id);
  if (relation.title.empty())
    relation.title = relation.context.substr(0, relation.context.find('\n'));
  return {id,
          relation.address,
          relation.location,
          relation.title,
          relation.header,
          std::move(relation.rows)};
}

}  // namespace

LakeBuild build_lake(std::span<const std::string> paths, const std::string& lake,
                     const LakeOptions& options) {
  LakeWriter writer(lake, options.add);
  std::vector<std::string> unindexed_paths;
  std::ranges::copy_if(paths, std::back_inserter(unindexed_paths), std::not_fn(is_lake));
  const std::vector<std::string> files = list_source_files(unindexed_paths);
  const std::size_t replaced_count = writer.remove_sources(files);
  LakeBuild build;
  run_with_threads(options.threads, [&] {
    build = index_documents(files, options.encoding, options.progress,
                            [&](const std::string& shard) { writer.add(shard); });
  });
  for (const std::string& path : paths) {
    for (const Shard& shard : is_lake(path) ? open_shards(path) : std::vector<Shard>()) {
      writer.add(shard.get_bytes());
      build.tables += shard.size();
    }
  }
  if (build.tables == 0 && !options.add && is_lake(lake)) {
    throw Error({lake, ""}, "no table was found, so the lake is unchanged.",
                "A lake reads HTML, WARC, JSON, CSV, TSV, Parquet, xlsx, xls and ods files.");
  }
  writer.commit();
  build.replaced_count = replaced_count;
  return build;
}

std::size_t remove_from_lake(std::span<const std::string> paths, const std::string& lake) {
  LakeWriter writer(lake, true);
  const Lake index({&lake, 1});
  for (const std::string& path : paths) {
    if (index.find_source_tables(path).empty()) {
      throw Error({path, ""}, fmt::format("the lake {} has no table from this path.", lake),
                  "Find a table's file with cellfill lake search. The lake is unchanged.");
    }
  }
  const std::size_t removed_count = writer.remove_sources(paths);
  writer.commit();
  return removed_count;
}

LakeInfo lake_info(const std::string& lake) {
  const Lake index({&lake, 1});
  LakeInfo info{.format = kLakeFormat, .tables = index.size(), .shards = index.get_shards().size()};
  for (const Shard& shard : index.get_shards()) info.bytes += shard.get_bytes().size();
  return info;
}

std::vector<LakeTable> search_lake(const std::string& lake, std::span<const std::string> queries,
                                   std::size_t limit) {
  const Lake index({&lake, 1});
  std::map<std::size_t, double> scores;
  for (const std::string& query : queries) {
    std::map<std::size_t, double> query_scores;
    for (const Lake::Hit& hit :
         index.find_columns(Term::entity, std::array{hash_entity_name(query)}))
      query_scores[hit.table] = 1;
    for (const auto& [kind, weight] :
         {std::pair(Term::attribute, 1.0), std::pair(Term::metadata, kSearchWeights.metadata)}) {
      for (const Lake::Hit& hit : index.find_words(kind, query)) {
        const double score =
            weight * square(divide_or_zero(hit.count, extract_header_terms(query).size()));
        query_scores[hit.table] =
            std::max(query_scores[hit.table], score) +
            (kSearchWeights.weaker_match * std::min(query_scores[hit.table], score));
      }
    }
    for (const auto& [table, score] : query_scores) scores[table] += score;
  }
  std::vector<std::pair<std::size_t, double>> ranked(scores.begin(), scores.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<LakeTable> tables;
  HashSet fingerprints;
  for (const auto& [table, score] : ranked) {
    if (tables.size() < limit && fingerprints.insert(index.get_fingerprint(table)).second)
      tables.push_back(load_lake_table(index, table));
  }
  return tables;
}

LakeTable lake_table(const std::string& lake, std::size_t id) {
  const Lake index({&lake, 1});
  if (id >= index.size()) {
    throw Error({lake, ""},
                fmt::format("there is no table {}: the table count is {}.", id, index.size()),
                "Find a table's number with cellfill lake search.");
  }
  return load_lake_table(index, id);
}

}  // namespace cellfill
