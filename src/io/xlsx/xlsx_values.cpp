#include "io/xlsx/xlsx_values.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr double kUnixEpochSerial1900 = 25569;
constexpr double kUnixEpochSerial1904 = 24107;
constexpr std::int64_t kYear10000Seconds = 253'402'300'800;
constexpr std::int64_t kDaySeconds = 86400;
constexpr std::size_t kEscapeLength = 7;

// Returns the UTF-16 code unit if `text` starts with _xHHHH.
std::optional<char32_t> parse_escape_prefix(std::string_view text) {
  if (text.size() < kEscapeLength || !text.starts_with("_x")) return std::nullopt;
  std::uint16_t code_unit = 0;
  if (std::from_chars(&text[2], &text[6], code_unit, 16).ptr != &text[6]) return std::nullopt;
  return code_unit;
}

std::optional<char32_t> parse_escape(std::string_view text) {
  const auto code_unit = parse_escape_prefix(text);
  return code_unit && text[6] == '_' ? code_unit : std::nullopt;
}

bool is_forbidden_in_xml(char32_t c) {
  return (c < ' ' && c != '\t' && c != '\n' && c != '\r') || c == 0xFFFE || c == 0xFFFF;
}

}  // namespace

NumberFormatKind classify_format_code(std::string_view code) {
  const std::string lowercase_code = normalize_text(code);
  std::string symbols;  // The code without its literals, colors and conditions.
  for (std::size_t offset = 0; offset < lowercase_code.size(); ++offset) {
    const char c = lowercase_code[offset];
    if (c == '"' || c == '[') {
      const std::size_t end =
          std::min(lowercase_code.find(c == '"' ? '"' : ']', offset + 1), lowercase_code.size());
      const std::string content = lowercase_code.substr(offset + 1, end - offset - 1);
      if (c == '[' && !content.empty() && content.find_first_not_of("hms") == std::string::npos)
        return NumberFormatKind::duration;
      offset = end;
    } else if (c == '\\' || c == '_' || c == '*') {
      ++offset;
    } else {
      symbols += c;
    }
  }
  if (symbols.contains('d') || symbols.contains('y')) return NumberFormatKind::date;
  if (symbols.contains('h') || symbols.contains('s')) return NumberFormatKind::time;
  return symbols.contains('m') ? NumberFormatKind::date : NumberFormatKind::number;
}

NumberFormatKind classify_builtin_format(unsigned format_id) {
  const auto is_between = [&](unsigned first, unsigned last) {
    return format_id >= first && format_id <= last;
  };
  if (format_id == 46) return NumberFormatKind::duration;
  if (is_between(18, 21) || is_between(32, 33) || is_between(45, 47)) return NumberFormatKind::time;
  return is_between(14, 22) || is_between(27, 36) || is_between(50, 58) ? NumberFormatKind::date
                                                                        : NumberFormatKind::number;
}

Instant convert_days_to_seconds(double days) {
  const double whole_days = std::floor(days);
  const double microseconds = (days - whole_days) * 86400e6;
  // A serial number of 15 digits is off by up to 5 microseconds, or by more in distant years.
  const double tolerance = std::max(std::abs(days) * 86400e6 * 1.5e-15, 0.5);
  const double nearest_millisecond = std::round(microseconds / 1000) * 1000;
  const std::int64_t rounded =
      std::llround(std::abs(microseconds - nearest_millisecond) <= tolerance ? nearest_millisecond
                                                                             : microseconds);
  return {(static_cast<std::int64_t>(whole_days) * kDaySeconds) + (rounded / 1'000'000),
          static_cast<std::int32_t>(rounded % 1'000'000 * 1000)};
}

std::optional<Instant> DateSystem::decode_serial(double serial) const {
  // The 1900 system counts a February 29, 1900, which did not exist, as day 60.
  if (serial < 0 || serial > 3e6 || (!is_1904 && std::floor(serial) == 60)) return std::nullopt;
  const double epoch_serial =
      is_1904 ? kUnixEpochSerial1904 : kUnixEpochSerial1900 - (serial < 60 ? 1 : 0);
  Instant instant = convert_days_to_seconds(serial);
  instant.seconds -= static_cast<std::int64_t>(epoch_serial) * kDaySeconds;
  return instant.seconds < kYear10000Seconds ? std::optional(instant) : std::nullopt;
}

std::optional<double> DateSystem::encode_serial(Instant instant) const {
  const double seconds = static_cast<double>(instant.seconds) +
                         ((is_1904 ? kUnixEpochSerial1904 : kUnixEpochSerial1900) * 86400);
  const double serial = (seconds + (instant.nanoseconds / 1e9)) / 86400;
  if (serial < (is_1904 ? 1 : 61) || instant.seconds >= kYear10000Seconds) return std::nullopt;
  return serial;
}

std::string escape_xstring(std::string_view text) {
  std::string escaped;
  for (std::size_t offset = 0; offset < text.size();) {
    const std::size_t start = offset;
    const char32_t c = decode_next_character(text, offset);
    std::size_t terminator_offset = start + kEscapeLength - 1;
    // The underscore that starts the next escape would also terminate a literal _xHHHH.
    const bool resembles_escape =
        parse_escape_prefix(text.substr(start)) &&
        (text[terminator_offset] == '_' ||
         is_forbidden_in_xml(decode_next_character(text, terminator_offset)));
    if (resembles_escape || is_forbidden_in_xml(c)) {
      escaped += fmt::format("_x{:04X}_", std::uint32_t{c});
    } else {
      escaped += text.substr(start, offset - start);
    }
  }
  return escaped;
}

std::string unescape_xstring(std::string_view text) {
  if (!text.contains("_x")) return std::string(text);
  std::string parse_json_string;
  while (!text.empty()) {
    char32_t c = parse_escape(text).value_or(0xDFFF);
    std::size_t length = kEscapeLength;
    if (c >= 0xD800 && c < 0xDC00) {
      if (const char32_t low = parse_escape(text.substr(length)).value_or(0);
          low >= 0xDC00 && low <= 0xDFFF) {
        c = 0x10000 + ((c - 0xD800) << 10) + (low - 0xDC00);
        length += kEscapeLength;
      }
    }
    const bool is_literal = c >= 0xD800 && c <= 0xDFFF;  // No escape, or an unpaired surrogate.
    is_literal ? parse_json_string += text.front() : parse_json_string += encode_utf8({&c, 1});
    text.remove_prefix(is_literal ? 1 : length);
  }
  return parse_json_string;
}

}  // namespace cellfill
