#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "table/field.h"

// Typed formats and cellfill exchange values as plain text: 12.5, true, 2024-03-01 09:30:00.
namespace cellfill {

inline bool is_temporal(PhysicalType storage) {
  return storage >= PhysicalType::date && storage <= PhysicalType::time;
}

// The escaped form of a typed format's empty string, which is a value and not a missing cell.
inline constexpr std::string_view kEmptyString = "\"\"";
std::string_view escape_string(std::string_view value);
std::string_view unescape_string(std::string_view text);

// The type that represents a field. It is text if another type would lose a unit, a zone or a
// leading zero.
PhysicalType select_physical_type(const Field& field);
// The type that represents cells of types `a` and `b`, or `unknown`. `a` is empty for the first
// cell.
PhysicalType unify_types(std::optional<PhysicalType> a, PhysicalType b);

// A cell's plain text, from its number unless that is NaN.
std::string format_plain_text(PhysicalType storage, std::string_view text, double number);
// Whether the plain `text` is a value of type `storage`.
bool is_valid_text(PhysicalType storage, std::string_view text);

inline constexpr std::size_t kDoubleDigits = 17;
std::size_t count_significant_digits(std::string_view number);

struct Instant {
  std::int64_t seconds = 0;  // Since 1970, or since midnight.
  std::int32_t nanoseconds = 0;
};
// Writes at least `digits` decimals. A date that is not at midnight also gets its time of day.
std::string format_instant(Instant instant, PhysicalType storage, int digits = 0);
std::optional<Instant> parse_instant(std::string_view text);

std::optional<bool> parse_boolean(std::string_view text);
template <typename Number>
std::optional<Number> parse_plain(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

}  // namespace cellfill
