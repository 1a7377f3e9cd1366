#include "text/group_patterns.h"

#include <algorithm>
#include <cmath>

#include "text/suffix_array.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

using Texts = std::vector<std::u32string>;

// Returns the maximal substrings that occur in at least `min_text_count` cells. Each frequent
// substring is a common prefix of a window of sorted suffixes from that many cells, so the minimal
// windows yield all of them.
Texts find_maximal_frequent_substrings(std::span<const std::string_view> cells,
                                       std::size_t min_text_count) {
  Texts texts;
  for (const std::string_view cell : cells) escape_nul(texts.emplace_back(decode_utf8(cell)));
  const SuffixArray suffixes(std::vector<std::u32string_view>(texts.begin(), texts.end()));

  std::vector<std::u32string_view> common_prefixes;
  std::vector<std::size_t> suffix_counts(texts.size());
  std::size_t text_count = 0;
  for (std::size_t first = 0, last = 0; last < suffixes.size(); ++last) {
    if (suffix_counts[suffixes[last].text_index]++ == 0) ++text_count;
    while (text_count > min_text_count || suffix_counts[suffixes[first].text_index] > 1) {
      if (--suffix_counts[suffixes[first++].text_index] == 0) --text_count;
    }
    if (text_count < min_text_count) continue;
    const std::u32string_view a = suffixes.get_suffix(first);
    const auto lcp_length = std::ranges::mismatch(a, suffixes.get_suffix(last)).in1 - a.begin();
    if (lcp_length > 0) common_prefixes.push_back(a.substr(0, lcp_length));
  }
  std::ranges::sort(common_prefixes, [](auto a, auto b) {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  });
  common_prefixes.erase(std::ranges::unique(common_prefixes).begin(), common_prefixes.end());

  Texts maximal_patterns;
  for (const std::u32string_view pattern : common_prefixes) {
    const auto contains_pattern = [&](const auto& longer) {
      return longer.find(pattern) != longer.npos;
    };
    if (std::ranges::none_of(maximal_patterns, contains_pattern))
      maximal_patterns.emplace_back(pattern);
  }
  return maximal_patterns;
}

}  // namespace

// If a substring is frequent in another group, so are its parts. A pattern that survives both
// prunings is therefore a longest frequent substring that lies in none of another group's.
std::vector<std::vector<std::string>> find_group_patterns(
    std::span<const std::vector<std::string_view>> groups, double min_frequency) {
  std::vector<Texts> frequent_patterns;
  for (const auto& group : groups) {
    const double min_text_count =
        std::ceil((min_frequency * static_cast<double>(group.size())) - 1e-9);
    frequent_patterns.push_back(find_maximal_frequent_substrings(
        group, static_cast<std::size_t>(std::max(1.0, min_text_count))));
  }
  std::vector<std::vector<std::string>> patterns(groups.size());
  for (std::size_t g = 0; g < groups.size(); ++g) {
    for (std::u32string pattern : frequent_patterns[g]) {
      const auto contains_pattern = [&](const auto& other) {
        return other.find(pattern) != other.npos;
      };
      const auto group_count = std::ranges::count_if(frequent_patterns, [&](const Texts& others) {
        return std::ranges::any_of(others, contains_pattern);
      });
      if (group_count > 1) continue;
      std::ranges::replace_if(pattern, [](char32_t c) { return c > 0x10FFFF; }, U'\0');
      patterns[g].push_back(encode_utf8(pattern));
    }
  }
  return patterns;
}

}  // namespace cellfill
