#include "text/entity_keys.h"

#include <array>

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include "base/hash.h"
#include "base/numeric.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Part of the stored feature definition: saved models depend on these values.
struct NameMatchParameters {
  // Truncation makes "population" and "populated" one term. A lake stores the stems.
  std::size_t stem_bytes = 6;
  std::size_t min_prefix_bytes = 4;  // A shorter word is a prefix of many others by chance.
  // Word overlap can outweigh character similarity, so that an added word costs little.
  double best_measure_weight = 0.7;
  double character_weight = 0.3;
  // A header with every query term scores at least the base; extra terms lower its precision.
  double header_base_score = 0.25;
  double header_precision_weight = 0.7;
  double equal_length_bonus = 0.05;  // Breaks ties in favor of a header without a bracketed suffix.
};
constexpr NameMatchParameters kNameMatch;

std::string remove_bracketed_text(std::string_view text) {
  std::string result;
  int depth = 0;
  for (const char c : text) {
    depth += c == '(' || c == '[' ? 1 : 0;
    if (depth == 0 && c != '\'' && c != '.') result += c;
    if (depth > 0 && (c == ')' || c == ']') && --depth == 0) result += ' ';
  }
  return result;
}

std::string join_words(const std::vector<std::string>& words) {
  std::string result;
  for (const std::string& word : words)
    result += (is_digit(word[0]) && !result.empty() && is_digit(result.back()) ? " " : "") + word;
  return result;
}

std::uint64_t hash_words(const std::vector<std::string>& words) {
  return words.empty() ? 0 : hash_text(join_words(words)) | 1;
}

double compute_bigram_overlap(const std::u32string& a, const std::u32string& b) {
  std::size_t common_count = 0;
  for (std::size_t i = 0; i + 1 < a.size(); ++i)
    common_count += b.find(&a[i], 0, 2) == std::u32string::npos ? 0 : 1;
  return std::min(1.0, divide_or_zero(2 * common_count, a.size() + b.size() - 2));
}

}  // namespace

std::string remove_accents(std::string text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 128; })) return text;
  UErrorCode status = U_ZERO_ERROR;
  std::string decomposed;
  icu::StringByteSink<std::string> sink(&decomposed);
  icu::Normalizer2::getNFDInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  std::u32string result = decode_utf8(decomposed);
  std::erase_if(result, [](char32_t c) { return c >= 0x300 && c < 0x370; });
  return encode_utf8(result);
}

std::vector<std::string> tokenize_plain_words(std::string_view text) {
  const std::string plain_text = remove_accents(normalize_text(text));
  std::vector<std::string> words;
  for (const Word word : tokenize_words(plain_text)) words.emplace_back(word.get_text(plain_text));
  return words;
}

std::uint64_t hash_spelling(std::string_view text) {
  return hash_words(tokenize_plain_words(text));
}

std::vector<std::string> extract_core_words(std::string_view name) {
  constexpr auto stop_words = std::to_array<std::string_view>({"the", "and", "of"});
  constexpr auto legal_forms = std::to_array<std::string_view>(
      {"inc", "incorporated", "corp", "corporation", "co", "company", "ltd", "limited", "llc",
       "plc", "gmbh", "ag", "sa", "nv"});
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> abbreviations{
      {{"st", "saint"}, {"mt", "mount"}, {"intl", "international"}, {"rep", "republic"}}};
  const bool has_digits = std::ranges::any_of(name.substr(0, name.find('(')), is_digit);
  std::vector<std::string> words = tokenize_plain_words(has_digits ? name.substr(0, name.find(" ("))
                                                                   : remove_bracketed_text(name));
  while (words.size() > 1 && !has_digits && std::ranges::contains(legal_forms, words.back()))
    words.pop_back();
  for (std::size_t i = words.size(); i-- > 0 && words.size() > 1;) {
    const auto* const abbreviation =
        std::ranges::find(abbreviations, words[i], [](const auto& entry) { return entry.first; });
    if (abbreviation != abbreviations.end()) words[i] = abbreviation->second;
    if (std::ranges::contains(stop_words, words[i]))
      words.erase(words.begin() + static_cast<std::ptrdiff_t>(i));
  }
  const bool is_space_delimited = std::ranges::all_of(
      words, [](const std::string& word) { return static_cast<unsigned char>(word[0]) < 0xe0; });
  if (!has_digits && is_space_delimited) std::ranges::sort(words);
  return words;
}

std::uint64_t hash_entity_name(std::string_view name) {
  return hash_words(extract_core_words(name));
}

double compute_name_similarity(const std::vector<std::string>& a,
                               const std::vector<std::string>& b) {
  std::size_t common_count = 0;
  for (const auto& [source, target] : {std::tie(a, b), std::tie(b, a)}) {
    for (const std::string& word : source) {
      const bool is_matched = std::ranges::any_of(target, [&](const std::string& other) {
        return word == other ||
               (!is_digit(word[0]) &&
                std::min(word.size(), other.size()) >= kNameMatch.min_prefix_bytes &&
                (word.starts_with(other) || other.starts_with(word)));
      });
      if (!is_matched && is_digit(word[0])) return 0;
      common_count += is_matched ? 1 : 0;
    }
  }
  const std::u32string first = decode_utf8(join_words(a));
  const std::u32string second = decode_utf8(join_words(b));
  const double edit_similarity = 1 - divide_or_zero(compute_edit_distance(first, second),
                                                    std::max(first.size(), second.size()));
  const double character_similarity = (edit_similarity + compute_bigram_overlap(first, second)) / 2;
  return (kNameMatch.best_measure_weight *
          std::max(character_similarity, a.size() + b.size() > 2
                                             ? divide_or_zero(common_count, a.size() + b.size())
                                             : 0)) +
         (kNameMatch.character_weight * character_similarity);
}

std::vector<std::string> extract_header_terms(std::string_view header) {
  std::vector<std::string> terms = tokenize_plain_words(split_camel_case(header));
  std::erase_if(terms, [](const std::string& term) {
    return term == "of" || term == "the" || term == "by" || term == "in" || term == "s";
  });
  for (std::string& term : terms) {
    if (term.size() > 3 && term.ends_with('s')) term.pop_back();
    if (is_ascii_letter(term[0]) && term.size() > kNameMatch.stem_bytes)
      term.resize(kNameMatch.stem_bytes);
  }
  return terms;
}

double compute_header_similarity(const std::vector<std::string>& query_terms,
                                 std::string_view header) {
  const std::vector<std::string> all_terms = extract_header_terms(header);
  const std::vector<std::string> main_terms = extract_header_terms(remove_bracketed_text(header));
  const auto count_common_terms = [](const auto& source, const auto& target) {
    return std::ranges::count_if(
        source, [&](const std::string& term) { return std::ranges::contains(target, term); });
  };
  const double recall = divide_or_zero(
      count_common_terms(query_terms, main_terms) + count_common_terms(query_terms, all_terms),
      2 * query_terms.size());
  const auto term_count = std::ranges::count_if(main_terms, [&](const std::string& term) {
    return !is_digit(term[0]) || std::ranges::contains(query_terms, term);
  });
  return recall * recall *
         (kNameMatch.header_base_score +
          (kNameMatch.header_precision_weight *
           divide_or_zero(count_common_terms(main_terms, query_terms), term_count)) +
          (all_terms.size() == query_terms.size() ? kNameMatch.equal_length_bonus : 0));
}

}  // namespace cellfill
