#include "text/similarity.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/numeric.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct SuggestionParameters {
  std::size_t max_compared_length = 200;  // Bounds the quadratic cost of the edit distance.
  std::size_t max_typo_distance = 2;      // Always accepted; a longer name allows half its length.
  std::size_t max_listed_count = 20;      // Keeps the message short for a wide table.
};
constexpr SuggestionParameters kSuggestion;

}  // namespace

std::size_t compute_edit_distance(std::u32string_view a, std::u32string_view b) {
  std::vector<std::size_t> costs = make_index_range(b.size() + 1);
  for (const char32_t c : a) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t substitution_cost = diagonal + (c == b[j] ? 0 : 1);
      diagonal = std::exchange(costs[j + 1],
                               std::min({substitution_cost, costs[j] + 1, costs[j + 1] + 1}));
    }
  }
  return costs.back();
}

std::string suggest_name(std::string_view name, std::span<const std::string> choices) {
  const std::u32string query =
      decode_utf8(normalize_text(truncate_for_display(name, kSuggestion.max_compared_length)));
  const std::string* nearest = nullptr;
  std::size_t min_distance = std::max(kSuggestion.max_typo_distance + 1, (query.size() / 2) + 1);
  for (const std::string& choice : choices) {
    const std::u32string candidate =
        decode_utf8(normalize_text(truncate_for_display(choice, kSuggestion.max_compared_length)));
    std::size_t distance = compute_edit_distance(query, candidate);
    if (query.size() > 2 && candidate.find(query) != std::u32string::npos) {
      distance = std::min(distance, kSuggestion.max_typo_distance);
    }
    if (distance < std::min(min_distance, candidate.size())) {
      min_distance = distance;
      nearest = &choice;
    }
  }
  if (nearest != nullptr)
    return fmt::format("Did you mean \"{}\"?", truncate_for_display(*nearest));

  std::string choice_list;
  for (const std::string& choice :
       choices.first(std::min(choices.size(), kSuggestion.max_listed_count))) {
    choice_list += (choice_list.empty() ? "" : ", ") + truncate_for_display(choice);
  }
  return fmt::format("Choose from: {}{}", choice_list,
                     choices.size() > kSuggestion.max_listed_count ? ", …" : ".");
}

}  // namespace cellfill
