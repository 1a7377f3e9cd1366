#pragma once

#include <map>
#include <mutex>
#include <span>

#include "cellfill/options.h"
#include "cellfill/results.h"
#include "llm/client.h"
#include "llm/local_server.h"
#include "llm/reply_cache.h"

namespace cellfill {

// Throws UsageError if `options` do not specify a usable model.
void check_llm_options(const LlmOptions& options);

// The LLM session of one run. Sends each distinct prompt once and enforces `max_calls`. A rejected
// prompt gets an empty reply; after an endpoint failure no more requests are sent, and the run
// continues without the LLM. Thread-safe.
class LlmSession {
 public:
  explicit LlmSession(const FillOptions& options);

  // Returns one reply per prompt; an empty string means no reply.
  std::vector<std::string> complete_prompts(std::span<const Prompt> prompts);

  [[nodiscard]] bool is_dry_run() const { return options_.dry_run; }
  [[nodiscard]] LlmUse get_usage() const;
  // Returns a warning about the prompts that the endpoint rejected, if any.
  [[nodiscard]] std::optional<std::string> get_rejection_warning() const;

 private:
  struct PendingRequest {
    std::string key;
    const Prompt* prompt;
  };

  void connect_client();
  void send_requests(std::span<const PendingRequest> requests);
  void record_reply(const std::string& key, const Reply& reply);
  // Throws the rejection if it appears to apply to every prompt.
  void record_result(const std::string& key, const CompletionResult& result);

  LlmOptions options_;
  unsigned threads_;
  Progress progress_;
  std::string model_id_;  // Identifies the model in cache keys.
  ReplyCache cache_;
  std::optional<LocalServer> server_;
  std::optional<ChatClient> client_;

  mutable std::mutex mutex_;  // Serializes calls of the public methods.
  std::map<std::string, std::string> replies_;
  LlmUse usage_;
  std::map<std::string, Error> rejections_;      // By cache key, so the order is deterministic.
  std::size_t unexplained_rejection_count_ = 0;  // Since the last accepted prompt.
};

}  // namespace cellfill
