#pragma once

#include <atomic>
#include <optional>

#include "cellfill/error.h"
#include "cellfill/options.h"
#include "llm/chat.h"
#include "llm/chat_response.h"

namespace cellfill {

// Returns the API key for `url` from the environment: OPENAI_API_KEY only over HTTPS to
// api.openai.com, and CELLFILL_API_KEY for every other endpoint.
std::string get_api_key(const std::string& url);

struct CompletionResult {
  Reply reply;
  // Set if the endpoint rejected the prompt. `reply.text` is then empty.
  std::optional<Error> rejection;
  // Whether `rejection` identifies the prompt as its cause. If not, it may apply to every prompt.
  bool is_prompt_specific = false;
};

// A client of an OpenAI-compatible endpoint. It adapts its request parameters to the errors that
// the endpoint returns. Thread-safe.
class ChatClient {
 public:
  ChatClient(const std::string& url, std::string model, std::string api_key,
             const LlmOptions& options);

  // Retries transient errors until `is_cancelled` is set. Throws Error for a failure of the
  // endpoint as a whole. No error contains the API key.
  [[nodiscard]] CompletionResult complete_prompt(const Prompt& prompt,
                                                 const std::atomic<bool>& is_cancelled) const;

 private:
  [[nodiscard]] std::string build_request(const Prompt& prompt, int token_limit) const;
  // Sends one prompt with a fixed output `token_limit`, retrying transient errors and unsupported
  // parameters.
  [[nodiscard]] ChatResponse send_with_retries(const Prompt& prompt, int token_limit,
                                               const std::atomic<bool>& is_cancelled) const;
  void disable_rejected_parameters(const std::string& error_fields) const;
  [[nodiscard]] Error create_error(const ChatResponse& response) const;

  std::string url_;
  std::string model_;
  std::string api_key_;
  LlmOptions options_;
  // The request parameters that the endpoint has not rejected so far.
  mutable std::atomic<bool> supports_temperature_ = true;
  mutable std::atomic<bool> supports_max_tokens_;
  mutable std::atomic<bool> supports_template_kwargs_;
  mutable std::atomic<bool> supports_reasoning_effort_;
  mutable std::atomic<bool> has_completed_ = false;  // The parameters have been accepted once.
  mutable std::atomic<bool> needs_reasoning_limit_ = false;
  // Completions that were truncated even at the reasoning limit, without a sign of reasoning.
  mutable std::atomic<int> runaway_count_ = 0;
};

}  // namespace cellfill
