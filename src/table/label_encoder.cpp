#include "table/label_encoder.h"

#include <algorithm>
#include <utility>

#include "text/unicode.h"

namespace cellfill {

LabelEncoder::LabelEncoder(const Column& column, std::span<const RowIndex> rows)
    : total_count_(rows.size()) {
  std::vector<std::uint32_t> text_counts(column.get_id_count());
  for (const RowIndex row : rows) ++text_counts[column.get_id(row)];
  // An entry's text is its most frequent spelling, and an alias only if it has no other.
  const Field& field = column.get_field();
  std::vector<std::uint8_t> is_ranked(field.aliases.empty() ? 0 : text_counts.size());
  for (const RowIndex row : rows) {
    if (is_ranked.empty() || std::exchange(is_ranked[column.get_id(row)], 1) != 0) continue;
    if (!field.aliases.contains(hash_normalized_text(column.get_text(row)) | (ValueHash{1} << 63)))
      text_counts[column.get_id(row)] += rows.size();
  }
  std::vector<std::uint32_t> max_text_counts;  // By entry.
  for (const RowIndex row : rows) {
    const auto [position, is_new] =
        labels_by_key_.try_emplace(column.get_key(row), entries_.size());
    if (is_new) {
      entries_.push_back({column.get_key(row), {}, column.get_number(row), 0});
      max_text_counts.push_back(0);
    }
    Entry& entry = entries_[position->second];
    ++entry.count;
    if (text_counts[column.get_id(row)] > max_text_counts[position->second]) {
      max_text_counts[position->second] = text_counts[column.get_id(row)];
      entry.text = column.get_text(row);
    }
  }
  std::ranges::stable_sort(entries_, std::greater(), &Entry::count);
  if (field.kind == LogicalType::code && !entries_.empty()) {
    // Among tied modes the middle one comes first, which errs least if the codes have an order.
    const auto modes =
        std::ranges::equal_range(entries_, entries_[0].count, std::greater(), &Entry::count);
    const auto middle = modes.begin() + ((std::ssize(modes) - 1) / 2);
    std::ranges::sort(modes, {}, [](const Entry& entry) {
      return std::pair<std::size_t, std::string_view>(entry.text.size(), entry.text);
    });
    std::rotate(modes.begin(), middle, middle + 1);
  }
  for (std::size_t i = 0; i < entries_.size(); ++i)
    labels_by_key_[entries_[i].key] = static_cast<LabelId>(i);
}

double LabelEncoder::compute_entropy() const {
  double entropy = 0;
  for (const Entry& entry : entries_)
    entropy -= divide_or_zero(entry.count, total_count_) *
               std::log(divide_or_zero(entry.count, total_count_));
  return entropy;
}

void LabelEncoder::validate() const {
  check_model(labels_by_key_.size() == entries_.size());
  std::size_t row_count = 0;
  for (std::size_t label = 0; label < entries_.size(); ++label) {
    check_model(entries_[label].count > 0 && std::cmp_equal(find(entries_[label].key), label));
    row_count += entries_[label].count;
  }
  check_model(row_count == total_count_);
}

LabelId LabelEncoder::find(ValueHash key) const {
  const auto position = labels_by_key_.find(key);
  return position == labels_by_key_.end() ? kNoLabel : position->second;
}

}  // namespace cellfill
