#include "sources/patterns/span_context_filter.h"

#include <array>
#include <string>

#include "base/numeric.h"
#include "sources/patterns/spans.h"

namespace cellfill {
namespace {

struct SpanContextParameters {
  std::size_t min_span_count = 20;  // With fewer validation spans, any trait may be absent.
  // A less frequent adjacent word is usually data, such as a brand, and new ones are expected.
  double min_template_word_rate = 0.4;
  std::size_t min_repeat_count = 3;  // Two equal values may be a duplicated row.
  // A trait with this many validation spans is covered, whatever its rate in the missing rows.
  double sufficient_count = 20;
  // A rarer trait is rejected if its rate in the missing rows is higher by this factor and by this
  // many standard errors.
  double min_rate_ratio = 5;
  double min_z_score = 3;
};
constexpr SpanContextParameters kSpanContext;

// One symbol for each run of upper-case letters, other letters, and digits. With
// `has_digit_counts`, one for each digit.
std::uint64_t hash_shape(std::string_view text, bool has_digit_counts) {
  std::string shape;
  for (const char c : text) {
    char symbol = c;
    if (is_digit(c)) {
      symbol = '9';
    } else if (c >= 'A' && c <= 'Z') {
      symbol = 'A';
    } else if (is_ascii_letter(c) || static_cast<unsigned char>(c) >= 0x80) {
      symbol = 'a';
    }
    if (!shape.ends_with(symbol) || (has_digit_counts && symbol == '9')) shape += symbol;
  }
  return hash_text(shape);
}

struct AdjacentText {
  std::string_view separator;
  std::uint64_t word_hash = 0;  // 0 at the edge of the cell.
};

// Returns the text before and after `span`.
std::array<AdjacentText, 2> find_adjacent_text(const ProposedSpan& span) {
  const auto [begin, end] = span.byte_range;
  std::array<AdjacentText, 2> sides{{{span.cell.substr(0, begin)}, {span.cell.substr(end)}}};
  for (const Word word : tokenize_words(span.cell)) {
    if (word.end <= begin) {
      sides[0] = {span.cell.substr(word.end, begin - word.end),
                  hash_span_content(word.get_text(span.cell))};
    } else if (word.begin >= end) {
      sides[1] = {span.cell.substr(end, word.begin - end),
                  hash_span_content(word.get_text(span.cell))};
      break;
    }
  }
  return sides;
}

HashSet select_frequent_keys(const HashMap<double>& counts, double min_count) {
  HashSet keys;
  for (const auto& [key, count] : counts) {
    if (count >= min_count) keys.insert(key);
  }
  return keys;
}

}  // namespace

std::vector<std::uint64_t> SpanContextFilter::extract_traits(const ProposedSpan& span) const {
  const std::string_view text = span.byte_range.get_text(span.cell);
  std::vector<std::uint64_t> traits{hash_shape(text, false), hash_shape(text, true),
                                    span.is_known_non_value ? 1U : 0U,
                                    repeated_values_.contains(hash_span_content(text)) ? 1U : 0U};
  for (const auto [separator, word_hash] : find_adjacent_text(span)) {
    const bool is_literal = word_hash == 0 || template_words_.contains(word_hash);
    traits.push_back(combine_hashes(hash_text(separator), is_literal ? word_hash : 1));
  }
  for (std::size_t kind = 0; kind < traits.size(); ++kind)
    traits[kind] = combine_hashes(mix_hash(kind + 1), traits[kind]);
  return traits;
}

std::vector<std::uint64_t> SpanContextFilter::extract_pooled_traits(
    const ProposedSpan& span) const {
  std::vector<std::uint64_t> traits = extract_traits(span);
  for (std::size_t kind = 0; kind < traits.size(); ++kind) {
    if (!frequent_traits_.contains(traits[kind])) traits[kind] = kind;
  }
  return traits;
}

SpanContextFilter SpanContextFilter::fit(std::span<const ProposedSpan> validation_spans,
                                         std::span<const ProposedSpan> missing_spans) {
  SpanContextFilter filter;
  if (validation_spans.size() < kSpanContext.min_span_count) return filter;
  HashMap<double> word_counts;
  for (const ProposedSpan& span : validation_spans) {
    for (const AdjacentText& side : find_adjacent_text(span)) ++word_counts[side.word_hash];
  }
  filter.template_words_ =
      select_frequent_keys(word_counts, kSpanContext.min_template_word_rate *
                                            static_cast<double>(validation_spans.size()));
  HashMap<double> value_counts;
  for (const auto spans : {validation_spans, missing_spans}) {
    for (const ProposedSpan& span : spans)
      ++value_counts[hash_span_content(span.byte_range.get_text(span.cell))];
  }
  filter.repeated_values_ = select_frequent_keys(value_counts, kSpanContext.min_repeat_count);

  // The traits that occur once estimate the rate of new ones (Good-Turing), so they are pooled.
  HashMap<double> trait_counts;
  for (const ProposedSpan& span : validation_spans) {
    for (const std::uint64_t trait : filter.extract_traits(span)) ++trait_counts[trait];
  }
  filter.frequent_traits_ = select_frequent_keys(trait_counts, 2);
  HashMap<std::pair<double, double>> pooled_counts;  // In the validation and the missing rows.
  for (std::size_t kind = 0; kind < filter.extract_traits(validation_spans[0]).size(); ++kind)
    pooled_counts[kind] = {};
  for (const ProposedSpan& span : validation_spans) {
    for (const auto trait : filter.extract_pooled_traits(span)) ++pooled_counts[trait].first;
  }
  for (const ProposedSpan& span : missing_spans) {
    for (const auto trait : filter.extract_pooled_traits(span)) ++pooled_counts[trait].second;
  }

  const double size_ratio = divide_or_zero(missing_spans.size(), validation_spans.size());
  for (const auto& [trait, counts] : pooled_counts) {
    const auto [validation_count, missing_count] = counts;
    const double expected_count = size_ratio * validation_count;
    const double standard_error = std::sqrt(size_ratio * (validation_count + missing_count));
    if (validation_count == 0 ||
        (validation_count < kSpanContext.sufficient_count &&
         missing_count > kSpanContext.min_rate_ratio * expected_count &&
         missing_count > expected_count + (kSpanContext.min_z_score * standard_error)))
      filter.rejected_traits_.insert(trait);
  }
  return filter;
}

bool SpanContextFilter::is_validated(const ProposedSpan& span) const {
  return rejected_traits_.empty() ||
         std::ranges::none_of(extract_pooled_traits(span), [&](std::uint64_t trait) {
           return rejected_traits_.contains(trait);
         });
}

}  // namespace cellfill
