#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "serialization/stored.h"
#include "text/unicode.h"

namespace cellfill {

// Later words of a cell are ignored. Part of the stored feature definition.
inline constexpr std::size_t kMaxCellWordCount = 120;

// A sequence of whole words in a cell, with the features that do not depend on the target column.
struct Span {
  static constexpr std::size_t kBasicFeatureCount =
      19;  // Earlier models have weights only for these.
  static constexpr std::size_t kFeatureCount = kBasicFeatureCount + 5;

  Word byte_range;
  std::uint64_t content_hash;  // Equal for spans that differ only in case, spaces and punctuation.
  std::array<std::uint32_t, kFeatureCount> features;  // Hashes of its position, shape and context.
};

// The number of distinct cells that contain each word and each bigram. The words of a name are
// rare and occur together, which indicates its boundaries.
struct WordCounts {
  HashSet cells;                  // The hashes of the counted cells.
  HashMap<std::uint32_t> counts;  // By the hash of a word or a bigram.

  void add_cell(std::string_view cell);
  // An upper bound on the number of counted cells, besides `cell`, that contain the words of
  // `range`.
  [[nodiscard]] std::uint32_t count_other_cells(std::string_view cell, Word range) const;
  CELLFILL_STORED(cells, counts)
};

struct SpanOptions {
  std::size_t max_word_count = 1;
  bool ignores_accents = false;  // In Span::content_hash.
  // In Span::features, all words that hardly occur in another cell are one word. Their own weights
  // would memorize the training rows, and leave the features that generalize without a gradient.
  bool pools_rare_words = false;
};

// Appends every span of `text`, ordered by first word and then by length. `salt` separates the
// features of different columns. Every constant in it is part of the stored feature definition.
void extract_spans(std::string_view text, SpanOptions options, std::uint64_t salt,
                   const WordCounts& counts, std::vector<Span>& spans);

// Returns the content hashes of the spans that extract_spans appends.
std::vector<std::uint64_t> hash_span_contents(std::string_view text, SpanOptions options);

// Returns the Span::content_hash of all of `text`.
std::uint64_t hash_span_content(std::string_view text, bool ignores_accents = false);

}  // namespace cellfill
