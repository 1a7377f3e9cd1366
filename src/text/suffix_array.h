#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "serialization/stored.h"

namespace cellfill {

// The sorted suffixes of several texts, each suffix ending where its text ends.
class SuffixArray {
 public:
  SuffixArray() = default;
  // Takes linear time and 16 bytes per character. The total length must be below 2^31.
  explicit SuffixArray(std::span<const std::u32string_view> texts);

  struct Entry {
    std::uint32_t text_index;  // The text that the suffix belongs to.
    std::uint32_t lcp_length;  // The longest common prefix (LCP) with the preceding suffix.
    CELLFILL_STORED(text_index, lcp_length)
  };

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t get_text_count() const { return text_offsets_.size() - 1; }
  [[nodiscard]] const Entry& operator[](std::size_t rank) const { return entries_[rank]; }
  [[nodiscard]] std::u32string_view get_text(std::uint32_t text_index) const;
  [[nodiscard]] std::u32string_view get_suffix(std::size_t rank) const;

  // The rank of `query` among the suffixes, and its LCP with the suffix on each side.
  struct InsertionPoint {
    std::uint32_t rank;  // The first suffix that is not less than the query.
    std::uint32_t left_lcp_length;
    std::uint32_t right_lcp_length;
  };
  [[nodiscard]] InsertionPoint find_insertion_point(std::u32string_view query) const;

  void validate() const;
  CELLFILL_STORED(characters_, text_offsets_, positions_, entries_)

 private:
  std::vector<char32_t> characters_;         // Each text, then a 0.
  std::vector<std::uint32_t> text_offsets_;  // The offset of each text, then the total size.
  std::vector<std::uint32_t> positions_;     // By rank.
  std::vector<Entry> entries_;               // By rank.
};

// Must be applied to texts and queries, because 0 terminates a text in the array.
void escape_nul(std::u32string& text);

}  // namespace cellfill
