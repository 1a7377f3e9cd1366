#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace cellfill {

// The Levenshtein distance between `a` and `b`.
std::size_t compute_edit_distance(std::u32string_view a, std::u32string_view b);

// The remedy for a misspelled `name`: 'Did you mean "city"?' or, if no choice is similar, a list of
// `choices`.
std::string suggest_name(std::string_view name, std::span<const std::string> choices);

}  // namespace cellfill
