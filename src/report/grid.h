#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cellfill {

// Aligns rows of text in columns. `alignment` has an 'l' or an 'r' for each column. A column that
// is empty below its heading is omitted.
std::string format_grid(const std::vector<std::vector<std::string>>& rows,
                        std::string_view alignment);

}  // namespace cellfill
