#include "llm/llm_session.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/option_marks.h"
#include "base/option_text.h"
#include "cellfill/error.h"
#include "llm/http.h"

namespace cellfill {

namespace {

namespace fs = std::filesystem;

// This many consecutive rejections with no prompt-specific cause are a failure of the endpoint.
constexpr std::size_t kMaxUnexplainedRejectionCount = 8;

}  // namespace

void check_llm_options(const LlmOptions& options) {
  if (options.model.empty()) {
    if (!options.url.empty() || options.dry_run)
      throw UsageError("no model is named.", "Add " + cite_option("--llm") + " MODEL.");
    return;
  }
  std::error_code error;
  if (!options.url.empty() && parse_url_host(options.url).empty())
    throw UsageError(cite_option("--llm-url") + " is not an http or https URL.",
                     "Write, for example: http://localhost:11434/v1");
  if (options.url.empty() && !options.model.starts_with("hf:") &&
      !fs::is_regular_file(options.model, error)) {
    throw UsageError({options.model, ""}, "there is no such GGUF file.",
                     "For a model at an endpoint, add " + cite_option("--llm-url") +
                         ", as in https://api.openai.com/v1");
  }
  if (!(options.timeout_seconds > 0) || options.concurrency == 0)
    throw UsageError(cite_option("--llm-timeout") + " and " + cite_option("--llm-concurrency") +
                         " must be greater than 0.",
                     "Omit them to use the defaults.");
}

LlmSession::LlmSession(const FillOptions& options)
    : options_(options.llm),
      threads_(options.threads),
      progress_(options.progress),
      model_id_(options_.url + ' ' + options_.model),
      cache_(options_.cache) {
  usage_.dry_run = options_.dry_run;
  if (!options_.url.empty()) return;
  if (!options_.dry_run) find_llama_server();
  if (!options_.model.starts_with("hf:")) {
    model_id_ = fmt::format("{} {} {}", fs::canonical(options_.model).string(),
                            fs::file_size(options_.model),
                            fs::last_write_time(options_.model).time_since_epoch().count());
  }
}

std::vector<std::string> LlmSession::complete_prompts(std::span<const Prompt> prompts) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> keys;
  std::vector<PendingRequest> requests;
  for (const Prompt& prompt : prompts) {
    const std::string& key = keys.emplace_back(compute_cache_key(model_id_, prompt));
    if (!replies_.try_emplace(key).second) continue;
    if (const auto reply = cache_.find_reply(key)) {
      replies_[key] = reply->text;
      ++usage_.cached;
      usage_.cached_tokens += reply->prompt_tokens + reply->reply_tokens;
    } else if (usage_.calls + requests.size() >= options_.max_calls) {
      ++usage_.over_budget;
    } else {
      requests.push_back({key, &prompt});
    }
  }
  if (options_.dry_run) {
    for (const PendingRequest& request : requests)
      record_reply(request.key, {.prompt_tokens = estimate_tokens(*request.prompt)});
    if (!requests.empty()) usage_.prompt.clear();
    for (const auto& [role, content] : requests.empty() ? Prompt() : *requests[0].prompt)
      usage_.prompt += fmt::format("[{}]\n{}\n", role, content);
  } else if (!requests.empty() && usage_.failure.empty()) {
    send_requests(requests);
  }
  for (std::string& key : keys) key = replies_[key];
  return keys;
}

void LlmSession::connect_client() {
  if (client_) return;
  if (!options_.url.empty()) {
    client_.emplace(options_.url, options_.model, get_api_key(options_.url), options_);
    return;
  }
  const LocalServer& server = server_.emplace(options_.model, threads_);
  server.wait_until_ready(progress_);
  client_.emplace(server.get_url(), "local", server.get_api_key(), options_);
}

void LlmSession::send_requests(std::span<const PendingRequest> requests) {
  std::mutex mutex;
  std::atomic<std::size_t> next_index = 0;
  std::atomic<bool> is_cancelled = false;
  std::exception_ptr interruption;
  std::size_t completed_count = 0;
  const auto run_guarded = [&](const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      if (!is_cancelled.exchange(true)) usage_.failure = get_marked_message(error);
    } catch (...) {
      if (!is_cancelled.exchange(true)) interruption = std::current_exception();
    }
  };
  const auto work = [&] {
    for (std::size_t i = next_index++; i < requests.size() && !is_cancelled && client_;
         i = next_index++) {
      const CompletionResult result = client_->complete_prompt(*requests[i].prompt, is_cancelled);
      const std::scoped_lock lock(mutex);
      record_result(requests[i].key, result);
      if (progress_) progress_("asking the LLM", ++completed_count, requests.size());
    }
  };
  run_guarded([&] { connect_client(); });
  {
    // These threads block on I/O, so they do not come from the thread pool.
    std::vector<std::jthread> workers(
        server_ ? 1 : std::min<std::size_t>(options_.concurrency, requests.size()));
    for (std::jthread& worker : workers) worker = std::jthread([&] { run_guarded(work); });
  }
  if (interruption) std::rethrow_exception(interruption);
}

void LlmSession::record_reply(const std::string& key, const Reply& reply) {
  replies_[key] = reply.text;
  ++usage_.calls;
  usage_.empty_replies += reply.text.empty() && !options_.dry_run ? 1 : 0;
  usage_.prompt_tokens += reply.prompt_tokens;
  usage_.reply_tokens += reply.reply_tokens;
}

void LlmSession::record_result(const std::string& key, const CompletionResult& result) {
  record_reply(key, result.reply);
  if (!result.reply.text.empty()) cache_.store_reply(key, result.reply);
  if (!result.rejection) {
    unexplained_rejection_count_ = 0;
    return;
  }
  rejections_.emplace(key, *result.rejection);
  if (!result.is_prompt_specific && ++unexplained_rejection_count_ >= kMaxUnexplainedRejectionCount)
    throw Error(*result.rejection);
}

std::optional<std::string> LlmSession::get_rejection_warning() const {
  if (!get_usage().failure.empty()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (rejections_.empty()) return std::nullopt;
  const Error& example = rejections_.begin()->second;
  return fmt::format("The LLM endpoint rejected {} of {} prompts: {} {}", rejections_.size(),
                     usage_.calls, get_marked_finding(example), get_marked_remedy(example));
}

LlmUse LlmSession::get_usage() const {
  const std::scoped_lock lock(mutex_);
  LlmUse usage = usage_;
  if (usage.failure.empty() && usage.calls > 0 && usage.empty_replies == usage.calls &&
      usage.cached == 0) {
    usage.failure = rejections_.empty()
                        ? "every reply was empty or truncated.\n  Try an instruction-tuned model."
                        : get_marked_message(rejections_.begin()->second);
  }
  return usage;
}

}  // namespace cellfill
