#include "text/ngrams.h"

#include <algorithm>

#include "base/hash.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Part of the stored feature definition: saved models depend on these values.
struct NgramParameters {
  std::size_t max_prefix_length = 5;        // Covers the prefix of a typical code.
  std::size_t min_length = 3;               // Shorter character n-grams occur in most texts.
  std::size_t max_length = 4;               // Longer ones mostly duplicate the word features.
  char32_t min_dense_script_code = 0x2E80;  // From here, a character is a syllable or a word.
};
constexpr NgramParameters kNgrams;

std::uint64_t hash_with_form(Ngram::Form form, std::uint64_t hash) {
  return combine_hashes(static_cast<std::uint64_t>(form), hash);
}

// Appends the character n-grams of each space-separated token, padded with a space on each side.
void extract_character_ngrams(std::string_view text, CharacterNgrams characters,
                              std::vector<Ngram>& ngrams) {
  struct Character {
    char32_t code;
    std::size_t begin;
    std::size_t end;
  };
  std::vector<Character> token;
  token.reserve(text.size() + 2);
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    token.assign({{.code = U' ', .begin = offset, .end = offset}});
    while (offset < text.size() && text[offset] != ' ') {
      const std::size_t begin = offset;
      token.push_back({.code = decode_next_character(text, offset), .begin = begin, .end = offset});
    }
    token.push_back({.code = U' ', .begin = offset, .end = offset});
    for (std::size_t first = 0; first + kNgrams.min_length <= token.size(); ++first) {
      auto hash = static_cast<std::uint64_t>(Ngram::Form::letters);
      const std::size_t begin = token[first].begin;
      for (std::size_t i = first; i < std::min(token.size(), first + kNgrams.max_length); ++i) {
        hash = combine_hashes(hash, token[i].code);
        if (i + 1 - first < kNgrams.min_length) continue;
        if (i + 1 - first < kNgrams.max_length && characters == CharacterNgrams::selective &&
            token.size() > kNgrams.min_length &&
            token[first + 1].code < kNgrams.min_dense_script_code)
          continue;
        ngrams.push_back({hash, text.substr(begin, token[i].end - begin), Ngram::Form::letters});
      }
    }
  }
}

}  // namespace

void extract_ngrams(std::string_view normalized_text, CharacterNgrams characters,
                    std::vector<Ngram>& ngrams) {
  const auto add_ngram = [&](Ngram::Form form, std::string_view text) {
    ngrams.push_back({hash_with_form(form, hash_text(text)), text, form});
  };
  add_ngram(Ngram::Form::whole, normalized_text);

  const std::vector<Word> words = tokenize_words(normalized_text);
  std::uint64_t previous_hash = 0;  // The start of the text pairs with its first word.
  for (std::size_t i = 0; i < words.size(); ++i) {
    add_ngram(Ngram::Form::word, words[i].get_text(normalized_text));
    const std::uint64_t word_hash = ngrams.back().hash;
    const Word pair{.begin = words[i == 0 ? 0 : i - 1].begin, .end = words[i].end};
    ngrams.push_back({combine_hashes(previous_hash, word_hash), pair.get_text(normalized_text),
                      i == 0 ? Ngram::Form::start : Ngram::Form::pair});
    previous_hash = word_hash;
  }
  if (characters == CharacterNgrams::none) return;

  std::size_t offset = 0;
  for (std::size_t length = 0;
       length < kNgrams.max_prefix_length && offset < normalized_text.size(); ++length) {
    decode_next_character(normalized_text, offset);
    add_ngram(Ngram::Form::start, normalized_text.substr(0, offset));
  }
  extract_character_ngrams(normalized_text, characters, ngrams);
}

}  // namespace cellfill
