#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/numeric.h"
#include "serialization/stored.h"
#include "table/date_format.h"
#include "table/number_format.h"

namespace cellfill {

enum class LogicalType : std::uint8_t {
  empty = 0,       // No observed cell.
  category = 1,    // Values that repeat.
  boolean = 2,     // A category of yes and no.
  code = 3,        // A category that looks like a number, and is never averaged.
  identifier = 4,  // Short values that seldom repeat: copied or derived, never invented.
  text = 5,        // Long values that seldom repeat: also only copied or derived.
  integer = 6,
  number = 7,
  date = 8,  // Also a time of day, or both.
};

std::string_view get_type_name(LogicalType kind);

// The type in which a file format stores a column. Model files store the values of both enums.
enum class PhysicalType : std::uint8_t {
  unknown = 0,  // Untyped as in CSV, of mixed types, or without a value.
  text = 1,
  integer = 2,
  number = 3,
  boolean = 4,
  date = 5,
  timestamp = 6,  // A date and a time.
  time = 7,
  nested = 8,  // Its text is JSON. It is never filled or learned from.
};

// A value's identity: equal for two formats of one value, in any table. 0 means null.
using ValueHash = std::uint64_t;
ValueHash hash_normalized_text(std::string_view text);
ValueHash hash_number(double number);
// The digits of a number or a date, without its exponent and without leading and trailing zeros.
std::string extract_significant_digits(std::string_view text);

// The text of a null cell that must not be filled, such as a formula without a cached result. It is
// not valid UTF-8, so no input contains it.
inline constexpr std::string_view kReadOnlyCellSentinel = "\xff";

// The type and the value format of a column.
struct Field {
  std::string name;
  LogicalType kind = LogicalType::empty;
  PhysicalType storage = PhysicalType::unknown;  // In the table that it was inferred from.
  // At most one is set. A code or an identifier has a number format if it contains a counter, as
  // "S0041" does.
  std::optional<NumberFormat> number_format;
  std::optional<DateFormat> date_format;
  double step = 0;    // Observed values differ by multiples of this; 0 if there is no such step.
  double origin = 0;  // An observed value.
  double low = -kInfinity;  // The user's bounds on fills.
  double high = kInfinity;
  std::vector<std::string> missing_tokens;  // The normalized missing-value tokens. None is empty.
  // The normalized hashes, ascending, of values whose spellings are different values: "mW", "MW".
  std::vector<ValueHash> distinct_spelling_keys;
  // Some value has more digits than a double, so values are compared and copied as text.
  bool is_high_precision = false;
  // Normalized values that stand for "unknown", such as -999. Their cells are null, and not filled.
  std::vector<std::string> sentinels;
  // Further formats in which a date column's cells are read. Fills use `date_format`.
  std::vector<DateFormat> other_date_formats;
  // By normalized suffix: the factor that converts a number in that unit to `number_format`'s.
  std::map<std::string, double> unit_factors;
  // Maps the hash of a spelling to that of the value it stands for: "US" to "United States".
  std::map<ValueHash, ValueHash> aliases;

  // Whether it makes sense to average the values.
  [[nodiscard]] bool is_numeric() const { return kind >= LogicalType::integer; }
  [[nodiscard]] bool has_numbers() const { return number_format || date_format; }
  [[nodiscard]] bool has_unique_values() const {
    return kind == LogicalType::identifier || kind == LogicalType::text;
  }

  [[nodiscard]] bool is_missing(std::string_view text) const;  // True for a read-only cell too.
  [[nodiscard]] bool is_sentinel(std::string_view text) const;
  // Whether the text is a bound on a number, such as "<1", in a numeric column.
  [[nodiscard]] bool is_censored(std::string_view text) const;
  // The identity of an observed cell with this text.
  [[nodiscard]] ValueHash hash_value(std::string_view text) const {
    return hash_value(text, parse(text));
  }
  [[nodiscard]] ValueHash hash_value(std::string_view text, double parsed_number) const;
  // NaN if the text is not a number of this field.
  [[nodiscard]] double parse(std::string_view text) const;
  // These two require has_numbers().
  [[nodiscard]] std::string format_value(double number) const;
  [[nodiscard]] std::string format_difference(double difference) const;  // "3.2 kg", "4 days".
  // The result of formatting `number` and parsing it again.
  [[nodiscard]] double round_to_format(double number) const { return parse(format_value(number)); }

  void validate() const;
  CELLFILL_STORED(name, kind, storage, number_format, date_format, step, origin, low, high,
                  missing_tokens, kEndOfFormat1, distinct_spelling_keys, is_high_precision,
                  sentinels, other_date_formats, unit_factors, aliases)
};

using Schema = std::vector<Field>;

}  // namespace cellfill
