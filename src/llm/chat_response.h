#pragma once

#include <cstdint>
#include <optional>

#include "llm/http.h"

namespace cellfill {

// A /chat/completions response, normalized across providers.
struct ChatResponse {
  enum class Outcome : std::uint8_t {
    completed,
    truncated,         // The output token limit was reached.
    context_overflow,  // The prompt plus the output token limit exceeds the model's capacity.
    filtered,          // A content filter rejected the prompt.
    invalid_request,   // The request was rejected for another reason.
    transient_error,   // A retry may succeed.
    quota_exhausted,
    unauthorized,
    not_found,
    certificate_error,
    unexpected_status,
  };

  Outcome outcome = Outcome::transient_error;
  long status = 0;             // 0 after a transport error.
  std::string text;            // The answer, without reasoning. Empty unless `completed`.
  bool has_reasoning = false;  // The model spent output tokens on reasoning.
  std::optional<std::size_t> prompt_tokens;
  std::size_t reply_tokens = 0;
  std::string error_message;
  std::string error_fields;  // The error's message, type, code and param, in lower case.
  std::optional<double> retry_delay_seconds;
};

ChatResponse parse_chat_response(const HttpResponse& http);

}  // namespace cellfill
