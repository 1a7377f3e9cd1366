#pragma once

#include <string_view>

#include "lake/html_grid.h"

namespace cellfill {

struct HtmlPage {
  std::string title;
  std::vector<HtmlGrid> tables;  // In start tag order, including nested tables.
};

// The encoding is the first of: a byte order mark, the HTTP `charset` label, a declaration in the
// page, and `fallback_encoding` if the page is not UTF-8. Throws Error if a limit is exceeded.
HtmlPage parse_html(std::string_view bytes, const std::string& charset = "",
                    const std::string& fallback_encoding = "");

}  // namespace cellfill
