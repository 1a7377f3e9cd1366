#pragma once

#include <cstdint>

#include "serialization/stored.h"
#include "table/label_encoder.h"

namespace cellfill {

// The two most frequent target labels among the rows that share a feature, such as an n-gram or a
// key.
struct LabelCounts {
  std::uint32_t row_count = 0;
  LabelId top_label = kNoLabel;
  std::uint32_t top_count = 0;
  LabelId second_label = kNoLabel;
  std::uint32_t second_count = 0;
  std::uint32_t label_count = 0;  // The number of distinct labels.
  LabelId current_label = kNoLabel;
  std::uint32_t current_count = 0;

  // Rows must be added grouped by label.
  void add_row(LabelId label) {
    if (current_label != label) {
      current_label = label;
      current_count = 0;
      ++label_count;
    }
    ++row_count;
    if (++current_count > top_count) {
      if (top_label != label) {
        second_label = top_label;
        second_count = top_count;
      }
      top_label = label;
      top_count = current_count;
    } else if (current_count > second_count) {
      second_label = label;
      second_count = current_count;
    }
  }

  // The leave-one-out counts for one of its rows, which has this label.
  [[nodiscard]] LabelCounts without_row(LabelId label) const {
    LabelCounts counts = *this;
    --counts.row_count;
    if (top_label == label && --counts.top_count < second_count) {
      counts.top_label = second_label;
      counts.top_count = second_count;
    }
    return counts;
  }

  // A conservative probability that another row with the feature has the top label. The smoothing
  // is part of the stored feature definition.
  [[nodiscard]] float compute_precision() const {
    return static_cast<float>(top_count) / (static_cast<float>(row_count) + 1.5F);
  }

  CELLFILL_STORED(row_count, top_label, top_count)
};

}  // namespace cellfill
