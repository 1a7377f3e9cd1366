#pragma once

#include <string>
#include <string_view>

namespace cellfill {

// Converts between two encodings that ICU knows by name. Throws Error for an unknown name, or,
// unless `is_lenient`, for a character that does not convert.
std::string convert_encoding(std::string_view bytes, const std::string& source_encoding,
                             const std::string& target_encoding, bool is_lenient = false);

// The encoding that a byte order mark names, or an empty string.
std::string detect_bom_encoding(std::string_view bytes);

}  // namespace cellfill
