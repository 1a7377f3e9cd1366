#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace cellfill {

// Returns pairs of a query index and a lake index whose names differ by one typo: an inserted,
// deleted or replaced letter, or two swapped ones. Case, accents, spaces and punctuation are
// ignored, and digits must be equal.
//
// A query name is paired only with its single nearest name, and only if the lake's names of that
// length are almost never one typo apart from each other.
std::vector<std::pair<std::size_t, std::size_t>> match_typos(
    std::span<const std::string_view> query_names, std::span<const std::string_view> lake_names);

}  // namespace cellfill
