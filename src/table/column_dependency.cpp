#include "table/column_dependency.h"

#include <algorithm>

namespace cellfill {
namespace {

struct DependencyParameters {
  double min_purity = 0.9;      // Of a predictive value. It tolerates a few typos.
  std::size_t min_support = 2;  // A unique value trivially predicts its own row.
  double min_coverage = 0.75;   // Some of the rows may have a rare predictive value.
  // These two bound the sample, so that a pair of columns takes constant time.
  std::size_t max_sample_row_count = 2000;
  std::size_t max_group_row_count = 40;
  std::size_t min_chance_error_count = 8;  // Fewer rows can all agree by chance.
  double max_error_ratio = 0.1;            // Relative to predicting the column's mode.
  // With this many groups the least consistent one is ignored: its key may be a placeholder.
  std::size_t min_trimmed_group_count = 8;
};
constexpr DependencyParameters kDependency;

}  // namespace

bool is_predictive_of_rows(const RawColumn& column, const Field& field,
                           std::span<const std::size_t> rows,
                           std::span<const std::size_t> other_rows) {
  std::vector<std::uint32_t> counts(column.texts.size());
  std::vector<std::uint32_t> other_counts(column.texts.size());
  for (const std::size_t row : rows) ++counts[column.ids[row]];
  for (const std::size_t row : other_rows) ++other_counts[column.ids[row]];
  std::size_t covered_row_count = 0;
  for (std::size_t id = 0; id < column.texts.size(); ++id) {
    if (counts[id] >= kDependency.min_support &&
        divide_or_zero(counts[id], counts[id] + other_counts[id]) >= kDependency.min_purity &&
        !field.is_missing(column.texts[id])) {
      covered_row_count += counts[id];
    }
  }
  return divide_or_zero(covered_row_count, rows.size()) >= kDependency.min_coverage;
}

KeyGroups group_rows_by_key(const RawColumn& column, const Field& field) {
  const std::vector<std::size_t> counts = column.count_rows_by_id();
  std::vector<std::uint32_t> group_numbers(counts.size());  // From 1; 0 if not sampled.
  std::uint32_t group_count = 0;
  std::size_t row_count = 0;
  for (std::size_t id = 0; id < counts.size() && row_count < kDependency.max_sample_row_count;
       ++id) {
    if (counts[id] < kDependency.min_support || field.is_missing(column.texts[id])) continue;
    group_numbers[id] = ++group_count;
    row_count += std::min(counts[id], kDependency.max_group_row_count);
  }
  KeyGroups groups(group_count);
  for (std::size_t row = 0; row < column.ids.size(); ++row) {
    const std::uint32_t id = column.ids[row];
    if (group_numbers[id] != 0 && mix_hash(row) % counts[id] < kDependency.max_group_row_count)
      groups[group_numbers[id] - 1].push_back(row);
  }
  return groups;
}

bool is_determined_by_key(const RawColumn& column, std::span<const std::uint8_t> is_included,
                          const KeyGroups& groups) {
  std::vector<std::uint32_t> counts(column.texts.size());  // Within one group.
  std::vector<std::uint32_t> total_counts(column.texts.size());
  std::size_t row_count = 0;
  std::size_t repeat_count = 0;  // Of rows after the first of their group.
  std::size_t error_count = 0;
  std::size_t max_group_error_count = 0;
  for (const auto& rows : groups) {
    std::size_t size = 0;
    std::uint32_t mode_count = 0;
    for (const std::size_t row : rows) {
      const std::uint32_t id = column.ids[row];
      if (is_included[id] == 0) continue;
      ++size;
      ++total_counts[id];
      mode_count = std::max(mode_count, ++counts[id]);
    }
    for (const std::size_t row : rows) counts[column.ids[row]] = 0;
    if (size == 0) continue;
    row_count += size;
    repeat_count += size - 1;
    error_count += size - mode_count;
    max_group_error_count = std::max(max_group_error_count, size - mode_count);
  }
  if (groups.size() >= kDependency.min_trimmed_group_count) {
    error_count -= max_group_error_count;
    repeat_count -= max_group_error_count;
  }
  const double chance_error_count = static_cast<double>(repeat_count) *
                                    (1 - divide_or_zero(std::ranges::max(total_counts), row_count));
  return chance_error_count >= static_cast<double>(kDependency.min_chance_error_count) &&
         divide_or_zero(error_count, chance_error_count) <= kDependency.max_error_ratio;
}

std::vector<std::uint8_t> mark_observed_ids(const RawColumn& column, const Field& field) {
  std::vector<std::uint8_t> is_observed;
  is_observed.reserve(column.texts.size());
  for (const std::string& text : column.texts)
    is_observed.push_back(field.is_missing(text) || field.is_sentinel(text) ? 0 : 1);
  return is_observed;
}

}  // namespace cellfill
