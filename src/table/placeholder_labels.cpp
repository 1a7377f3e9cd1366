#include "table/placeholder_labels.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "table/column_dependency.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct PlaceholderParameters {
  std::size_t max_placeholder_count = 3;
  // With two other labels, the candidate may be the middle of a scale. Each further placeholder
  // needs one more, because removing most labels leaves any column determined.
  std::size_t min_other_label_count = 3;
  std::size_t min_group_count = 4;   // Of keys under which the label occurs beside another one.
  double min_group_fraction = 0.25;  // The same, relative to all keys.
  // Of the labels that it could occur beside. A synonym occurs beside only one.
  double min_partner_fraction = 0.6;
  // The label's intraclass correlation within keys is 0 if it ignores the key, and 1 if the key
  // determines it.
  double max_correlation = 0.2;
  // Mislabeled rows are spread over all labels. A placeholder has this many times more conflicts
  // than remain without it.
  std::size_t min_conflict_ratio = 2;
  // These two keep the time linear in the column count.
  std::size_t max_key_column_count = 64;
  std::size_t max_label_count = 5000;
};
constexpr PlaceholderParameters kPlaceholders;

// The distribution of one label over the groups.
struct LabelSpread {
  std::size_t row_count = 0;
  std::size_t mixed_group_count = 0;  // Of groups that contain another label too.
  std::size_t pair_count = 0;         // Of ordered pairs in a group whose first row has the label.
  std::size_t equal_pair_count = 0;   // Of those pairs whose second row has it too.
};

// Returns the spread of each dictionary id with a nonzero `is_included[id]`.
std::vector<LabelSpread> measure_spreads(const RawColumn& column,
                                         std::span<const std::uint8_t> is_included,
                                         const KeyGroups& groups) {
  std::vector<LabelSpread> spreads(column.texts.size());
  std::vector<std::size_t> counts(column.texts.size());
  for (const auto& rows : groups) {
    std::size_t size = 0;
    for (const std::size_t row : rows) {
      counts[column.ids[row]] += is_included[column.ids[row]];
      size += is_included[column.ids[row]];
    }
    for (const std::size_t row : rows) {
      const std::size_t count = std::exchange(counts[column.ids[row]], 0);
      if (count == 0) continue;
      LabelSpread& spread = spreads[column.ids[row]];
      spread.row_count += count;
      spread.mixed_group_count += count < size ? 1 : 0;
      spread.pair_count += count * (size - 1);
      spread.equal_pair_count += count * (count - 1);
    }
  }
  return spreads;
}

bool is_independent_of_key(const LabelSpread& spread, std::size_t total_row_count) {
  const double base_rate = divide_or_zero(spread.row_count, total_row_count);
  return spread.mixed_group_count >= kPlaceholders.min_group_count &&
         divide_or_zero(spread.equal_pair_count, spread.pair_count) - base_rate <=
             kPlaceholders.max_correlation * (1 - base_rate);
}

// Whether the label `id` occurs in groups of most of the included labels.
bool occurs_beside_most_labels(const RawColumn& column, std::span<const std::uint8_t> is_included,
                               const KeyGroups& groups, std::size_t id) {
  const auto get_id = [&](std::size_t row) { return column.ids[row]; };
  std::set<std::uint32_t> labels;
  std::set<std::uint32_t> partners;
  std::size_t group_count = 0;
  std::size_t mixed_group_count = 0;
  for (const auto& rows : groups) {
    const auto mode_row = std::ranges::max_element(rows, {}, [&](std::size_t row) {
      return is_included[get_id(row)] * std::ranges::count(rows, get_id(row), get_id);
    });
    if (mode_row == rows.end() || is_included[get_id(*mode_row)] == 0) continue;
    ++group_count;
    labels.insert(get_id(*mode_row));
    if (!std::ranges::contains(rows, id, get_id)) continue;
    ++mixed_group_count;
    partners.insert(get_id(*mode_row));
  }
  return partners.size() >= kPlaceholders.min_other_label_count &&
         divide_or_zero(mixed_group_count, group_count) >= kPlaceholders.min_group_fraction &&
         divide_or_zero(partners.size(), std::min(labels.size(), mixed_group_count)) >=
             kPlaceholders.min_partner_fraction;
}

// Removes the labels that conflict in most groups, one at a time, and returns their dictionary ids
// if the key determines the remaining labels.
std::vector<std::size_t> find_placeholder_ids(const RawColumn& column,
                                              std::vector<std::uint8_t> is_included,
                                              const KeyGroups& groups) {
  std::vector<std::size_t> removed_ids;
  std::vector<std::size_t> placeholder_ids;
  std::size_t removed_conflict_count = 0;
  while (true) {
    const std::vector<LabelSpread> spreads = measure_spreads(column, is_included, groups);
    std::size_t row_count = 0;
    std::size_t label_count = 0;
    for (const LabelSpread& spread : spreads) {
      row_count += spread.row_count;
      label_count += spread.row_count > 0 ? 1 : 0;
    }
    if (label_count + 1 < kPlaceholders.min_other_label_count + removed_ids.size()) break;
    const auto widest = std::ranges::max_element(spreads, {}, &LabelSpread::mixed_group_count);
    if (!removed_ids.empty() &&
        removed_conflict_count >= kPlaceholders.min_conflict_ratio * widest->mixed_group_count &&
        is_determined_by_key(column, is_included, groups) &&
        std::ranges::all_of(removed_ids, [&](std::size_t id) {
          return occurs_beside_most_labels(column, is_included, groups, id);
        }))
      placeholder_ids = removed_ids;
    if (removed_ids.size() == kPlaceholders.max_placeholder_count ||
        !is_independent_of_key(*widest, row_count))
      break;
    removed_ids.push_back(widest - spreads.begin());
    removed_conflict_count = widest->mixed_group_count;
    is_included[removed_ids.back()] = 0;
  }
  return placeholder_ids;
}

}  // namespace

std::vector<std::vector<std::string_view>> find_placeholder_labels(const RawTable& table,
                                                                   const Schema& schema) {
  std::vector<std::vector<std::string_view>> labels(schema.size());
  std::vector<std::size_t> targets = make_index_range(schema.size());
  std::erase_if(targets, [&](std::size_t c) {
    const std::size_t label_count = table.columns[c].texts.size() - 1;
    return schema[c].is_numeric() || schema[c].has_numbers() ||
           label_count <= kPlaceholders.min_other_label_count ||
           label_count > kPlaceholders.max_label_count;
  });
  if (targets.empty()) return labels;

  std::vector<std::size_t> keys = make_index_range(schema.size());
  std::erase_if(keys, [&](std::size_t c) {
    return schema[c].kind == LogicalType::number ||
           table.columns[c].texts.size() <= kPlaceholders.min_group_count;
  });
  keys.resize(std::min(keys.size(), kPlaceholders.max_key_column_count));
  std::vector<KeyGroups> groups(keys.size());
  parallel_for(keys.size(), [&](std::size_t k) {
    groups[k] = group_rows_by_key(table.columns[keys[k]], schema[keys[k]]);
  });
  parallel_for(targets.size(), [&](std::size_t t) {
    const std::size_t c = targets[t];
    const RawColumn& column = table.columns[c];
    const std::vector<std::uint8_t> is_observed = mark_observed_ids(column, schema[c]);
    for (std::size_t k = 0; k < keys.size() && labels[c].empty(); ++k) {
      if (keys[k] == c) continue;
      for (const std::size_t id : find_placeholder_ids(column, is_observed, groups[k]))
        labels[c].push_back(trim(column.texts[id]));
    }
  });
  return labels;
}

}  // namespace cellfill
