#include "io/csv/csv_syntax.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "io/table_reader.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// The offset of the quote that closes the one at `open`, or std::string_view::npos.
std::size_t find_closing_quote(std::string_view text, std::size_t open, char delimiter) {
  for (std::size_t offset = open;
       (offset = text.find('"', offset + 1)) != std::string_view::npos;) {
    if (delimiter == ' ' && text[offset - 1] == '\\') continue;
    if (offset + 1 == text.size() || text[offset + 1] != '"') return offset;
    ++offset;
  }
  return std::string_view::npos;
}

constexpr std::size_t kMaskBytes = 64;

// Bit i is set if bytes[i] equals `byte`, for the first kMaskBytes bytes.
std::uint64_t match_bytes(const char* bytes, char byte) {
  std::uint64_t mask = 0;
#ifdef __SSE2__
  for (std::size_t i = 0; i < kMaskBytes; i += sizeof(__m128i)) {
    const __m128i lanes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + i));
    mask |=
        static_cast<std::uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(lanes, _mm_set1_epi8(byte))))
        << i;
  }
#else
  for (std::size_t i = 0; i < kMaskBytes; ++i) mask |= std::uint64_t{bytes[i] == byte} << i;
#endif
  return mask;
}

// Bit i of the result is the parity of the bits 0 to i of `mask`.
std::uint64_t compute_prefix_parity(std::uint64_t mask) {
  for (std::size_t shift = 1; shift < kMaskBytes; shift *= 2) mask ^= mask << shift;
  return mask;
}

void set_record_end(std::string_view text, std::size_t offset, CsvRecord& record) {
  record.end = offset;
  record.next = std::min(text.size(), offset + (text.substr(offset).starts_with("\r\n") ? 2 : 1));
}

// Splits a line by bit masks, without a branch for each byte. Returns false if it has a quote that
// does not enclose a field, has too many fields, or ends within kMaskBytes of the end of `text`.
bool try_split_line(std::string_view text, std::size_t offset, char delimiter, CsvRecord& record) {
  record.fields.clear();
  const char* field_start = text.data() + offset;
  std::uint64_t open_quote_mask = 0;    // All ones if the previous block ended inside quotes.
  std::uint64_t follows_separator = 1;  // The positions at which a quote may open.
  for (; offset + kMaskBytes < text.size() && record.fields.size() < kMaxColumnCount - kMaskBytes;
       offset += kMaskBytes) {
    const char* const block = text.data() + offset;
    const std::uint64_t breaks = match_bytes(block, '\n') | match_bytes(block, '\r');
    const std::uint64_t first_break = breaks & -breaks;
    const std::uint64_t in_line = first_break - 1;
    const std::uint64_t quotes = match_bytes(block, '"') & in_line;
    const std::uint64_t in_quotes = compute_prefix_parity(quotes) ^ open_quote_mask;
    std::uint64_t separators = (match_bytes(block, delimiter) & in_line & ~in_quotes) | first_break;
    const char next = block[kMaskBytes];
    const std::uint64_t precedes_separator =
        (separators >> 1) |
        (std::uint64_t{next == delimiter || next == '\n' || next == '\r'} << 63);
    follows_separator |= separators << 1;
    if (((in_quotes & (first_break | (quotes & ~follows_separator))) |
         (quotes & ~in_quotes & ~precedes_separator)) != 0)
      return false;
    follows_separator = separators >> 63;
    open_quote_mask = -(in_quotes >> 63);
    for (; separators != 0; separators &= separators - 1) {
      const char* const field_end = block + std::countr_zero(separators);
      record.fields.emplace_back(field_start, field_end);
      field_start = field_end + 1;
    }
    if (breaks == 0) continue;
    set_record_end(text, offset + std::countr_zero(breaks), record);
    record.unclosed_quote_offset = std::string_view::npos;
    record.has_only_enclosing_quotes = true;
    return true;
  }
  return false;
}

}  // namespace

void split_record(std::string_view text, std::size_t offset, char delimiter, CsvRecord& record) {
  if (delimiter == ' ' || delimiter == '"' || !try_split_line(text, offset, delimiter, record))
    split_record_bytewise(text, offset, delimiter, record);
}

void split_record_bytewise(std::string_view text, std::size_t offset, char delimiter,
                           CsvRecord& record) {
  record.has_only_enclosing_quotes = false;
  const auto ends_field = [&](char c) { return c == delimiter || c == '\n' || c == '\r'; };
  record.fields.clear();
  record.unclosed_quote_offset = std::string_view::npos;
  for (;; ++offset) {
    const std::size_t begin = offset;
    while (offset < text.size() && text[offset] == ' ' && delimiter != ' ') ++offset;
    if (offset < text.size() && text[offset] == '"') {
      const std::size_t open = offset;
      const std::size_t close = find_closing_quote(text, open, delimiter);
      offset = close == std::string_view::npos ? text.size() : close + 1;
      while (offset < text.size() && text[offset] == ' ' && delimiter != ' ') ++offset;
      const bool has_trailing_text = offset < text.size() && !ends_field(text[offset]);
      if (close == std::string_view::npos ||
          (has_trailing_text &&
           text.substr(open, offset - open).find_first_of("\r\n") != std::string_view::npos)) {
        record.unclosed_quote_offset = std::min(record.unclosed_quote_offset, open);
      }
    }
    while (offset < text.size() && !ends_field(text[offset])) ++offset;
    if (record.fields.size() <= kMaxColumnCount)
      record.fields.emplace_back(text.data() + begin, offset - begin);
    if (offset == text.size() || text[offset] != delimiter) break;
  }
  set_record_end(text, offset, record);
}

bool is_quoted(std::string_view field) {
  const std::size_t first = field.find_first_not_of(' ');
  return first != std::string_view::npos && field[first] == '"';
}

std::string_view unquote(std::string_view field, std::string& scratch, char delimiter) {
  if (!is_quoted(field)) return field;
  const std::string_view quoted = trim(field);
  if (find_closing_quote(quoted, 0, delimiter) != quoted.size() - 1)
    return field;  // As in: "Big" Joe
  const std::string_view inner = quoted.substr(1, quoted.size() - 2);
  if (!inner.contains('"')) return inner;
  scratch.clear();
  for (std::size_t i = 0; i < inner.size(); ++i) {
    if (inner[i] == '"' || (delimiter == ' ' && inner.substr(i).starts_with("\\\""))) ++i;
    scratch += inner[i];
  }
  return scratch;
}

void append_field(std::string& out, std::string_view text, char delimiter, bool force_quotes) {
  if (!force_quotes && text.find_first_of("\"\r\n") == std::string_view::npos &&
      !text.contains(delimiter)) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) {
    if (c == '"') out += delimiter == ' ' ? '\\' : '"';
    out += c;
  }
  out += '"';
}

bool is_spreadsheet_formula(std::string_view text, bool is_seen_value) {
  if (text.empty() || !std::string_view("=+-@").contains(text[0])) return false;
  if (text[0] == '=') return true;
  if (is_seen_value)
    return std::ranges::any_of(text, is_ascii_letter) &&
           text.find_first_of("(|") != std::string_view::npos;
  return std::ranges::any_of(text.substr(1),
                             [](char c) { return is_ascii_letter(c) || c == '+' || c == '*'; });
}

}  // namespace cellfill
