#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/physical_type.h"

namespace cellfill {

struct JsonMember {
  std::string key;
  std::string_view value;  // Its bytes in the line.

  // NaN and Infinity, which Python writes, count as numbers. Unknown for null.
  [[nodiscard]] PhysicalType get_physical_type() const;
};

// The members of a line that contains one object. Throws Error.
std::vector<JsonMember> parse_json_members(std::string_view line);

std::string parse_json_string(std::string_view literal);
std::string format_json_string(std::string_view text);
// Formats plain `text` as a JSON string, unless it is a valid value of a type that JSON has.
std::string format_json_value(PhysicalType storage, std::string_view text);

}  // namespace cellfill
