#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "serialization/stored.h"

namespace cellfill {

// One distinct cell of a column, trimmed, and the number of rows that contain it.
struct ValueCount {
  std::string_view text;
  std::size_t count;
};

enum class NegativeStyle : std::uint8_t { minus_first = 0, minus_after_prefix = 1, brackets = 2 };

// A parsed number with its formatting: "-$1,250.50", "12,5 kg", "(300)", "1.2e-5".
struct ParsedNumber {
  double value = 0;
  std::string_view prefix;
  std::string_view suffix;
  std::string_view group;  // The thousands separator, if any.
  int digits = 0;          // Before the decimal mark.
  int decimals = 0;
  bool has_leading_zero = false;
  bool is_scientific = false;
  NegativeStyle negative = NegativeStyle::minus_first;
};

// Accepts any prefix without digits, and any suffix.
std::optional<ParsedNumber> scan_number(std::string_view text, char decimal_mark);

// The number format of a column.
struct NumberFormat {
  std::string prefix;
  std::string suffix;
  std::string group;
  char decimal_mark = '.';
  int min_decimals = 0;
  int max_decimals = 0;
  int width = 0;  // Digits before the decimal mark are padded with zeros to this many.
  NegativeStyle negative = NegativeStyle::minus_first;
  // If positive, it replaces the decimals, which cannot express values such as 2.07e-20.
  int significant_digits = 0;

  // NaN unless the text is a number with this format's prefix and suffix, or with neither.
  [[nodiscard]] double parse(std::string_view text) const;
  [[nodiscard]] std::string format_value(double value) const;
  bool operator==(const NumberFormat&) const = default;
  void validate() const;
  CELLFILL_STORED(prefix, suffix, group, decimal_mark, min_decimals, max_decimals, width, negative,
                  kEndOfFormat1, significant_digits)
};

// The format that parses the most cells. `decimal_hint` breaks ties, as for "1.234".
NumberFormat guess_number_format(std::span<const ValueCount> cells, char decimal_hint);

// Whether `prefix` is a currency ("$", "EUR ") rather than part of a code ("INV-").
bool is_currency(std::string_view prefix);

}  // namespace cellfill
