#pragma once

#include <filesystem>
#include <optional>

#include "llm/chat.h"

namespace cellfill {

// Returns a hash of `model` and `prompt`. It is a stored file name, so it must not change.
std::string compute_cache_key(const std::string& model, const Prompt& prompt);

// Stores each reply in a file that only its owner can read. Safe for concurrent threads and
// processes.
class ReplyCache {
 public:
  // An empty `directory` selects the user's cache directory; "off" disables the cache.
  explicit ReplyCache(const std::string& directory);

  [[nodiscard]] std::optional<Reply> find_reply(const std::string& key) const;
  void store_reply(const std::string& key, const Reply& reply) const;  // Throws Error.

 private:
  std::filesystem::path directory_;
};

}  // namespace cellfill
