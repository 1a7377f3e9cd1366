#pragma once

#include <algorithm>
#include <string>

#include <fmt/format.h>

#include "cellfill/results.h"

namespace cellfill {

inline std::string format_count(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

// Never "100%": no prediction is certain.
inline std::string format_percent(double probability) {
  return fmt::format("{:.0f}%", std::min(99.0, 100 * probability));
}

// One sentence for each column that has a lookup, with its table, its key and its row counts.
std::vector<std::string> describe_lookups(const Summary& summary);

// "±2.5", or for a date "±3 days". `explanation` has a tolerance.
std::string format_tolerance(const Explanation& explanation);

}  // namespace cellfill
