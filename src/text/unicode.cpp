#include "text/unicode.h"

#include <algorithm>
#include <array>
#include <utility>

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

namespace cellfill {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

// Negative for a malformed sequence.
UChar32 decode_code_point(std::string_view text, std::size_t& offset) {
  UChar32 c = 0;
  U8_NEXT(text.data(), offset, text.size(), c);
  return c;
}

enum class CharacterClass : std::uint8_t { other, letter, digit, ideograph };

constexpr CharacterClass classify_ascii(char c) {
  if (is_digit(c)) return CharacterClass::digit;
  return is_ascii_letter(c) ? CharacterClass::letter : CharacterClass::other;
}

// `c` is not ASCII.
CharacterClass classify_character(char32_t c) {
  const auto code = static_cast<UChar32>(c);
  if (u_isdigit(code) != 0) return CharacterClass::digit;
  if ((U_GET_GC_MASK(code) & (U_GC_L_MASK | U_GC_M_MASK)) == 0) return CharacterClass::other;
  const int line_break_class = u_getIntPropertyValue(code, UCHAR_LINE_BREAK);
  const bool is_unspaced =
      line_break_class == U_LB_IDEOGRAPHIC || line_break_class == U_LB_CONDITIONAL_JAPANESE_STARTER;
  return is_unspaced ? CharacterClass::ideograph : CharacterClass::letter;
}

std::string apply_nfkc_casefold(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  icu::Normalizer2::getNFKCCasefoldInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  return result;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00A0";
  while (!text.empty()) {
    if (is_space(text.front())) {
      text.remove_prefix(1);
    } else if (is_space(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      break;
    }
  }
  return text;
}

std::string normalize_text(std::string_view text) {
  unsigned char combined_bits = 0;
  for (const char c : text) combined_bits |= static_cast<unsigned char>(c);
  std::string result = combined_bits < 0x80 ? std::string(text) : apply_nfkc_casefold(text);
  // Both loops are free of branches, since the word boundaries are unpredictable.
  char* const data = result.data();
  const std::size_t input_size = result.size();
  for (char& c : std::span(data, input_size)) {
    const auto lower =
        static_cast<char>(static_cast<unsigned char>(c - 'A') < 26 ? c + ('a' - 'A') : c);
    c = static_cast<unsigned char>(c - '\t') <= '\r' - '\t' ? ' ' : lower;
  }
  std::size_t size = 0;
  unsigned follows_text = 0;
  for (const char c : std::span(data, input_size)) {
    const unsigned is_text = c != ' ' ? 1 : 0;
    data[size] = c;
    size += is_text | std::exchange(follows_text, is_text);
  }
  result.resize(size > 0 && follows_text == 0 ? size - 1 : size);
  return result;
}

char32_t decode_next_character(std::string_view text, std::size_t& offset) {
  if (is_ascii(text[offset])) return static_cast<char32_t>(text[offset++]);
  const UChar32 c = decode_code_point(text, offset);
  return c < 0 ? kReplacement : static_cast<char32_t>(c);
}

std::string split_camel_case(std::string_view name) {
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && name[i] >= 'A' && name[i] <= 'Z' && name[i - 1] >= 'a') result += ' ';
    result += name[i];
  }
  return result;
}

std::u32string decode_utf8(std::string_view text) {
  std::u32string result;
  result.reserve(text.size());
  for (std::size_t offset = 0; offset < text.size();) result += decode_next_character(text, offset);
  return result;
}

std::string encode_utf8(std::u32string_view text) {
  std::string result;
  for (const char32_t c : text) {
    std::array<char, U8_MAX_LENGTH> bytes{};
    std::size_t size = 0;
    U8_APPEND_UNSAFE(bytes, size, c);
    result.append(bytes.data(), size);
  }
  return result;
}

std::size_t find_invalid_utf8(std::string_view text) {
  constexpr std::size_t block_size = 64;
  for (std::size_t offset = 0; offset < text.size();) {
    const std::size_t end = std::min(text.size(), offset + block_size);
    unsigned char combined_bits = 0;
    for (std::size_t i = offset; i < end; ++i) combined_bits |= static_cast<unsigned char>(text[i]);
    if (combined_bits < 0x80) offset = end;
    while (offset < end) {
      const std::size_t start = offset;
      if (decode_code_point(text, offset) < 0) return start;
    }
  }
  return std::string_view::npos;
}

std::string truncate_for_display(std::string_view text, std::size_t max_length) {
  std::u32string result;
  std::size_t offset = 0;
  while (offset < text.size() && result.size() < max_length) {
    const char32_t c = decode_next_character(text, offset);
    result += u_charType(static_cast<UChar32>(c)) == U_CONTROL_CHAR ? U' ' : c;
  }
  if (offset < text.size()) result += U'…';
  return encode_utf8(result);
}

std::string quote_text(std::string_view text) { return '"' + truncate_for_display(text) + '"'; }

std::size_t compute_display_width(std::string_view text) {
  std::size_t width = 0;
  for (const char32_t c : decode_utf8(text)) {
    const auto code = static_cast<UChar32>(c);
    if (u_charType(code) == U_NON_SPACING_MARK) continue;
    const int width_class = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
    width += width_class == U_EA_WIDE || width_class == U_EA_FULLWIDTH ? 2 : 1;
  }
  return width;
}

std::vector<Word> tokenize_words(std::string_view text) {
  std::vector<Word> words;
  words.reserve((text.size() / 4) + 1);
  CharacterClass previous = CharacterClass::other;
  for (std::size_t offset = 0; offset < text.size();) {
    const auto begin = static_cast<std::uint32_t>(offset);
    const CharacterClass current = is_ascii(text[offset])
                                       ? classify_ascii(text[offset++])
                                       : classify_character(decode_next_character(text, offset));
    if (current != CharacterClass::other) {
      if (current != previous || current == CharacterClass::ideograph)
        words.push_back({begin, begin});
      words.back().end = static_cast<std::uint32_t>(offset);
    }
    previous = current;
  }
  return words;
}

std::string join_list(std::span<const std::string> items, std::string_view conjunction) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 < items.size() ? ", " : " " + std::string(conjunction) + " ";
    text += items[i];
  }
  return text;
}

}  // namespace cellfill
