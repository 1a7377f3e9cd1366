#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/physical_type.h"

// The encodings of cell values in ECMA-376.
namespace cellfill {

// How a number format displays the number of a cell.
enum class NumberFormatKind : std::uint8_t { number, date, time, duration };

NumberFormatKind classify_format_code(std::string_view code);
NumberFormatKind classify_builtin_format(unsigned format_id);

// Converts a number of days to seconds, without the rounding error of the stored number.
Instant convert_days_to_seconds(double days);

// Converts between instants and serial numbers, which count days from 1900 or 1904.
struct DateSystem {
  bool is_1904 = false;

  // Returns nullopt if no date has this serial number.
  [[nodiscard]] std::optional<Instant> decode_serial(double serial) const;
  // Returns nullopt outside the range in which all spreadsheet programs agree.
  [[nodiscard]] std::optional<double> encode_serial(Instant instant) const;
};

// ST_Xstring writes a character that XML forbids as _xHHHH_. `text` is valid UTF-8.
std::string escape_xstring(std::string_view text);
std::string unescape_xstring(std::string_view text);

}  // namespace cellfill
