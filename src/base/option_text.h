#pragma once

#include <string>
#include <string_view>

namespace cellfill {

// It is not valid UTF-8, so no cell or column name contains it.
inline constexpr char kOptionDelimiter = '\xfe';

// Marks `flag`, such as "--missing", in an error message or a note. The public API removes the
// marks and exposes each as an OptionReference, so that a front end can substitute its own option
// name.
inline std::string cite_option(std::string_view flag) {
  return kOptionDelimiter + std::string(flag) + kOptionDelimiter;
}

}  // namespace cellfill
