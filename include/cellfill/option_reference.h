#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "cellfill/export.h"

namespace cellfill {

// An option that a message mentions. Messages name options by their command-line flags.
struct OptionReference {
  std::string flag;        // For example "--fill-all".
  std::size_t offset = 0;  // The flag's byte offset in the message.
};

// Returns a front end's own name for a flag. An empty function keeps the flag.
using OptionFormatter = std::function<std::string(std::string_view flag)>;

// Returns `message` with each referenced flag replaced. `references` are in ascending order of
// offset; one that does not match the message is ignored.
CELLFILL_API std::string replace_options(std::string_view message,
                                         std::span<const OptionReference> references,
                                         const OptionFormatter& format_option);

}  // namespace cellfill
