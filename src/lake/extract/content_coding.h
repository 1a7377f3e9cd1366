#pragma once

#include <string>
#include <string_view>

namespace cellfill {

// Decodes an HTTP body. `codings` is the comma-separated list of its content codings and then its
// transfer codings, in the order in which they were applied. Throws Error for an unsupported
// coding, corrupt data, or output that exceeds the size limit.
std::string decode_http_body(std::string body, std::string_view codings);

}  // namespace cellfill
