#include "io/arrow/decimal.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <ranges>

#include <fmt/format.h>

#include "io/physical_type.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

bool has_sign_bit(std::string_view bytes) { return static_cast<signed char>(bytes.back()) < 0; }

// Computes bytes = bytes * factor + carry, and returns the overflow.
unsigned multiply_add(std::string& bytes, unsigned factor, unsigned carry) {
  for (char& byte : bytes) {
    carry += static_cast<unsigned char>(byte) * factor;
    byte = static_cast<char>(carry & 0xff);
    carry >>= 8;
  }
  return carry;
}

void negate_integer(std::string& bytes) {
  for (char& byte : bytes) byte = static_cast<char>(~byte);
  multiply_add(bytes, 1, 1);
}

std::string format_magnitude(std::string bytes) {
  std::string low_digits;
  unsigned __int128 high_part = 0;
  while (bytes.find_first_not_of('\0', sizeof high_part) != std::string::npos) {
    unsigned remainder = 0;
    for (char& byte : std::views::reverse(bytes)) {
      remainder = (remainder << 8) + static_cast<unsigned char>(byte);
      byte = static_cast<char>(remainder / 10);
      remainder %= 10;
    }
    low_digits.insert(0, 1, static_cast<char>('0' + remainder));
  }
  std::memcpy(&high_part, bytes.data(), std::min(bytes.size(), sizeof high_part));
  return fmt::to_string(high_part) + low_digits;
}

}  // namespace

std::optional<Decimal> parse_decimal(std::string_view text) {
  Decimal value{.is_negative = text.starts_with('-'), .digits = {}};
  if (value.is_negative) text.remove_prefix(1);
  if (const std::size_t offset = text.find_first_of("eE"); offset != std::string_view::npos) {
    const std::string_view suffix = text.substr(offset + 1);
    const auto exponent = parse_plain<std::int16_t>(suffix.substr(suffix.starts_with('+') ? 1 : 0));
    if (!exponent) return std::nullopt;
    value.exponent = *exponent;
    text = text.substr(0, offset);
  }
  value.digits = text;
  if (const std::size_t point = text.find('.'); point != std::string_view::npos) {
    value.digits.erase(point, 1);
    value.exponent -= static_cast<int>(text.size() - point - 1);
  }
  if (value.digits.empty() || !std::ranges::all_of(value.digits, is_digit)) return std::nullopt;
  value.digits.erase(0, value.digits.find_first_not_of('0'));
  if (value.digits.empty()) return Decimal();
  for (; value.digits.ends_with('0'); ++value.exponent) value.digits.pop_back();
  return value;
}

bool is_exact_as_double(std::string_view text) {
  const auto number = parse_plain<double>(text);
  if (!number) return false;
  const std::size_t digit_count = count_significant_digits(text);
  if (digit_count <= std::numeric_limits<double>::digits10 && std::isnormal(*number)) return true;
  const auto value = parse_decimal(text);
  if (!value || digit_count > kDoubleDigits) return false;
  return value == parse_decimal(fmt::to_string(*number)) ||
         value == parse_decimal(fmt::format("{:.{}g}", *number, digit_count));
}

std::string format_decimal(std::string_view bytes, bool is_unsigned, int scale) {
  const bool is_negative = !is_unsigned && has_sign_bit(bytes);
  std::string magnitude(bytes);
  if (is_negative) negate_integer(magnitude);
  std::string text = format_magnitude(std::move(magnitude));
  if (scale < 0 && text != "0") text.append(-scale, '0');
  if (scale > 0) {
    if (std::ssize(text) <= scale) text.insert(0, scale + 1 - text.size(), '0');
    text.insert(text.size() - scale, 1, '.');
  }
  return is_negative ? '-' + text : text;
}

std::optional<std::string> encode_decimal(const Decimal& value, std::size_t byte_count,
                                          bool is_unsigned, int scale) {
  std::string bytes(byte_count, '\0');
  if (value.digits.empty()) return bytes;
  const int zero_count = value.exponent + scale;
  if (zero_count < 0 || (is_unsigned && value.is_negative)) return std::nullopt;
  for (const char digit : value.digits + std::string(zero_count, '0')) {
    if (multiply_add(bytes, 10, digit - '0') != 0) return std::nullopt;
  }
  if (value.is_negative) negate_integer(bytes);
  if (!is_unsigned && has_sign_bit(bytes) != value.is_negative) return std::nullopt;
  return bytes;
}

}  // namespace cellfill
