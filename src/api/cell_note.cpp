#include "api/cell_note.h"

#include <cmath>

#include <fmt/format.h>

#include "text/unicode.h"

namespace cellfill {

std::string format_cell_note(const Explanation& explanation, const Field& field) {
  constexpr std::size_t kMaxReasonLength = 300;
  std::string note = "filled";
  if (explanation.confidence) {
    // Rounds down, so that only certainty is 100%.
    note += fmt::format(" with {}% confidence", std::floor((*explanation.confidence * 100) + 1e-4));
    if (explanation.tolerance.value_or(0) > 0) {
      const double tolerance = explanation.tolerance.value_or(0);
      const int decimal_count =
          std::max(0, 2 - static_cast<int>(std::floor(std::log10(tolerance))));
      note += fmt::format(" that the true value is within {:.{}f}{}", tolerance, decimal_count,
                          field.kind == LogicalType::date ? " days" : "");
    }
  }
  if (!explanation.source.empty())
    note += fmt::format(".\nSource: {}", truncate_for_display(explanation.source));
  for (const Evidence& evidence : explanation.evidence)
    note += fmt::format(".\nReason: {}", truncate_for_display(evidence.text, kMaxReasonLength));
  return note;
}

}  // namespace cellfill
