#include "llm/reply_cache.h"

#include <fstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "file/files.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;

constexpr int kCacheFormat = 1;

}  // namespace

std::string compute_cache_key(const std::string& model, const Prompt& prompt) {
  std::string key_material = model;
  for (const auto& [role, content] : prompt)
    key_material += fmt::format("\n{} {} {}", role, content.size(), content);
  return fmt::format("{:016x}{:016x}", hash_text(key_material), hash_text('+' + key_material));
}

ReplyCache::ReplyCache(const std::string& directory)
    : directory_(directory == "off" ? "" : directory) {
  if (!directory.empty()) return;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0') {
    directory_ = fs::path(cache) / "cellfill";
  } else if (const char* home = std::getenv("HOME")) {
    directory_ = fs::path(home) / ".cache" / "cellfill";
  }
}

std::optional<Reply> ReplyCache::find_reply(const std::string& key) const {
  if (directory_.empty()) return std::nullopt;
  try {
    const auto json =
        nlohmann::json::parse(std::ifstream(directory_ / "replies" / (key + ".json")));
    if (json.at("format") != kCacheFormat) return std::nullopt;
    return Reply{json.at("text"), json.at("prompt_tokens"), json.at("reply_tokens")};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void ReplyCache::store_reply(const std::string& key, const Reply& reply) const {
  if (directory_.empty()) return;
  std::error_code error;
  if (fs::create_directories(directory_ / "replies", error))
    fs::permissions(directory_ / "replies", fs::perms::owner_all, error);
  const nlohmann::json json{{"format", kCacheFormat},
                            {"text", reply.text},
                            {"prompt_tokens", reply.prompt_tokens},
                            {"reply_tokens", reply.reply_tokens}};
  write_file(directory_ / "replies" / (key + ".json"), json.dump() + '\n');
}

}  // namespace cellfill
