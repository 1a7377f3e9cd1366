#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Entity name matching. A lake stores these hashes and terms, so changing them requires a new lake
// format version.
namespace cellfill {

// Returns the canonical decomposition of `text`, without its combining diacritical marks.
std::string remove_accents(std::string text);

// The words of `text`, case-folded and without accents.
std::vector<std::string> tokenize_plain_words(std::string_view text);

// Equal for texts that differ only in case, accents, spaces and punctuation. 0 without a word.
std::uint64_t hash_spelling(std::string_view text);

// The distinguishing words of `name`, sorted, without bracketed text, stop words and legal forms.
std::vector<std::string> extract_core_words(std::string_view name);
std::uint64_t hash_entity_name(std::string_view name);  // Hashes the core words; 0 if none.

// In [0, 1]: a weighted mean of edit similarity, bigram overlap and word overlap. It is 0 if `a`
// and `b` contain different numbers.
double compute_name_similarity(const std::vector<std::string>& a,
                               const std::vector<std::string>& b);

// The stems of the words of `header`. Camel case is split: "meltingPoint" is two words.
std::vector<std::string> extract_header_terms(std::string_view header);
// In [0, 1]: combines the recall and the precision of the terms of `header` against `query_terms`.
double compute_header_similarity(const std::vector<std::string>& query_terms,
                                 std::string_view header);

}  // namespace cellfill
