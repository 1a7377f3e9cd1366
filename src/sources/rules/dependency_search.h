#pragma once

#include <span>
#include <vector>

#include "features/label_counts.h"
#include "predictor/training_data.h"

namespace cellfill {

// A dependency holds for all keys if at most this fraction of the repeats differ, as typos do.
inline constexpr double kMaxExceptionRate = 0.03;

// A column whose values repeat, so that it may determine another.
struct KeyColumn {
  std::size_t column;
  std::size_t distinct_count;
};
std::vector<KeyColumn> find_key_columns(const Table& table);  // Ascending.
// Those of `key_columns` that are features of the target.
std::vector<KeyColumn> select_feature_keys(const TrainingData& data,
                                           std::span<const KeyColumn> key_columns);
// At most `max_count` columns that may group the rows: labels first, then by distinct count.
std::vector<std::size_t> select_group_columns(const Table& table,
                                              std::span<const KeyColumn> key_columns,
                                              std::size_t max_count);

// The leave-one-out result of predicting the target from a key of one or two columns.
struct DependencyStats {
  std::vector<std::size_t> key_columns;
  // The rows that a key value needs in order to be used. 0 if the dependency does not hold.
  std::uint32_t min_row_count = 0;
  std::size_t correct_count = 0;
  std::size_t majority_match_count = 0;  // Rows that have the most frequent label of their key.
  double exception_rate = 0;             // Among the rows that repeat a key value.
  double repeat_fraction = 0;  // Of the rows with a key: those that repeat an earlier key value.
  // If not empty, the target is constant within the groups of these columns, and the dependency
  // only appears to hold because their rows repeat. It then applies only to rows without a group.
  std::vector<std::size_t> group_columns{};
};

// Returns the best few dependencies of the target column, best first. `key_columns` is
// ascending.
std::vector<DependencyStats> find_functional_dependencies(const TrainingData& data,
                                                          std::span<const KeyColumn> key_columns);

// 0 if any of the row's key cells is null.
ValueHash hash_key(const Table& table, std::span<const std::size_t> key_columns, RowIndex row);
// In the order that LabelCounts requires. The sort is stable, and `rows` are observed.
std::vector<RowIndex> sort_rows_by_label(const TrainingData& data, std::span<const RowIndex> rows);
// Whether a key value's rows agree enough to predict from.
bool has_dominant_label(const LabelCounts& counts, std::uint32_t min_row_count);

}  // namespace cellfill
