#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cellfill {

// The ranges of a page that need a full parse. Tables are a small fraction of most pages.
struct PageOutline {
  struct Table {
    std::string_view html;            // Includes nested tables.
    std::string_view heading;         // The last heading before the table.
    std::string_view preceding_text;  // The last paragraph since that heading.
  };
  std::string_view title;
  std::vector<Table> tables;
};

// Throws Error if the table depth or the element depth exceeds its limit.
PageOutline scan_page_outline(std::string_view html);

// Returns the <meta> tags before the first table that contain the word "charset".
std::vector<std::string_view> find_charset_meta_tags(std::string_view html);

}  // namespace cellfill
