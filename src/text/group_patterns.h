#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cellfill {

// LDI's pattern detection (section IV-A2). For each group, returns the maximal substrings that
// occur in at least the fraction `min_frequency` (the paper's q) of its texts, and of no other
// group's. They are sorted by descending length, then lexicographically.
std::vector<std::vector<std::string>> find_group_patterns(
    std::span<const std::vector<std::string_view>> groups, double min_frequency);

}  // namespace cellfill
