#include "llm/chat_response.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "text/unicode.h"

namespace cellfill {
namespace {

using Json = nlohmann::json;
using Outcome = ChatResponse::Outcome;

constexpr int kMaxJsonDepth = 16;

// Returns null if the JSON pointer `path` does not resolve.
const Json& get_value(const Json& json, const char* path) {
  static const Json null;
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json.at(pointer) : null;
}

std::string get_string(const Json& json, const char* path) {
  const Json& value = get_value(json, path);
  return value.is_string() ? value.get<std::string>() : "";
}

std::optional<std::size_t> get_count(const Json& json, const char* path) {
  const Json& value = get_value(json, path);
  return value.is_number_unsigned() ? std::optional(value.get<std::size_t>()) : std::nullopt;
}

// `content` is a string or, for Mistral's reasoning models, an array of typed parts.
std::string join_text_parts(const Json& content) {
  if (content.is_string()) return content.get<std::string>();
  std::string text;
  for (const Json& part : content) {
    if (get_string(part, "/type") == "text") text += get_string(part, "/text");
  }
  return text;
}

void parse_completion(const Json& json, ChatResponse& response) {
  const std::string content = join_text_parts(get_value(json, "/choices/0/message/content"));
  const std::string finish_reason = get_string(json, "/choices/0/finish_reason");
  response.prompt_tokens = get_count(json, "/usage/prompt_tokens");
  response.reply_tokens = get_count(json, "/usage/completion_tokens").value_or(content.size() / 4);

  std::string_view answer = trim(content);
  for (const auto& [opening_tag, closing_tag] :
       {std::pair<std::string_view, std::string_view>("<think>", "</think>"),
        {"[THINK]", "[/THINK]"}}) {
    // The opening tag is absent if the chat template puts it in the prompt.
    if (const std::size_t offset = answer.rfind(closing_tag); offset != std::string_view::npos) {
      answer = trim(answer.substr(offset + closing_tag.size()));
      response.has_reasoning = true;
    }
    if (answer.starts_with(opening_tag)) answer = {};
  }
  const bool is_truncated = finish_reason == "length" || finish_reason == "model_length";
  response.outcome = is_truncated ? Outcome::truncated : Outcome::completed;
  response.has_reasoning |= is_truncated && answer.empty();
  if (!is_truncated && finish_reason != "content_filter") response.text = answer;
}

Outcome classify_error(long status, std::string_view error_fields) {
  const auto contains_any = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view phrase) { return error_fields.contains(phrase); });
  };
  if (status == 0) return Outcome::transient_error;
  if (status == 402 || contains_any({"insufficient_quota"})) return Outcome::quota_exhausted;
  if (contains_any({"output limit was reached"})) return Outcome::truncated;
  if (status == 413 ||
      contains_any({"context_length", "context length", "context_size", "context size",
                    "context window", "max_model_len", "max_new_tokens", "too long", "too large",
                    "maximum number of tokens"})) {
    return Outcome::context_overflow;
  }
  if (contains_any({"content_filter", "content_policy", "invalid_prompt", "flagged"}))
    return Outcome::filtered;
  if (status == 400 || status == 422) return Outcome::invalid_request;
  if (status == 401 || status == 403) return Outcome::unauthorized;
  if (status == 404) return Outcome::not_found;
  if (status < 300 || status == 408 || status == 409 || status == 429 || status >= 500)
    return Outcome::transient_error;
  return Outcome::unexpected_status;
}

void parse_error(const Json& json, const HttpResponse& http, ChatResponse& response) {
  // Gemini wraps the body in an array, and older vLLM versions omit the "error" object.
  const Json& root = json.is_array() ? get_value(json, "/0") : json;
  const Json& error = root.contains("error") ? root.at("error") : root;
  response.error_message = get_string(error, "/message");
  if (response.error_message.empty()) response.error_message = http.body;
  std::string fields = response.error_message;
  for (const char* path : {"/type", "/code", "/param"}) fields += ' ' + get_string(error, path);
  response.error_fields = normalize_text(fields);
  response.outcome = http.has_certificate_error
                         ? Outcome::certificate_error
                         : classify_error(http.status, response.error_fields);
  response.has_reasoning = response.outcome == Outcome::truncated;
  response.retry_delay_seconds = http.retry_after_seconds;
  // google.rpc.RetryInfo, with a duration such as "7s" or "0.5s".
  for (const Json& detail : get_value(error, "/details")) {
    if (const std::string delay = get_string(detail, "/retryDelay"); !delay.empty())
      response.retry_delay_seconds = std::strtod(delay.c_str(), nullptr);
  }
}

}  // namespace

ChatResponse parse_chat_response(const HttpResponse& http) {
  const Json json =
      Json::parse(http.body, [](int depth, auto, auto&) { return depth < kMaxJsonDepth; }, false);
  ChatResponse response{.status = http.status};
  // A choice that a content filter withheld may have a finish_reason and no message.
  if (http.status == 200 && (!get_value(json, "/choices/0/message").is_null() ||
                             get_string(json, "/choices/0/finish_reason").contains("filter"))) {
    parse_completion(json, response);
  } else {
    parse_error(json, http, response);
  }
  return response;
}

}  // namespace cellfill
