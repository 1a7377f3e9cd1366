#include "lake/index/indexing.h"

#include <algorithm>
#include <filesystem>

#include "base/parallel.h"
#include "base/url.h"
#include "cellfill/error.h"
#include "file/encoding.h"
#include "io/arrow/arrow_table.h"
#include "lake/extract/documents.h"
#include "lake/extract/relations.h"
#include "lake/index/source_paths.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBatchBytes = 16UZ << 20;
constexpr std::size_t kMaxReportedErrorCount = 1000;

struct ExtractionResult {
  std::vector<PackedTable> tables;
  std::optional<LakeBuild::Broken> broken;
};

ExtractionResult extract_tables(LakeDocument document, const std::vector<std::string>& source_paths,
                                const std::string& fallback_encoding) {
  ExtractionResult result;
  const std::string address = document.address;
  try {
    for (Relation& relation : extract_relations(std::move(document), fallback_encoding)) {
      relation.source_paths = source_paths;
      result.tables.emplace_back(relation);
    }
  } catch (const Error& error) {
    result.broken = {address, error.place().spot.empty()
                                  ? error.finding()
                                  : error.place().spot + ": " + error.finding()};
  }
  return result;
}

}  // namespace

std::vector<std::string> list_source_files(std::span<const std::string> paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!is_url(path) && !fs::exists(path, error))
      throw Error({path, ""}, "there is no such file or directory.", "Check the name.");
    if (!fs::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                                error);
         entry != fs::end(entry); entry.increment(error)) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file(error)) {
        files.push_back(entry->path().string());
      }
    }
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

void index_frames(std::span<const LakeFrame> frames,
                  const std::function<void(std::string)>& store_shard) {
  for (const LakeFrame& frame : frames) {
    if (!frame.batches)
      throw Error({frame.name, ""}, "the frame has no batches.",
                  "Take them from an Input of a stream.");
    ShardWriter writer;
    try {
      Relation relation =
          std::move(extract_table_relations(ArrowReader(frame.batches, nullptr))[0]);
      if (relation.rows.empty() || relation.header.size() < 2) continue;
      relation.address = frame.name;
      writer.add(PackedTable(relation));
    } catch (const Error& error) {
      throw Error({frame.name, error.place().spot}, error.finding(),
                  "Pass fewer rows or columns of this frame as a lake.");
    }
    store_shard(writer.finish());
  }
}

LakeBuild index_documents(std::span<const std::string> files, const std::string& fallback_encoding,
                          const Progress& progress,
                          const std::function<void(std::string)>& store_shard) {
  // An unknown encoding name is a usage error, not an error of each document.
  if (!fallback_encoding.empty()) convert_encoding("", fallback_encoding, "UTF-8");
  LakeBuild build;
  ShardWriter writer;
  std::vector<std::pair<LakeDocument, std::vector<std::string>>> batch;  // With source paths.
  std::size_t batch_bytes = 0;
  std::size_t completed_file_count = 0;
  std::exception_ptr
      failure;  // A write or progress error, which must not be reported as a corrupt document.
  const auto flush_batch = [&] {
    std::vector<ExtractionResult> results(batch.size());
    parallel_for(batch.size(), [&](std::size_t i) {
      results[i] = extract_tables(std::move(batch[i].first), batch[i].second, fallback_encoding);
    });
    for (const ExtractionResult& result : results) {
      ++build.documents;
      if (result.broken && build.broken_count++ < kMaxReportedErrorCount)
        build.broken.push_back(*result.broken);
      for (const PackedTable& table : result.tables) {
        ++build.tables;
        writer.add(table);
        if (writer.is_full()) store_shard(writer.finish());
      }
    }
    batch.clear();
    batch_bytes = 0;
    if (progress) progress("indexing", completed_file_count, files.size());
  };
  for (const std::string& file : files) {
    const std::vector<std::string> source_paths = resolve_source_paths(file);
    for_each_document(file, [&](LakeDocument document) {
      if (failure) std::rethrow_exception(failure);
      batch_bytes += document.bytes.size() + 100;
      batch.emplace_back(std::move(document), source_paths);
      try {
        if (batch_bytes > kBatchBytes) flush_batch();
      } catch (const Error&) {
        failure = std::current_exception();
        throw;
      }
    });
    ++completed_file_count;
  }
  flush_batch();
  if (writer.size() > 0) store_shard(writer.finish());
  return build;
}

}  // namespace cellfill
