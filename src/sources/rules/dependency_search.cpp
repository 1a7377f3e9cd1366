#include "sources/rules/dependency_search.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/random.h"

namespace cellfill {
namespace {

struct DependencyParameters {
  std::size_t max_dependency_count = 3;
  std::size_t paired_column_count = 6;     // The most predictive columns are also tested in pairs.
  std::size_t search_cell_budget = 60000;  // For one target: the rows times the keys tested.
  std::size_t min_sample_row_count = 200;
  std::size_t max_sample_row_count = 3000;
  double min_dominant_fraction = 0.75;  // Tolerates a few typos under a frequent key.
  // If single rows are not reliable, a dependency may still hold for the frequent key values.
  std::array<std::uint32_t, 2> min_row_counts{1, 4};
  // A dependency must avoid this fraction of the errors that guessing its labels would make.
  double min_error_reduction = 0.9;
  double error_penalty = 2;  // In nats, as is the maximum evidence that is required.
  double max_required_evidence = 14;
  // Groups that share a key value by chance disagree at least this often, even on two labels.
  double max_between_group_exception_rate = 0.2;
  // A key with fewer repeats leaves most rows without a group, and they need the other keys.
  double min_group_repeat_fraction = 0.4;
};
constexpr DependencyParameters kDependency;

// `rows` are sorted by label.
DependencyStats test_dependency(const TrainingData& data, std::vector<std::size_t> key_columns,
                                std::span<const RowIndex> rows) {
  DependencyStats stats{.key_columns = std::move(key_columns)};
  HashMap<std::uint32_t> key_indices(2 * rows.size());
  std::vector<LabelCounts> counts;
  counts.reserve(rows.size());
  std::size_t keyed_count = 0;
  const Column& first_column = data.table[stats.key_columns[0]];
  for (const RowIndex row : rows) {
    const ValueHash key = stats.key_columns.size() == 1
                              ? first_column.get_key(row)
                              : hash_key(data.table, stats.key_columns, row);
    if (key == 0) continue;
    const auto [entry, is_new] = key_indices.try_emplace(key, counts.size());
    if (is_new) counts.emplace_back();
    counts[entry->second].add_row(data.label_ids[row]);
    ++keyed_count;
  }

  const std::size_t repeat_count = keyed_count - counts.size();
  std::erase_if(counts, [](const LabelCounts& key_counts) { return key_counts.row_count == 1; });
  std::size_t exception_count = 0;
  for (const LabelCounts& key_counts : counts)
    exception_count += key_counts.row_count - key_counts.top_count;
  stats.exception_rate = divide_or_zero(exception_count, repeat_count);
  stats.repeat_fraction = divide_or_zero(repeat_count, keyed_count);

  const double required_evidence =
      std::min(kDependency.max_required_evidence,
               1 + std::log(data.table.get_column_count()) + divide_or_zero(rows.size(), 8));

  for (const std::uint32_t min_row_count : kDependency.min_row_counts) {
    std::size_t predicted_count = 0;
    double baseline_error_count = 0;
    double evidence = 0;
    stats.correct_count = 0;
    // Scores `count` rows of one key that have `label`, each as predicted by the key's other rows.
    const auto score_rows = [&](const LabelCounts& key_counts, LabelId label, std::size_t count) {
      const LabelCounts others = key_counts.without_row(label);
      const bool is_correct = others.top_label == label;
      stats.majority_match_count += is_correct ? count : 0;
      if (count == 0 || !has_dominant_label(others, min_row_count)) return;
      const double base_rate =
          divide_or_zero(data.labels[others.top_label].count, data.labels.get_total_count() + 1);
      predicted_count += count;
      baseline_error_count += static_cast<double>(count) * (1 - base_rate);
      evidence += static_cast<double>(count) *
                  (is_correct ? -std::log(base_rate) *
                                    divide_or_zero(others.row_count, others.row_count + 1)
                              : -kDependency.error_penalty);
      stats.correct_count += is_correct ? count : 0;
    };
    for (const LabelCounts& key_counts : counts) {
      score_rows(key_counts, key_counts.top_label, key_counts.top_count);
      // The rows with any other label are all mispredicted in the same way.
      score_rows(key_counts, kNoLabel, key_counts.row_count - key_counts.top_count);
    }
    const auto error_count = static_cast<double>(predicted_count - stats.correct_count);
    if (error_count <= (1 - kDependency.min_error_reduction) * baseline_error_count &&
        evidence >= required_evidence) {
      stats.min_row_count = min_row_count;
      break;
    }
  }
  return stats;
}

// Samples about `row_count` observed rows for each key column, sorted by label.
class KeyRowSampler {
 public:
  KeyRowSampler(const TrainingData& data, std::size_t row_count)
      : data_(data),
        row_count_(row_count),
        fraction_(divide_or_zero(row_count, data.observed_rows.size())),
        common_rows_(select_rows([&](RowIndex row) { return is_sampled(row); })) {}

  // A high-cardinality column is sampled by value, so that the sample keeps its repeats.
  std::span<const RowIndex> get_rows(const KeyColumn& key) {
    if (key.distinct_count <= row_count_ / 4 || fraction_ >= 1) return common_rows_;
    const auto [entry, is_new] = rows_by_column_.try_emplace(key.column);
    const Column& column = data_.table[key.column];
    if (is_new)
      entry->second = select_rows([&](RowIndex row) { return is_sampled(column.get_key(row)); });
    return entry->second;
  }

 private:
  [[nodiscard]] bool is_sampled(std::uint64_t seed) const {
    return Random(seed).next_uniform() < fraction_;
  }
  template <typename Predicate>
  [[nodiscard]] std::vector<RowIndex> select_rows(Predicate is_selected) const {
    std::vector<RowIndex> rows;
    std::ranges::copy_if(data_.observed_rows, std::back_inserter(rows), is_selected);
    return sort_rows_by_label(data_, rows);
  }

  const TrainingData& data_;
  std::size_t row_count_;
  double fraction_;
  std::vector<RowIndex> common_rows_;
  std::map<std::size_t, std::vector<RowIndex>> rows_by_column_;
};

std::vector<DependencyStats> test_keys(const TrainingData& data, std::span<const KeyColumn> keys) {
  const std::size_t pair_count =
      kDependency.paired_column_count * (kDependency.paired_column_count - 1) / 2;
  const std::size_t row_count =
      std::clamp(kDependency.search_cell_budget / (keys.size() + pair_count),
                 kDependency.min_sample_row_count, kDependency.max_sample_row_count);

  KeyRowSampler sampler(data, row_count);
  std::vector<DependencyStats> results;
  std::vector<std::pair<double, KeyColumn>> partial_keys;
  for (const KeyColumn& key : keys) {
    const std::span<const RowIndex> rows = sampler.get_rows(key);
    const DependencyStats& stats = results.emplace_back(test_dependency(data, {key.column}, rows));
    if (3 * key.distinct_count <= data.observed_rows.size() &&
        divide_or_zero(stats.correct_count, rows.size()) < kDependency.min_error_reduction)
      partial_keys.emplace_back(divide_or_zero(stats.majority_match_count, rows.size()), key);
  }
  keep_top_k(partial_keys, kDependency.paired_column_count, [](const auto& a, const auto& b) {
    return std::pair(b.first, a.second.column) < std::pair(a.first, b.second.column);
  });
  std::ranges::stable_sort(partial_keys, std::greater(),
                           [](const auto& entry) { return entry.second.distinct_count; });
  for (auto first = partial_keys.begin(); first != partial_keys.end(); ++first) {
    const std::span<const RowIndex> rows = sampler.get_rows(first->second);
    for (auto second = first + 1; second != partial_keys.end(); ++second)
      results.push_back(test_dependency(data, {first->second.column, second->second.column}, rows));
  }
  std::erase_if(results, [](const DependencyStats& stats) { return stats.min_row_count == 0; });
  return results;
}

// Marks the candidates that are contradicted once each group counts as one row, and moves them
// last. The groups are those of the first candidate with frequent repeats and no exception.
void demote_chance_dependencies(const TrainingData& data,
                                std::vector<DependencyStats>& candidates) {
  const auto group = std::ranges::find_if(candidates, [](const DependencyStats& stats) {
    return stats.min_row_count == 1 && stats.exception_rate == 0 &&
           stats.repeat_fraction >= kDependency.min_group_repeat_fraction;
  });
  if (group == candidates.end()) return;
  const std::size_t row_count =
      std::min(data.observed_rows.size(), kDependency.max_sample_row_count);
  for (DependencyStats& candidate : candidates) {
    if (candidate.exception_rate == 0) continue;
    HashSet seen_pairs;
    std::vector<RowIndex> representatives;
    for (const RowIndex row : std::span(data.observed_rows).first(row_count)) {
      const ValueHash group_key = hash_key(data.table, group->key_columns, row);
      const ValueHash key = hash_key(data.table, candidate.key_columns, row);
      if (group_key != 0 && seen_pairs.insert(combine_hashes(group_key, key)).second)
        representatives.push_back(row);
    }
    const DependencyStats between_groups =
        test_dependency(data, candidate.key_columns, sort_rows_by_label(data, representatives));
    if (between_groups.min_row_count == 0 &&
        between_groups.exception_rate > kDependency.max_between_group_exception_rate)
      candidate.group_columns = group->key_columns;
  }
  std::ranges::stable_partition(
      candidates, [](const DependencyStats& stats) { return stats.group_columns.empty(); });
}

}  // namespace

ValueHash hash_key(const Table& table, std::span<const std::size_t> key_columns, RowIndex row) {
  ValueHash key = 1;
  for (const std::size_t column : key_columns) {
    if (table[column].is_null(row)) return 0;
    key = combine_hashes(key, table[column].get_key(row));
  }
  return key;
}

std::vector<RowIndex> sort_rows_by_label(const TrainingData& data, std::span<const RowIndex> rows) {
  std::vector<std::uint32_t> offsets(data.labels.size() + 1);
  for (const RowIndex row : rows) ++offsets[data.label_ids[row] + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<RowIndex> sorted_rows(rows.size());
  for (const RowIndex row : rows) sorted_rows[offsets[data.label_ids[row]]++] = row;
  return sorted_rows;
}

bool has_dominant_label(const LabelCounts& counts, std::uint32_t min_row_count) {
  return counts.row_count >= min_row_count &&
         divide_or_zero(counts.top_count, counts.row_count) >= kDependency.min_dominant_fraction;
}

std::vector<KeyColumn> find_key_columns(const Table& table) {
  std::vector<KeyColumn> key_columns;
  for (std::size_t column = 0; column < table.get_column_count(); ++column) {
    HashSet keys;
    std::size_t observed_count = 0;
    for (RowIndex row = 0; row < table.get_row_count(); ++row) {
      if (table[column].is_null(row)) continue;
      keys.insert(table[column].get_key(row));
      ++observed_count;
    }
    if (keys.size() > 1 && keys.size() < observed_count)
      key_columns.push_back({column, keys.size()});
  }
  return key_columns;
}

std::vector<KeyColumn> select_feature_keys(const TrainingData& data,
                                           std::span<const KeyColumn> key_columns) {
  std::vector<KeyColumn> keys;
  for (const std::size_t column : data.feature_columns) {
    const auto key = std::ranges::lower_bound(key_columns, column, {}, &KeyColumn::column);
    if (key != key_columns.end() && key->column == column) keys.push_back(*key);
  }
  return keys;
}

std::vector<std::size_t> select_group_columns(const Table& table,
                                              std::span<const KeyColumn> key_columns,
                                              std::size_t max_count) {
  std::vector<std::tuple<bool, std::size_t, std::size_t>> ranked;
  for (const auto [column, distinct_count] : key_columns) {
    const Field& field = table[column].get_field();
    if (field.kind != LogicalType::number && 2 * distinct_count <= table.get_row_count())
      ranked.emplace_back(field.is_numeric(), distinct_count, column);
  }
  keep_top_k(ranked, max_count, std::less());
  std::vector<std::size_t> columns;
  for (const auto& entry : ranked) columns.push_back(std::get<2>(entry));
  return columns;
}

std::vector<DependencyStats> find_functional_dependencies(const TrainingData& data,
                                                          std::span<const KeyColumn> key_columns) {
  if (data.labels.size() < 2 || data.labels[0].count < 2) return {};
  std::vector<DependencyStats> candidates = test_keys(data, select_feature_keys(data, key_columns));
  // A pair must predict twice as many rows as a single column to rank above it.
  std::ranges::stable_sort(candidates, std::greater(), [](const DependencyStats& stats) {
    return divide_or_zero(stats.correct_count, stats.key_columns.size());
  });
  demote_chance_dependencies(data, candidates);
  std::vector<DependencyStats> selected;
  for (const DependencyStats& candidate : candidates) {
    const auto subsumes_candidate = [&](const DependencyStats& other) {
      return other.key_columns.size() == 1 &&
             std::ranges::contains(candidate.key_columns, other.key_columns[0]) &&
             divide_or_zero(other.correct_count, candidate.correct_count) >
                 kDependency.min_error_reduction;
    };
    if (selected.size() < kDependency.max_dependency_count &&
        std::ranges::none_of(selected, subsumes_candidate))
      selected.push_back(candidate);
  }
  return selected;
}

}  // namespace cellfill
