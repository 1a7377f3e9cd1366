#include "text/suffix_array.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace cellfill {
namespace {

using Symbols = std::vector<std::uint32_t>;
constexpr std::uint32_t kUnset = UINT32_MAX;

// SA-IS suffix sorting (Nong, Zhang and Chan, 2009). A suffix is S-type if it is less than the next
// one, and LMS (leftmost S) if it is S-type and the preceding one is not.
class InducedSorter {
 public:
  // The text's last symbol is 0, and no other is.
  explicit InducedSorter(const Symbols& text)
      : text_(text), is_s_type_(text.size(), 1), bucket_offsets_(std::ranges::max(text) + 2) {
    for (std::size_t i = text.size() - 1; i-- > 0;) {
      const bool is_s_type =
          text[i] < text[i + 1] || (text[i] == text[i + 1] && is_s_type_[i + 1] != 0);
      is_s_type_[i] = is_s_type ? 1 : 0;
    }
    for (const std::uint32_t symbol : text) ++bucket_offsets_[symbol + 1];
    std::partial_sum(bucket_offsets_.begin(), bucket_offsets_.end(), bucket_offsets_.begin());
  }

  [[nodiscard]] Symbols sort() const {
    if (text_.size() == 1) return {0};
    Symbols lms_positions;
    for (std::uint32_t i = 1; i < text_.size(); ++i) {
      if (is_lms(i)) lms_positions.push_back(i);
    }
    Symbols sorted = induce_order(lms_positions);
    std::erase_if(sorted, [&](std::uint32_t i) { return !is_lms(i); });

    Symbols names(text_.size() / 2 + 1);  // LMS positions are at least two apart.
    std::uint32_t name = 0;
    for (std::size_t i = 1; i < sorted.size(); ++i) {
      if (!are_lms_substrings_equal(sorted[i - 1], sorted[i])) ++name;
      names[sorted[i] / 2] = name;
    }
    if (name + 1 < lms_positions.size()) {
      Symbols reduced;
      for (const std::uint32_t position : lms_positions) reduced.push_back(names[position / 2]);
      sorted = InducedSorter(reduced).sort();
      for (std::uint32_t& index : sorted) index = lms_positions[index];
    }
    return induce_order(sorted);
  }

 private:
  [[nodiscard]] bool is_lms(std::size_t i) const {
    return i > 0 && is_s_type_[i] != 0 && is_s_type_[i - 1] == 0;
  }

  // Compares the substrings from the LMS positions `a` and `b` to the next LMS position.
  [[nodiscard]] bool are_lms_substrings_equal(std::size_t a, std::size_t b) const {
    for (; text_[a] == text_[b]; ++a, ++b) {
      if (is_lms(a + 1) || is_lms(b + 1)) {
        return is_lms(a + 1) && is_lms(b + 1) && text_[a + 1] == text_[b + 1];
      }
    }
    return false;
  }

  [[nodiscard]] Symbols induce_order(const Symbols& lms_positions) const {
    Symbols order(text_.size(), kUnset);
    Symbols next = bucket_offsets_;
    for (std::size_t i = lms_positions.size(); i-- > 0;)
      order[--next[text_[lms_positions[i]] + 1]] = lms_positions[i];
    next = bucket_offsets_;
    for (std::size_t i = 0; i < order.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
      const std::uint32_t position = order[i];
      if (position != kUnset && position > 0 && is_s_type_[position - 1] == 0)
        order[next[text_[position - 1]]++] = position - 1;
    }
    next = bucket_offsets_;
    for (std::size_t i = order.size(); i-- > 0;) {
      const std::uint32_t position = order[i];
      if (position != kUnset && position > 0 && is_s_type_[position - 1] != 0)
        order[--next[text_[position - 1] + 1]] = position - 1;
    }
    return order;
  }

  const Symbols& text_;
  std::vector<std::uint8_t> is_s_type_;
  Symbols bucket_offsets_;  // Symbol s has the ranks from bounds_[s] up to bounds_[s + 1].
};

}  // namespace

void escape_nul(std::u32string& text) {
  constexpr char32_t first_invalid_code_point = 0x110000;
  std::ranges::replace(text, U'\0', first_invalid_code_point);
}

SuffixArray::SuffixArray(std::span<const std::u32string_view> texts) {
  Symbols text_indices;
  text_offsets_.push_back(0);
  for (std::uint32_t text_index = 0; text_index < texts.size(); ++text_index) {
    characters_.append_range(texts[text_index]);
    characters_.push_back(0);
    text_indices.resize(characters_.size(), text_index);
    text_offsets_.push_back(static_cast<std::uint32_t>(characters_.size()));
  }
  Symbols symbols;
  symbols.reserve(characters_.size() + 1);
  for (const char32_t c : characters_) symbols.push_back(c + 1);
  symbols.push_back(0);
  positions_ = InducedSorter(symbols).sort();
  // The empty suffixes come first, and match nothing.
  positions_.erase(positions_.begin(), positions_.begin() + std::ssize(texts) + 1);

  Symbols& ranks = symbols;
  for (std::uint32_t rank = 0; rank < positions_.size(); ++rank) ranks[positions_[rank]] = rank;
  entries_.resize(positions_.size());
  std::uint32_t lcp_length = 0;  // Kasai's bound: the LCP decreases by at most 1 per position.
  for (std::size_t position = 0; position < characters_.size(); ++position) {
    if (characters_[position] == 0) continue;
    const std::uint32_t rank = ranks[position];
    if (rank == 0) lcp_length = 0;
    while (rank > 0 && characters_[position + lcp_length] != 0 &&
           characters_[position + lcp_length] == characters_[positions_[rank - 1] + lcp_length]) {
      ++lcp_length;
    }
    entries_[rank] = {.text_index = text_indices[position], .lcp_length = lcp_length};
    if (lcp_length > 0) --lcp_length;
  }
}

void SuffixArray::validate() const {
  check_model(!text_offsets_.empty() && text_offsets_.front() == 0 &&
              text_offsets_.back() == characters_.size() &&
              std::ranges::adjacent_find(text_offsets_, std::greater_equal()) ==
                  text_offsets_.end());
  for (const std::uint32_t end : std::span(text_offsets_).subspan(1))
    check_model(characters_[end - 1] == 0);
  check_model(entries_.size() == characters_.size() - get_text_count() &&
              positions_.size() == entries_.size());
  // A cursor that moves to lower ranks stops at an LCP of 0.
  check_model(entries_.empty() || entries_.front().lcp_length == 0);
  for (std::size_t rank = 0; rank < size(); ++rank) {
    const std::size_t text_index = entries_[rank].text_index;
    check_model(text_index < get_text_count() && positions_[rank] >= text_offsets_[text_index] &&
                positions_[rank] < text_offsets_[text_index + 1]);
  }
}

std::u32string_view SuffixArray::get_text(std::uint32_t text_index) const {
  return {&characters_[text_offsets_[text_index]],
          text_offsets_[text_index + 1] - text_offsets_[text_index] - 1};
}

std::u32string_view SuffixArray::get_suffix(std::size_t rank) const {
  return get_text(entries_[rank].text_index)
      .substr(positions_[rank] - text_offsets_[entries_[rank].text_index]);
}

SuffixArray::InsertionPoint SuffixArray::find_insertion_point(std::u32string_view query) const {
  InsertionPoint point{.rank = 0, .left_lcp_length = 0, .right_lcp_length = 0};
  auto end = static_cast<std::uint32_t>(size());
  while (point.rank < end) {
    const std::uint32_t middle = point.rank + ((end - point.rank) / 2);
    const char32_t* suffix = &characters_[positions_[middle]];
    // The third bound only applies to a corrupt model, whose suffixes may be unsorted.
    const auto max_offset = static_cast<std::uint32_t>(characters_.size() - 1 - positions_[middle]);
    std::uint32_t lcp_length =
        std::min({point.left_lcp_length, point.right_lcp_length, max_offset});
    while (lcp_length < query.size() && suffix[lcp_length] == query[lcp_length]) ++lcp_length;
    if (lcp_length < query.size() && suffix[lcp_length] < query[lcp_length]) {
      point.rank = middle + 1;
      point.left_lcp_length = lcp_length;
    } else {
      end = middle;
      point.right_lcp_length = lcp_length;
    }
  }
  return point;
}

}  // namespace cellfill
