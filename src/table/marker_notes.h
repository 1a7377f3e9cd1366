#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cellfill {

// The reason why a column's texts are not ordinary values.
enum class MarkerKind : std::uint8_t { isolated, zero_coordinate, label, punctuation, censored };

struct MarkerFinding {
  MarkerKind kind;
  std::string column_name;
  std::vector<std::string> texts;  // As in the input. Not empty.
};

// Returns one note for all findings with the same kind and texts. It names the overriding options.
std::vector<std::string> format_marker_notes(const std::vector<MarkerFinding>& findings);

}  // namespace cellfill
