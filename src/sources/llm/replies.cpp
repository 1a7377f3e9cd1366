#include "sources/llm/replies.h"

#include <array>

#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// A reply with more words than these limits is an explanation, not a value.
struct ReplyParameters {
  std::size_t min_word_limit = 3;
  std::size_t unobserved_word_limit = 8;  // For a column without observed cells.
  std::size_t extra_word_count = 2;       // Beyond the longest observed value.
};
constexpr ReplyParameters kReply;

// Removes a leading column `name`, and the quotes, asterisks and final period that models add.
std::string_view strip_decoration(std::string_view reply, const std::string& name) {
  constexpr std::string_view delimiters = "\"'`* ";
  const std::size_t colon = reply.find(':');
  if (colon != std::string_view::npos &&
      hash_spelling(reply.substr(0, colon)) == hash_spelling(name))
    reply.remove_prefix(colon + 1);
  reply = trim(reply);
  reply.remove_prefix(std::min(reply.find_first_not_of(delimiters), reply.size()));
  while (!reply.empty() && (delimiters.contains(reply.back()) || reply.back() == ',' ||
                            (reply.back() == '.' && std::ranges::count(reply, '.') == 1))) {
    reply.remove_suffix(1);
  }
  return reply;
}

bool is_refusal(std::string_view reply, const std::string& name) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"unknown", "i don", "i do not", "i can", "i'm ", "i am ", "sorry", "not ", "there is ",
       "as an ", "based on ", "the answer ", "the missing "});
  const std::string normalized = normalize_text(reply);
  return normalized.starts_with("the " + normalize_text(name)) ||
         std::ranges::any_of(
             prefixes, [&](std::string_view prefix) { return normalized.starts_with(prefix); });
}

double parse_number(std::string_view text, const Field& field) {
  const double number = field.parse(text);
  if (!std::isnan(number)) return number;
  return field.date_format ? DateFormat{.pattern = "%Y-%m-%d"}.parse(text)
                           : NumberFormat().parse(text);
}

}  // namespace

ReplyParser::ReplyParser(const TrainingData& data)
    : max_word_count_(data.observed_rows.empty() ? kReply.unobserved_word_limit
                                                 : kReply.min_word_limit) {
  for (LabelId label = 0; label < std::ssize(data.labels); ++label) {
    labels_.try_emplace(hash_spelling(data.labels[label].text), label);
    max_word_count_ = std::max(
        max_word_count_, tokenize_words(data.labels[label].text).size() + kReply.extra_word_count);
  }
}

void ReplyParser::validate(std::size_t label_count) const {
  for (const auto& [hash, label] : labels_)
    check_model(label >= 0 && std::cmp_less(label, label_count));
}

std::optional<Candidate> ReplyParser::parse_reply(std::string_view reply,
                                                  const Field& field) const {
  const std::string_view text = strip_decoration(reply, field.name);
  if (field.is_numeric()) {
    const double number = parse_number(text, field);
    return std::isfinite(number) ? std::optional<Candidate>({.number = number}) : std::nullopt;
  }
  const ValueHash key = hash_spelling(text);
  if (const auto label = labels_.find(key); key != 0 && label != labels_.end())
    return Candidate{.label = label->second};
  if (key == 0 || field.kind == LogicalType::boolean || field.is_missing(text) ||
      text.contains('\n') || tokenize_words(text).size() > max_word_count_ ||
      is_refusal(text, field.name)) {
    return std::nullopt;
  }
  return Candidate{.text = truncate_for_display(text, 2000)};
}

}  // namespace cellfill
