#pragma once

#include <string>
#include <string_view>

namespace cellfill {

// Returns the ICU converter for a charset `label`, as the WHATWG Encoding Standard defines it:
// "gb2312" selects GB18030, for example. Returns an empty string for an unknown label.
std::string resolve_charset_label(std::string_view label);

// Returns the value of the parameter `name`, which is in lower case, in a Content-Type value or an
// XML declaration. Returns an empty string if it is absent.
std::string parse_parameter(std::string_view text, std::string_view name);

// Returns the encoding of a lake file that declares none. A lake mixes files of many origins, so
// `fallback_encoding` (--encoding) applies only if `bytes` is not UTF-8 text. Empty means UTF-8.
std::string select_encoding(std::string_view bytes, const std::string& fallback_encoding);

}  // namespace cellfill
