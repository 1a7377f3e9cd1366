#include "report/grid.h"

#include <algorithm>

#include "text/unicode.h"

namespace cellfill {

std::string format_grid(const std::vector<std::vector<std::string>>& rows,
                        std::string_view alignment) {
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < alignment.size(); ++column) {
    if (std::all_of(rows.begin() + 1, rows.end(),
                    [&](const auto& row) { return row[column].empty(); }))
      continue;
    std::size_t width = 0;
    for (const auto& row : rows) width = std::max(width, compute_display_width(row[column]));
    for (std::size_t row_index = 0; row_index < rows.size(); ++row_index) {
      const std::string padding(width - compute_display_width(rows[row_index][column]), ' ');
      lines[row_index] += "  " + (alignment[column] == 'r' ? padding + rows[row_index][column]
                                                           : rows[row_index][column] + padding);
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

}  // namespace cellfill
