#include <algorithm>

#include <fmt/format.h>

#include "base/option_marks.h"
#include "cellfill/cellfill.h"
#include "file/files.h"

#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {

Explanation find_explanation(const std::string& evidence_path, std::size_t row,
                             const std::string& column) {
  const std::string file = format_path_for_display(evidence_path);
  const Bytes bytes = load_file(evidence_path);
  std::vector<std::string> columns;
  std::vector<Explanation> row_matches;
  std::size_t line_number = 0;
  for (std::string_view remaining_text = *bytes; !remaining_text.empty();) {
    const std::string_view line = remaining_text.substr(0, remaining_text.find('\n'));
    remaining_text.remove_prefix(std::min(remaining_text.size(), line.size() + 1));
    ++line_number;
    if (trim(line).empty()) continue;
    try {
      Explanation explanation = parse_explanation(line);
      if (explanation.row == row && explanation.column == column) return explanation;
      if (!std::ranges::contains(columns, explanation.column))
        columns.push_back(explanation.column);
      if (explanation.row == row && normalize_text(explanation.column) == normalize_text(column))
        row_matches.push_back(std::move(explanation));
    } catch (const Error& error) {
      throw Error({file, fmt::format("line {}", line_number)}, get_marked_finding(error),
                  get_marked_remedy(error));
    }
  }
  if (row_matches.size() == 1) return row_matches.front();
  if (!columns.empty() && !std::ranges::contains(columns, normalize_text(column), normalize_text)) {
    throw Error({file, ""},
                fmt::format("it has no gap in a column \"{}\".", truncate_for_display(column)),
                suggest_name(column, columns));
  }
  throw Error({file, ""},
              fmt::format("row {} had no gap in \"{}\".", row, truncate_for_display(column)),
              "Rows count from 0, below the header.");
}

}  // namespace cellfill
