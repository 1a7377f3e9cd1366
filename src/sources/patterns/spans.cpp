#include "sources/patterns/spans.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <span>
#include <utility>

#include "base/hash.h"
#include "text/entity_keys.h"

namespace cellfill {
namespace {

// A polynomial hash, so the result does not depend on the word boundaries.
std::uint64_t extend_hash(std::uint64_t hash, std::string_view normalized_text) {
  for (const char c : normalized_text)
    hash = (hash * 0x9e3779b97f4a7c15) + static_cast<unsigned char>(c);
  return hash;
}

std::uint64_t classify_word_shape(std::string_view word) {
  if (is_digit(word[0])) return 10 + std::min<std::size_t>(word.size(), 8);
  if (!is_ascii_letter(word[0])) return 1;
  if (word[0] >= 'a') return 2;
  if (word.size() == 1) return 3;
  if (word[1] >= 'a') return 4;
  return word.size() <= 3 ? 5 : 6;
}

std::string normalize_word(std::string_view word, bool ignores_accents) {
  return ignores_accents ? remove_accents(normalize_text(word)) : normalize_text(word);
}

std::uint64_t hash_word_ending(std::string_view word) {
  return hash_text(word.substr(word.size() - std::min<std::size_t>(word.size(), 2)));
}

}  // namespace

std::uint64_t hash_span_content(std::string_view text, bool ignores_accents) {
  std::uint64_t hash = 0;
  for (const Word word : tokenize_words(text))
    hash = extend_hash(hash, normalize_word(word.get_text(text), ignores_accents));
  return mix_hash(hash);
}

std::vector<std::uint64_t> hash_span_contents(std::string_view text, SpanOptions options) {
  std::vector<std::string> words;
  for (const Word word : tokenize_words(text) | std::views::take(kMaxCellWordCount))
    words.push_back(normalize_word(word.get_text(text), options.ignores_accents));
  std::vector<std::uint64_t> hashes;
  for (std::size_t first = 0; first < words.size(); ++first) {
    std::uint64_t hash = 0;
    for (const std::string& word :
         std::span(words).subspan(first) | std::views::take(options.max_word_count))
      hashes.push_back(mix_hash(hash = extend_hash(hash, word)));
  }
  return hashes;
}

void WordCounts::add_cell(std::string_view cell) {
  if (!cells.insert(hash_text(cell)).second) return;
  std::vector<std::uint64_t> hashes;
  std::uint64_t previous = 0;
  for (const Word word : tokenize_words(cell)) {
    if (hashes.size() == 2 * kMaxCellWordCount) break;
    const std::uint64_t hash = hash_text(normalize_text(word.get_text(cell)));
    hashes.push_back(hash);
    hashes.push_back(combine_hashes(std::exchange(previous, hash), hash));
  }
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  for (const std::uint64_t hash : hashes) ++counts[hash];
}

std::uint32_t WordCounts::count_other_cells(std::string_view cell, Word range) const {
  const std::string_view text = range.get_text(cell);
  std::uint32_t min_count = UINT32_MAX;
  std::uint64_t previous = 0;
  for (const Word word : tokenize_words(text)) {
    const std::uint64_t hash = hash_text(normalize_text(word.get_text(text)));
    const auto entry = counts.find(previous == 0 ? hash : combine_hashes(previous, hash));
    if (entry == counts.end()) return 0;
    min_count = std::min(min_count, entry->second);
    previous = hash;
  }
  return min_count - (cells.contains(hash_text(cell)) ? 1 : 0);
}

void extract_spans(std::string_view text, SpanOptions options, std::uint64_t salt,
                   const WordCounts& counts, std::vector<Span>& spans) {
  std::vector<Word> words = tokenize_words(text);
  words.resize(std::min(words.size(), kMaxCellWordCount));
  const std::size_t word_count = words.size();
  // Word i has index i + 1, with sentinels at both ends. separators[i] precedes word i.
  std::vector<std::string> normalized_words(word_count + 2);
  using WordValues = std::array<std::uint64_t, kMaxCellWordCount + 3>;
  WordValues hashes;
  WordValues shapes;
  WordValues endings;
  WordValues separators;
  WordValues clause_counts;  // The clause delimiters up to each word.
  WordValues rare_counts;    // The words up to each word that at most three other cells contain.
  for (WordValues* values : {&hashes, &shapes, &endings, &clause_counts, &rare_counts})
    std::fill_n(values->begin(), word_count + 3, 0);
  std::size_t end = 0;
  for (std::size_t i = 0; i < word_count; ++i) {
    normalized_words[i + 1] = normalize_text(words[i].get_text(text));
    hashes[i + 1] = hash_text(normalized_words[i + 1]);
    shapes[i + 1] = classify_word_shape(words[i].get_text(text));
    const std::string_view separator = text.substr(end, words[i].begin - end);
    separators[i] = hash_text(separator) + (i == 0 ? 1 : 0);
    clause_counts[i + 1] =
        clause_counts[i] + (separator.find_first_of(",;(|") == std::string_view::npos ? 0 : 1);
    endings[i + 1] = hash_word_ending(normalized_words[i + 1]);
    if (options.ignores_accents)
      normalized_words[i + 1] = remove_accents(std::move(normalized_words[i + 1]));
    end = words[i].end;
  }
  separators[word_count] = hash_text(text.substr(end, 2)) + 1;

  // Each word's frequency in the other cells, and its probability there given the previous word.
  const std::uint32_t own_count = counts.cells.contains(hash_text(text)) ? 1 : 0;
  const auto count_other_cells = [&](std::uint64_t hash) {
    const auto entry = counts.counts.find(hash);
    return entry == counts.counts.end() ? 0 : entry->second - own_count;
  };
  WordValues frequency_buckets;
  WordValues bigram_buckets;
  for (WordValues* values : {&frequency_buckets, &bigram_buckets})
    std::fill_n(values->begin(), word_count + 2, 99);
  std::uint32_t count = count_other_cells(hashes[0]);
  for (std::size_t i = 1; i <= word_count; ++i) {
    const std::uint32_t previous_count = std::exchange(count, count_other_cells(hashes[i]));
    frequency_buckets[i] = (std::bit_width(count) + 1) / 2;
    rare_counts[i] = rare_counts[i - 1] + (frequency_buckets[i] <= 1 ? 1 : 0);
    const std::uint32_t bigram_count = count_other_cells(combine_hashes(hashes[i - 1], hashes[i]));
    bigram_buckets[i] = previous_count == 0 ? 9
                                            : (2 * (3 * bigram_count / previous_count)) +
                                                  (previous_count > 2 ? 1 : 0);
  }

  const auto count_rare_words = [&](std::size_t begin, std::size_t stop) {
    return std::min<std::uint64_t>(rare_counts[stop] - rare_counts[begin], 3);
  };
  constexpr std::uint64_t pooled_hash = 1;
  for (std::size_t i = 1; i <= word_count && options.pools_rare_words; ++i) {
    if (count_rare_words(i - 1, i) > 0) hashes[i] = pooled_hash;
  }

  std::array<std::uint64_t, Span::kFeatureCount> salts{};
  for (std::size_t i = 0; i < Span::kBasicFeatureCount; ++i)
    salts[i] = (salt * Span::kBasicFeatureCount) + i;
  for (std::size_t i = Span::kBasicFeatureCount; i < salts.size(); ++i)
    salts[i] = combine_hashes(salt, i);
  spans.reserve(spans.size() + (word_count * std::min(word_count, options.max_word_count)));
  for (std::size_t first = 0; first < word_count; ++first) {
    std::uint64_t content_hash = 0;
    std::uint64_t shape = 0;
    std::uint64_t inner_separators = 0;
    for (std::size_t last = first; last < std::min(word_count, first + options.max_word_count);
         ++last) {
      content_hash = extend_hash(content_hash, normalized_words[last + 1]);
      if (last > first) inner_separators = combine_hashes(inner_separators, separators[last]);
      shape = combine_hashes(combine_hashes(shape, inner_separators), shapes[last + 1]);
      const std::size_t length = last - first + 1;
      const std::size_t words_before = std::min<std::size_t>(first, 6);
      const std::size_t words_after = std::min<std::size_t>(word_count - 1 - last, 6);
      const std::uint64_t outer_separators =
          combine_hashes(separators[first], separators[last + 1]);
      const std::uint64_t rare_pattern = (16 * count_rare_words(0, first)) +
                                         (4 * count_rare_words(first, last + 1)) +
                                         count_rare_words(last + 1, word_count);
      const std::uint64_t position = (((8 * length) + words_before) * 8) + words_after;
      const std::array<std::uint64_t, Span::kFeatureCount> features{
          options.pools_rare_words && count_rare_words(first, last + 1) > 0 ? pooled_hash
                                                                            : content_hash,
          combine_hashes(words_before, length),
          combine_hashes(words_after, length),
          combine_hashes(combine_hashes(words_before, words_after), length),
          shape,
          inner_separators,
          outer_separators,
          combine_hashes(outer_separators, combine_hashes(shapes[first + 1], shapes[last + 1])),
          combine_hashes(hashes[first], separators[first]),
          combine_hashes(hashes[last + 2], separators[last + 1]),
          hashes[first + 1],
          hashes[last + 1],
          combine_hashes(combine_hashes(shapes[first], separators[first]), shapes[first + 1]),
          combine_hashes(combine_hashes(shapes[last + 2], separators[last + 1]), shapes[last + 1]),
          combine_hashes(clause_counts[word_count] - clause_counts[last + 1], outer_separators),
          combine_hashes(std::min<std::size_t>(words[last].end - words[first].begin, 16),
                         words_before == 0 ? 1 : 0),
          combine_hashes(combine_hashes(frequency_buckets[first + 1], frequency_buckets[last + 1]),
                         length),
          combine_hashes(combine_hashes(bigram_buckets[last + 2], frequency_buckets[last + 2]),
                         separators[last + 1]),
          combine_hashes(last > first ? bigram_buckets[last + 1] : 98, bigram_buckets[last + 2]),
          // The rare words, which are usually names, before, in and after the span.
          (64 * length) + rare_pattern,
          endings[last + 1] + (last > first ? 1 : 0),
          endings[last + 2] + frequency_buckets[last + 2],
          hashes[last + 3] + (16 * frequency_buckets[last + 2]) + length,
          hashes[word_count] + position,
      };
      Span& span =
          spans.emplace_back(Word{words[first].begin, words[last].end}, mix_hash(content_hash));
      for (std::size_t feature_index = 0; feature_index < features.size(); ++feature_index) {
        span.features[feature_index] = static_cast<std::uint32_t>(
            combine_hashes(salts[feature_index], features[feature_index]));
      }
    }
  }
}

}  // namespace cellfill
