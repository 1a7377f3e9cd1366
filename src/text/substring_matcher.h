#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cellfill {

// Finds the longest common substring of one text with many others, each in linear time.
// It is the text's suffix automaton.
class SubstringMatcher {
 public:
  explicit SubstringMatcher(std::u32string_view text);

  // The length of the longest common substring, in characters.
  [[nodiscard]] std::uint32_t compute_match_length(std::u32string_view other) const;

 private:
  struct State {
    std::uint32_t length;
    std::int32_t link;
  };

  // The column of `c` in transitions_, or 0 if the text does not contain it.
  [[nodiscard]] std::uint32_t get_symbol(char32_t c) const;
  std::int32_t add_state(State state);

  std::vector<char32_t> alphabet_;  // Sorted.
  std::vector<std::uint32_t> ascii_symbols_;
  std::size_t symbol_count_ = 0;
  std::vector<State> states_;
  std::vector<std::int32_t>
      transitions_;  // symbol_count_ entries per state; 0 means no transition.
};

}  // namespace cellfill
