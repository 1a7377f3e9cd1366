#include "text/substring_matcher.h"

#include <algorithm>

namespace cellfill {

SubstringMatcher::SubstringMatcher(std::u32string_view text)
    : alphabet_(text.begin(), text.end()), ascii_symbols_(0x80) {
  std::ranges::sort(alphabet_);
  alphabet_.erase(std::ranges::unique(alphabet_).begin(), alphabet_.end());
  for (std::uint32_t i = 0; i < alphabet_.size() && alphabet_[i] < 0x80; ++i) {
    ascii_symbols_[alphabet_[i]] = i + 1;
  }
  symbol_count_ = alphabet_.size() + 1;

  std::int32_t last = add_state({.length = 0, .link = -1});
  for (const char32_t c : text) {
    const std::uint32_t column = get_symbol(c);
    const auto get_transition = [&](std::int32_t state) -> auto& {
      return transitions_[(state * symbol_count_) + column];
    };
    std::int32_t state = last;
    last = add_state({.length = states_[last].length + 1, .link = 0});
    for (; state >= 0 && get_transition(state) == 0; state = states_[state].link)
      get_transition(state) = last;
    if (state < 0) continue;
    const std::int32_t successor = get_transition(state);
    if (states_[successor].length == states_[state].length + 1) {
      states_[last].link = successor;
      continue;
    }
    const std::int32_t clone =
        add_state({.length = states_[state].length + 1, .link = states_[successor].link});
    std::copy_n(&transitions_[successor * symbol_count_], symbol_count_,
                &transitions_[clone * symbol_count_]);
    for (; state >= 0 && get_transition(state) == successor; state = states_[state].link)
      get_transition(state) = clone;
    states_[successor].link = states_[last].link = clone;
  }
}

std::int32_t SubstringMatcher::add_state(State state) {
  states_.push_back(state);
  transitions_.resize(states_.size() * symbol_count_);
  return static_cast<std::int32_t>(states_.size() - 1);
}

std::uint32_t SubstringMatcher::get_symbol(char32_t c) const {
  if (c < 0x80) return ascii_symbols_[c];
  const auto position = std::ranges::lower_bound(alphabet_, c);
  if (position == alphabet_.end() || *position != c) return 0;
  return static_cast<std::uint32_t>(position - alphabet_.begin()) + 1;
}

std::uint32_t SubstringMatcher::compute_match_length(std::u32string_view other) const {
  std::uint32_t max_length = 0;
  std::uint32_t length = 0;
  std::int32_t state = 0;
  for (const char32_t c : other) {
    const std::uint32_t column = get_symbol(c);
    if (column == 0) state = 0;
    while (state != 0 && transitions_[(state * symbol_count_) + column] == 0) {
      state = states_[state].link;
      length = states_[state].length;
    }
    state = transitions_[(state * symbol_count_) + column];
    length = state == 0 ? 0 : length + 1;
    max_length = std::max(max_length, length);
  }
  return max_length;
}

}  // namespace cellfill
