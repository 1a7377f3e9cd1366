#pragma once

#include <memory>
#include <vector>

#include "predictor/training_data.h"
#include "serialization/stored.h"
#include "sources/patterns/spans.h"

namespace cellfill {

// The spans to consider, and the spelling of an extracted value.
struct SpanSearch {
  std::vector<std::size_t> columns;
  std::size_t max_word_count = 1;
  std::size_t spans_per_row = 0;
  std::shared_ptr<const WordCounts> counts;
  enum class Case : std::uint8_t { mixed, upper, lower } letter_case = Case::mixed;
  bool removes_accents = false;    // The target spells most accented words without their accents.
  bool uses_all_features = false;  // Otherwise the basic ones of a Span, with unpooled words.

  [[nodiscard]] SpanOptions get_span_options() const {
    return {max_word_count, removes_accents, uses_all_features};
  }
  [[nodiscard]] std::uint64_t hash_content(std::string_view text) const {
    return hash_span_content(text, removes_accents);
  }
  // Returns the text of a span as the target column spells its values.
  [[nodiscard]] std::string format_value(std::string_view text) const;

  CELLFILL_STORED(columns, max_word_count, counts, letter_case, kEndOfFormat1, removes_accents,
                  uses_all_features)
};

// Selects the columns that contain a row's own value more often than another row's.
SpanSearch plan_span_search(const TrainingData& data);

}  // namespace cellfill
