#pragma once

#include <functional>
#include <span>

#include "cellfill/lake.h"
#include "lake/index/shard.h"

namespace cellfill {

// Expands the directories in `paths`, without hidden files. Throws Error for a missing path.
std::vector<std::string> list_source_files(std::span<const std::string> paths);

// Passes to `store_shard` the bytes of one shard for each frame that has a row and two columns.
// Throws Error, which names the frame.
void index_frames(std::span<const LakeFrame> frames,
                  const std::function<void(std::string)>& store_shard);

// Extracts the tables of `files`, and passes each shard's bytes to `store_shard`. The shards do not
// depend on the thread count.
LakeBuild index_documents(std::span<const std::string> files, const std::string& fallback_encoding,
                          const Progress& progress,
                          const std::function<void(std::string)>& store_shard);

}  // namespace cellfill
