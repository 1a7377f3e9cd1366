#pragma once

#include <string>
#include <string_view>

#include "cellfill/export.h"

namespace cellfill {

// Whether `path` has the form SCHEME://..., which no file's path has in practice.
bool is_url(std::string_view path);

// Whether the user information of `url` has an unescaped "@" or "/". A parser would then take part
// of the password for the host.
bool has_ambiguous_password(std::string_view url);

// Returns `text` without the password of the URL that it is or ends in, also a malformed one. Any
// other text is returned as it is.
CELLFILL_API std::string remove_password(std::string_view text);

}  // namespace cellfill
