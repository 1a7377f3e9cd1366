#pragma once

#include <optional>
#include <string>
#include <string_view>

// Exact conversions between decimal text and little-endian two's complement integers of any width.
namespace cellfill {

// The value `digits` * 10^`exponent`. Equal numbers have equal members.
struct Decimal {
  bool is_negative = false;
  std::string digits;  // Without leading or trailing zeros. Empty for zero.
  int exponent = 0;

  bool operator==(const Decimal&) const = default;
};

// Parses "-12.50" or "1e-20". Returns nullopt for any other syntax.
std::optional<Decimal> parse_decimal(std::string_view text);

// Whether a double preserves every significant digit of `text`.
bool is_exact_as_double(std::string_view text);

// Formats the integer in `bytes`, divided by 10^`scale`. `scale` may be negative.
std::string format_decimal(std::string_view bytes, bool is_unsigned, int scale);

// Returns `value` * 10^`scale` in `byte_count` bytes, or nullopt if it has a fraction or overflows.
std::optional<std::string> encode_decimal(const Decimal& value, std::size_t byte_count,
                                          bool is_unsigned, int scale);

}  // namespace cellfill
