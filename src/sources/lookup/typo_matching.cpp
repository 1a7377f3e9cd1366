#include "sources/lookup/typo_matching.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <unordered_set>

#include "base/hash.h"
#include "base/numeric.h"
#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct TypoParameters {
  std::size_t min_length = 5;  // Shorter names are often one letter apart, as are Iran and Iraq.
  std::size_t max_length = 60;
  // If the query also has a name's exact spelling, a short near miss is probably another entity.
  std::size_t min_length_beside_exact_match = 8;
  double max_neighbor_fraction = 0.02;  // Of the lake's names with at least a given length.
  std::size_t density_sample_count = 2000;
};
constexpr TypoParameters kTypos;

std::u32string normalize_name(std::string_view name) {
  return decode_utf8(tokenize_plain_words(name) | std::views::join |
                     std::ranges::to<std::string>());
}

bool is_one_typo_apart(std::u32string_view a, std::u32string_view b) {
  for (; !a.empty() && !b.empty() && a.front() == b.front(); b.remove_prefix(1)) a.remove_prefix(1);
  for (; !a.empty() && !b.empty() && a.back() == b.back(); b.remove_suffix(1)) a.remove_suffix(1);
  const auto has_digit = [](std::u32string_view text) {
    return std::ranges::any_of(text, [](char32_t c) { return c >= U'0' && c <= U'9'; });
  };
  if (has_digit(a) || has_digit(b) || (a.empty() && b.empty())) return false;
  return std::max(a.size(), b.size()) == 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

// Finds names by their variants without one character, which two names one typo apart share.
class DeletionIndex {
 public:
  explicit DeletionIndex(std::span<const std::u32string> names) : names_(names) {
    std::unordered_set<std::u32string_view> seen;
    for (std::uint32_t i = 0; i < names.size(); ++i) {
      if (seen.insert(names[i]).second)
        for_each_variant(names[i], [&](std::uint64_t hash) { entries_.emplace_back(hash, i); });
    }
    std::ranges::sort(entries_);
  }

  struct Neighbors {
    std::optional<std::size_t> exact;
    std::optional<std::size_t> near;
    bool is_ambiguous = false;
  };

  [[nodiscard]] Neighbors find_neighbors(const std::u32string& name) const {
    Neighbors result;
    for_each_variant(name, [&](std::uint64_t hash) {
      for (auto entry = std::ranges::lower_bound(entries_, std::pair(hash, 0U));
           entry != entries_.end() && entry->first == hash && !result.is_ambiguous; ++entry) {
        const std::u32string& other = names_[entry->second];
        if (other == name) result.exact = entry->second;
        if (!is_one_typo_apart(name, other)) continue;
        result.is_ambiguous = result.near && names_[*result.near] != other;
        result.near = entry->second;
      }
    });
    return result;
  }

 private:
  template <typename Visit>
  static void for_each_variant(const std::u32string& name, Visit visit) {
    if (name.size() + 1 < kTypos.min_length || name.size() > kTypos.max_length) return;
    for (std::size_t deleted = 0; deleted <= name.size(); ++deleted) {
      std::uint64_t hash = 0;
      for (std::size_t i = 0; i < name.size(); ++i)
        hash = i == deleted ? hash : (hash * 0x9e3779b97f4a7c15) + name[i];
      visit(hash);
    }
  }

  std::span<const std::u32string> names_;
  std::vector<std::pair<std::uint64_t, std::uint32_t>> entries_;  // Ascending.
};

// The least length from which the names are almost never one typo apart.
std::size_t find_min_safe_length(std::span<const std::u32string> names,
                                 const DeletionIndex& index) {
  std::vector<std::pair<std::size_t, bool>> samples;  // A length, and whether it has a neighbor.
  for (const std::u32string& name :
       names | std::views::stride((names.size() / kTypos.density_sample_count) + 1))
    samples.emplace_back(name.size(), index.find_neighbors(name).near.has_value());
  std::size_t length = kTypos.min_length;
  for (; length <= kTypos.max_length; ++length) {
    std::erase_if(samples, [&](const auto& sample) { return sample.first < length; });
    const auto count = std::ranges::count(samples | std::views::values, true);
    if (divide_or_zero(count, samples.size()) <= kTypos.max_neighbor_fraction) break;
  }
  return length;
}

}  // namespace

std::vector<std::pair<std::size_t, std::size_t>> match_typos(
    std::span<const std::string_view> query_names, std::span<const std::string_view> lake_names) {
  const std::vector<std::u32string> names(std::from_range,
                                          lake_names | std::views::transform(normalize_name));
  const DeletionIndex index(names);
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  std::vector<bool> has_exact_match(names.size());
  for (std::size_t i = 0; i < query_names.size(); ++i) {
    const auto [exact, near, is_ambiguous] = index.find_neighbors(normalize_name(query_names[i]));
    if (exact) has_exact_match[*exact] = true;
    if (near && !exact && !is_ambiguous) pairs.emplace_back(i, *near);
  }
  const std::size_t min_length = pairs.empty() ? 0 : find_min_safe_length(names, index);
  std::erase_if(pairs, [&](const auto& pair) {
    const std::size_t length = names[pair.second].size();
    return length < min_length ||
           (has_exact_match[pair.second] && length < kTypos.min_length_beside_exact_match);
  });
  return pairs;
}

}  // namespace cellfill
