#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "serialization/stored.h"
#include "table/number_format.h"

namespace cellfill {

inline constexpr double kSecondsPerDay = 86400;

// The date or time format of a column. A value is in seconds since 1970 in local time: a time zone
// is a literal part of the pattern, and is never converted.
struct DateFormat {
  // strftime's %Y %y %m %d %b %B %H %I %M %S %p, and %f for a fraction of a second.
  std::string pattern;
  std::string unpadded;  // The codes among m, d, H and I that take no leading zero.
  int fraction_digits = 0;
  bool is_uppercase = false;  // Applies to month names.

  [[nodiscard]] double parse(std::string_view text) const;  // NaN if `text` does not match.
  // Empty if `seconds` is NaN or outside the calendar's range.
  [[nodiscard]] std::string format_value(double seconds) const;
  bool operator==(const DateFormat&) const = default;
  [[nodiscard]] bool has(char code) const { return pattern.contains(std::string{'%', code}); }
  void validate() const;
  CELLFILL_STORED(pattern, unpadded, fraction_digits, is_uppercase)
};

enum class DayOrder : std::uint8_t { unknown, day_first, month_first };

struct DateGuess {
  DateFormat format;
  bool is_ambiguous = false;  // Every cell also parses with day and month swapped.
};

// The format that parses the most cells, if any cell is a date.
std::optional<DateGuess> guess_date_format(std::span<const ValueCount> cells, DayOrder order);

// The number of calendar months since January 1970.
int get_month_index(double seconds);
// Preserves the day and the time. The last day of a month maps to the last day.
double add_months(double seconds, int months);

}  // namespace cellfill
