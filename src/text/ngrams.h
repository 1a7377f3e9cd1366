#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cellfill {

// A substring of a normalized text, used as a feature.
struct Ngram {
  // The values are hashed into stored features.
  enum class Form : std::uint8_t { whole = 0, start = 1, word = 2, pair = 3, letters = 4 };

  std::uint64_t hash;     // Covers the text and the form.
  std::string_view text;  // A view into the source text.
  Form form;
};

enum class CharacterNgrams : std::uint8_t {
  none,
  // 4-grams, and the trigrams that are a whole token or are in a script with many characters.
  selective,
  all,
};

// Appends to `ngrams` the whole text, its words and word bigrams and, unless `characters` is none,
// its short prefixes and character n-grams. Duplicates are possible.
void extract_ngrams(std::string_view normalized_text, CharacterNgrams characters,
                    std::vector<Ngram>& ngrams);

}  // namespace cellfill
