#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "serialization/stored.h"
#include "table/table.h"

namespace cellfill {

using LabelId = std::int32_t;
inline constexpr LabelId kNoLabel = -1;

// Numbers the distinct values of a column by descending count. Ties go to the earlier value.
class LabelEncoder {
 public:
  struct Entry {
    ValueHash key;
    std::string text;  // The value's most frequent text.
    double number;
    std::uint32_t count;
    CELLFILL_STORED(key, text, number, count)
  };

  LabelEncoder() = default;
  LabelEncoder(const Column& column, std::span<const RowIndex> rows);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t get_total_count() const { return total_count_; }  // The number of rows.
  const Entry& operator[](LabelId label) const { return entries_[label]; }
  [[nodiscard]] LabelId find(ValueHash key) const;  // kNoLabel if absent.
  // In nats. No prediction of a cell can gain more log-likelihood than this on average.
  [[nodiscard]] double compute_entropy() const;

  void validate() const;
  CELLFILL_STORED(entries_, labels_by_key_, total_count_)

 private:
  std::vector<Entry> entries_;
  HashMap<LabelId> labels_by_key_;
  std::size_t total_count_ = 0;
};

}  // namespace cellfill
