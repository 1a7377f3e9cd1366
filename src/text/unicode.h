#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// All text is UTF-8. A malformed byte counts as one replacement character.
namespace cellfill {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Removes leading and trailing whitespace, including no-break spaces.
std::string_view trim(std::string_view text);

// Applies NFKC normalization and case folding, collapses each run of whitespace to one space, and
// trims the result.
std::string normalize_text(std::string_view text);

// Converts "customerId" to "customer Id".
std::string split_camel_case(std::string_view name);

// Decodes the character at `offset` and advances `offset` past it.
char32_t decode_next_character(std::string_view text, std::size_t& offset);
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);

// The offset of the first malformed byte, or npos.
std::size_t find_invalid_utf8(std::string_view text);

// Returns at most `max_length` characters, with an ellipsis if truncated. Control characters become
// spaces, so the result is safe to print on a terminal.
std::string truncate_for_display(std::string_view text, std::size_t max_length = 60);
// Returns truncate_for_display(text) in double quotes.
std::string quote_text(std::string_view text);

// The number of terminal columns that `text` occupies.
std::size_t compute_display_width(std::string_view text);

// A run of letters, a run of digits, or one character of a script that is written without spaces.
struct Word {
  std::uint32_t begin;  // Byte offsets.
  std::uint32_t end;

  [[nodiscard]] std::string_view get_text(std::string_view text) const {
    return text.substr(begin, end - begin);
  }
};
std::vector<Word> tokenize_words(std::string_view text);

// "a", "a and b", or "a, b and c", for the conjunction "and".
std::string join_list(std::span<const std::string> items, std::string_view conjunction);

}  // namespace cellfill
