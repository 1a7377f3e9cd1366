#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "serialization/stored.h"
#include "text/unicode.h"

namespace cellfill {

// A span that is proposed as a row's value.
struct ProposedSpan {
  std::string_view cell;
  Word byte_range;
  // No observed cell has it as its value, although the text of several observed rows contains it.
  bool is_known_non_value = false;
};

// Rejects a span whose shape or context validation has not covered. Observed rows nearly always
// contain their value, so validation cannot show that the best span of a row without it is wrong.
// The default accepts every span.
class SpanContextFilter {
 public:
  // Each argument has the best span of each of its rows.
  static SpanContextFilter fit(std::span<const ProposedSpan> validation_spans,
                               std::span<const ProposedSpan> missing_spans);

  [[nodiscard]] bool can_reject() const { return !rejected_traits_.empty(); }
  [[nodiscard]] bool is_validated(const ProposedSpan& span) const;

  CELLFILL_STORED(template_words_, repeated_values_, frequent_traits_, rejected_traits_)

 private:
  // Returns a hash for each kind of trait. Part of the stored feature definition.
  [[nodiscard]] std::vector<std::uint64_t> extract_traits(const ProposedSpan& span) const;
  // As extract_traits, but a trait outside `frequent_traits_` is replaced by the index of its kind.
  [[nodiscard]] std::vector<std::uint64_t> extract_pooled_traits(const ProposedSpan& span) const;

  HashSet template_words_;   // The words that are adjacent to many validation spans.
  HashSet repeated_values_;  // The content hashes of the spans that several rows propose.
  HashSet frequent_traits_;  // More than one validation span has each.
  HashSet rejected_traits_;
};

}  // namespace cellfill
