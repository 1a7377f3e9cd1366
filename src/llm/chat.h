#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace cellfill {

struct Message {
  std::string role;
  std::string content;
};
using Prompt = std::vector<Message>;

struct Reply {
  std::string text;  // Excludes reasoning. Empty if the completion was truncated, refused or null.
  std::size_t prompt_tokens = 0;
  std::size_t reply_tokens = 0;
};

// Estimates the token count of `prompt` at four bytes per token, for endpoints that omit `usage`.
inline std::size_t estimate_tokens(const Prompt& prompt) {
  std::size_t tokens = 0;
  for (const Message& message : prompt) tokens += 4 + (message.content.size() / 4);
  return tokens;
}

}  // namespace cellfill
