#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cellfill {

// One Zstandard frame, with a checksum.
std::string compress(std::string_view bytes);
// Returns nullopt if the frame is corrupt or truncated.
std::optional<std::string> decompress(std::string_view frame);

}  // namespace cellfill
