#include "llm/client.h"

#include <chrono>
#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/option_text.h"
#include "llm/http.h"
#include "text/unicode.h"

#include "cellfill/export.h"

namespace cellfill {
namespace {

using Outcome = ChatResponse::Outcome;

constexpr int kMaxBackoffRetryCount = 3;
constexpr int kMaxScheduledRetryCount = 8;  // Applies if the server specifies the delay.
constexpr double kMaxRetryDelaySeconds = 120;
constexpr int kAnswerTokenLimit = 48;
constexpr int kReasoningTokenLimit = 4096;
// Bounds the tokens spent on a model that repeats itself until it reaches any limit.
constexpr int kMaxRunawayCount = 3;

bool is_openai(const std::string& url) {
  return url.starts_with("https://") && parse_url_host(url) == "api.openai.com";
}

// Returns the finding and the remedy for an unsuccessful response.
std::pair<std::string, std::string> describe_failure(const ChatResponse& response) {
  switch (response.outcome) {
    case Outcome::context_overflow:
      return {"a prompt is too long for the model", "Exclude long columns with " +
                                                        cite_option("--ignore") + ", or lower " +
                                                        cite_option("--examples") + "."};
    case Outcome::filtered:
      return {"a content filter rejected a prompt", "Exclude the column that triggers it with " +
                                                        cite_option("--ignore") +
                                                        ", or use another endpoint."};
    case Outcome::quota_exhausted:
      return {"the account's quota is exhausted", "Add credit, or use another endpoint."};
    case Outcome::unauthorized:
      return {"the API key was rejected",
              "Set OPENAI_API_KEY for api.openai.com, or CELLFILL_API_KEY for any other endpoint."};
    case Outcome::not_found:
      return {"the model or the URL is unknown", "Check " + cite_option("--llm") + " and " +
                                                     cite_option("--llm-url") +
                                                     ", which usually ends in /v1."};
    case Outcome::certificate_error:
      return {"the TLS certificate could not be verified",
              "Check the host in " + cite_option("--llm-url") +
                  ". For a private certificate authority, set SSL_CERT_FILE "
                  "to its PEM file."};
    case Outcome::transient_error:
      return {response.status == 200 ? "the response is not a chat completion"
                                     : "the endpoint did not answer",
              "Run again later: the replies so far are cached."};
    default:
      return {"the request was rejected",
              "Check " + cite_option("--llm") + " and " + cite_option("--llm-url") + "."};
  }
}

void sleep_unless_cancelled(double seconds, const std::atomic<bool>& is_cancelled) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (!is_cancelled && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

std::string get_api_key(const std::string& url) {
  const char* key = std::getenv(is_openai(url) ? "OPENAI_API_KEY" : "CELLFILL_API_KEY");
  const std::string_view text = key == nullptr ? "" : trim(key);
  return std::string(text.substr(0, text.find_first_of("\r\n")));
}

ChatClient::ChatClient(const std::string& url, std::string model, std::string api_key,
                       const LlmOptions& options)
    : url_(url.substr(0, url.find_last_not_of('/') + 1)),
      model_(std::move(model)),
      api_key_(std::move(api_key)),
      options_(options),
      supports_max_tokens_(!is_openai(url)),
      supports_template_kwargs_(is_loopback(parse_url_host(url))),
      supports_reasoning_effort_(is_loopback(parse_url_host(url))) {
  if (std::ranges::count(url_, '/') == 2) url_ += "/v1";
  if (!url_.contains("/chat/completions")) url_ += "/chat/completions";
}

std::string ChatClient::build_request(const Prompt& prompt, int token_limit) const {
  using Json = nlohmann::json;
  Json json{{"model", model_}, {"messages", Json::array()}};
  for (const auto& [role, content] : prompt)
    json["messages"].push_back({{"role", role}, {"content", content}});
  json[supports_max_tokens_ ? "max_tokens" : "max_completion_tokens"] = token_limit;
  if (supports_temperature_) json["temperature"] = 0;
  // These disable reasoning: the first on llama.cpp and vLLM, the second on Ollama.
  if (supports_template_kwargs_) json["chat_template_kwargs"] = {{"enable_thinking", false}};
  if (supports_reasoning_effort_) json["reasoning_effort"] = "none";
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void ChatClient::disable_rejected_parameters(const std::string& error_fields) const {
  bool names_parameter = false;
  for (const auto& [name, is_supported] : {std::pair("temperature", &supports_temperature_),
                                           {"max_completion_tokens", &supports_max_tokens_},
                                           {"chat_template_kwargs", &supports_template_kwargs_},
                                           {"reasoning", &supports_reasoning_effort_}}) {
    if (!error_fields.contains(name)) continue;
    *is_supported = false;
    names_parameter = true;
  }
  // A gateway may reject a nonstandard parameter without naming it.
  if (!names_parameter && !has_completed_) {
    supports_template_kwargs_ = false;
    supports_reasoning_effort_ = false;
  }
}

ChatResponse ChatClient::send_with_retries(const Prompt& prompt, int token_limit,
                                           const std::atomic<bool>& is_cancelled) const {
  for (int retry_count = 0;;) {
    const std::string request = build_request(prompt, token_limit);
    ChatResponse response = parse_chat_response(send_http_request(
        url_, request, api_key_, options_.timeout_seconds, options_.certificates));
    if (response.outcome == Outcome::completed) has_completed_ = true;
    if (response.outcome == Outcome::invalid_request) {
      disable_rejected_parameters(response.error_fields);
      if (build_request(prompt, token_limit) != request) continue;
    }
    const int max_retry_count =
        response.retry_delay_seconds ? kMaxScheduledRetryCount : kMaxBackoffRetryCount;
    const double delay = response.retry_delay_seconds.value_or(std::ldexp(0.5, retry_count));
    if (response.outcome != Outcome::transient_error || ++retry_count > max_retry_count ||
        delay > kMaxRetryDelaySeconds || is_cancelled) {
      return response;
    }
    sleep_unless_cancelled(delay, is_cancelled);
  }
}

Error ChatClient::create_error(const ChatResponse& response) const {
  std::string detail = response.error_message;
  // An authentication error may quote the key, or a masked part of it.
  if (response.status == 401 || (!api_key_.empty() && detail.contains(api_key_))) detail.clear();
  if (response.status != 0)
    detail = fmt::format("HTTP {}{}{}", response.status, detail.empty() ? "" : ": ", detail);
  const auto [finding, remedy] = describe_failure(response);
  return {{parse_url_host(url_), ""},
          fmt::format("{} ({}).", finding, truncate_for_display(detail, 200)),
          remedy};
}

CompletionResult ChatClient::complete_prompt(const Prompt& prompt,
                                             const std::atomic<bool>& is_cancelled) const {
  CompletionResult result;
  // Lowers `token_limit` until it fits in the context together with this prompt.
  const auto request_completion = [&](int token_limit) {
    ChatResponse response = send_with_retries(prompt, token_limit, is_cancelled);
    while (response.outcome == Outcome::context_overflow && token_limit > kAnswerTokenLimit) {
      token_limit = std::max(token_limit / 2, kAnswerTokenLimit);
      response = send_with_retries(prompt, token_limit, is_cancelled);
    }
    if (response.outcome == Outcome::completed || response.outcome == Outcome::truncated) {
      result.reply.prompt_tokens += response.prompt_tokens.value_or(estimate_tokens(prompt));
      result.reply.reply_tokens += response.reply_tokens;
    }
    return response;
  };

  const bool uses_reasoning_limit = needs_reasoning_limit_;
  ChatResponse response =
      request_completion(uses_reasoning_limit ? kReasoningTokenLimit : kAnswerTokenLimit);
  // Truncated text without a tag may still be reasoning; only a longer completion shows that.
  if (response.outcome == Outcome::truncated && !uses_reasoning_limit &&
      (response.has_reasoning || runaway_count_ < kMaxRunawayCount)) {
    const bool had_reasoning = response.has_reasoning;
    response = request_completion(kReasoningTokenLimit);
    if (had_reasoning || response.has_reasoning) {
      needs_reasoning_limit_ = true;
    } else if (response.outcome == Outcome::truncated) {
      ++runaway_count_;
    }
  }

  switch (response.outcome) {
    case Outcome::completed:
    case Outcome::truncated:
      result.reply.text = response.text;
      return result;
    case Outcome::context_overflow:
    case Outcome::filtered:
    case Outcome::invalid_request:
      result.rejection = create_error(response);
      result.is_prompt_specific = response.outcome != Outcome::invalid_request;
      return result;
    default:
      throw create_error(response);
  }
}

}  // namespace cellfill
