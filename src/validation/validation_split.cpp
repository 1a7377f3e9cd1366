#include "validation/validation_split.h"

#include <algorithm>

#include "base/random.h"

namespace cellfill {
namespace {

struct SplitParameters {
  std::size_t validation_row_count = 2500;  // Enough to weight a few dozen outputs.
  std::size_t max_missing_sample_count = 2000;
  std::size_t fold_count = 5;
  std::size_t small_row_count = 150;  // With fewer observed rows, a fifth is too much to withhold.
  std::size_t small_fold_count = 10;
  // A rate among the missing rows counts as higher if it exceeds the observed rows' by this margin
  // plus this many standard errors.
  double min_rate_margin = 0.1;
  double min_z_score = 3;
  // Validation extrapolates if this fraction and number of the missing rows do, and enough
  // observed rows remain without one range.
  double min_outside_rate = 0.85;
  std::ptrdiff_t min_outside_count = 3;
  std::size_t min_rows_for_ranges = 30;
  // Where cells are missing in runs, a fold consists of blocks of this many median runs.
  std::size_t runs_per_block = 2;
  std::size_t min_block_count = 30;
};
constexpr SplitParameters kSplit;

bool is_significantly_higher(double missing_rate, double observed_rate, std::size_t missing_count) {
  const double variance = (observed_rate * (1 - observed_rate)) + 0.01;
  return missing_rate - observed_rate >
         kSplit.min_rate_margin +
             (kSplit.min_z_score * std::sqrt(divide_or_zero(variance, missing_count)));
}

// Finds the column whose values repeat among observed rows but are unseen in missing rows, and
// groups by enough of its values to give validation rows the same rate of unseen values.
std::vector<RowIndex> group_by_unseen_keys(const Table& table, const SplitRequest& request,
                                           std::span<const RowIndex> missing_sample) {
  std::vector<RowIndex> group_ids = make_index_range<RowIndex>(table.get_row_count());
  const Column* key_column = nullptr;
  double max_excess = 0;
  double grouped_fraction = 0;
  for (const std::size_t column_index : request.feature_columns) {
    const Column& column = table[column_index];
    std::vector<std::uint32_t> counts(column.get_id_count());
    for (const RowIndex row : request.observed_rows)
      counts[column.get_id(row)] += column.is_null(row) ? 0 : 1;
    const auto keyed_count = std::accumulate(counts.begin(), counts.end(), 0UZ);
    // Withholding the majority's group would leave too few training rows.
    if (2 * std::size_t{std::ranges::max(counts)} > keyed_count) continue;
    std::size_t missing_count = 0;
    std::size_t unseen_count = 0;
    for (const RowIndex row : missing_sample) {
      if (column.is_null(row)) continue;
      ++missing_count;
      unseen_count += counts[column.get_id(row)] == 0 ? 1 : 0;
    }
    const double singleton_rate = divide_or_zero(std::ranges::count(counts, 1), keyed_count);
    const double unseen_rate = divide_or_zero(unseen_count, missing_count);
    if (unseen_rate - singleton_rate > max_excess &&
        is_significantly_higher(unseen_rate, singleton_rate, missing_count)) {
      key_column = &column;
      max_excess = unseen_rate - singleton_rate;
      grouped_fraction = max_excess / (1 - singleton_rate);
    }
  }
  if (key_column == nullptr) return group_ids;
  HashMap<RowIndex> representatives;
  for (const RowIndex row : request.observed_rows) {
    const ValueHash key = key_column->get_key(row);
    if (!key_column->is_null(row) && Random(key + request.seed).next_uniform() < grouped_fraction)
      group_ids[row] = representatives.try_emplace(key, row).first->second;
  }
  return group_ids;
}

// If most missing rows lie outside the observed rows' range of a feature or of the position, groups
// the observed rows by ranges of it. Otherwise the result is empty.
std::vector<RowIndex> group_by_ranges(const Table& table, const SplitRequest& request,
                                      std::span<const RowIndex> missing_sample) {
  const std::size_t position_index = table.get_column_count();
  const auto get_value = [&](std::size_t column, RowIndex row) {
    return column == position_index ? static_cast<double>(table.positions[row])
                                    : table[column].get_number(row);
  };
  std::vector<std::size_t> columns;
  if (request.is_position_predictive) columns.push_back(position_index);
  std::ranges::copy_if(request.feature_columns, std::back_inserter(columns),
                       [&](std::size_t column) { return table[column].get_field().is_numeric(); });

  std::optional<std::size_t> best_column;
  double best_rate = kSplit.min_outside_rate;
  for (const std::size_t column : columns) {
    double min_value = kInfinity;
    double max_value = -kInfinity;
    for (const RowIndex row : request.observed_rows) {
      // Both keep their first argument if the value is NaN.
      min_value = std::min(min_value, get_value(column, row));
      max_value = std::max(max_value, get_value(column, row));
    }
    const auto outside_count = std::ranges::count_if(missing_sample, [&](RowIndex row) {
      return get_value(column, row) < min_value || get_value(column, row) > max_value;
    });
    const double rate = divide_or_zero(outside_count, missing_sample.size());
    if (min_value < max_value && rate > best_rate && outside_count >= kSplit.min_outside_count) {
      best_column = column;
      best_rate = rate;
    }
  }
  if (!best_column || request.observed_rows.size() < kSplit.min_rows_for_ranges) return {};

  std::vector<RowIndex> rows(request.observed_rows.begin(), request.observed_rows.end());
  std::erase_if(rows, [&](RowIndex row) { return std::isnan(get_value(*best_column, row)); });
  std::ranges::stable_sort(rows, {}, [&](RowIndex row) { return get_value(*best_column, row); });
  std::vector<RowIndex> group_ids = make_index_range<RowIndex>(table.get_row_count());
  const std::size_t range_size =
      (request.observed_rows.size() + kSplit.fold_count - 1) / kSplit.fold_count;
  for (std::size_t i = 0; i < rows.size(); ++i) group_ids[rows[i]] = rows[i - (i % range_size)];
  return group_ids;
}

// Assigns whole groups to folds until there are enough validation rows.
void assign_folds(const SplitRequest& request, Random& random, ValidationSplit& split) {
  const std::size_t row_count = split.cv_group_ids.size();
  const std::size_t observed_count = request.observed_rows.size();
  const std::size_t default_fold_count =
      observed_count < kSplit.small_row_count ? kSplit.small_fold_count : kSplit.fold_count;
  const std::size_t divisor = request.fold_count > 0 ? request.fold_count : default_fold_count;
  const std::size_t fold_size =
      std::min((observed_count + divisor - 1) / divisor, 2 * kSplit.validation_row_count);

  std::vector<std::uint32_t> group_sizes(row_count);
  for (const RowIndex row : request.observed_rows) ++group_sizes[split.cv_group_ids[row]];
  std::vector<RowIndex> representatives(request.observed_rows.begin(), request.observed_rows.end());
  std::erase_if(representatives, [&](RowIndex row) { return group_sizes[row] == 0; });
  random.shuffle(representatives);

  // Stratification: otherwise a label's frequency in the other folds would reveal a fold's own.
  std::vector<double> label_ranks(request.labels.size());
  for (double& rank : label_ranks) rank = random.next_uniform();
  if (representatives.size() == observed_count) {
    std::vector<std::pair<double, std::uint32_t>> keys;  // And the index among `representatives`.
    for (const RowIndex row : representatives) {
      const LabelId label = request.label_ids[row];
      keys.emplace_back(label_ranks[label]++ / request.labels[label].count, keys.size());
    }
    const std::size_t max_assigned_count = request.fold_count > 0
                                               ? request.fold_count * fold_size
                                               : kSplit.validation_row_count + fold_size;
    if (max_assigned_count < keys.size()) {
      std::ranges::nth_element(keys,
                               keys.begin() + static_cast<std::ptrdiff_t>(max_assigned_count));
      keys.resize(max_assigned_count);
    }
    std::ranges::sort(keys);
    std::vector<RowIndex> sorted_rows;
    for (const auto& [key, index] : keys) sorted_rows.push_back(representatives[index]);
    representatives = std::move(sorted_rows);
  }

  split.fold_ids.assign(row_count, -1);
  std::size_t assigned_count = 0;
  std::size_t fold_capacity = 0;
  for (const RowIndex row : representatives) {
    if (fold_capacity == 0) {
      if (request.fold_count > 0 ? split.fold_count == request.fold_count
                                 : assigned_count >= kSplit.validation_row_count)
        break;
      ++split.fold_count;
      fold_capacity = fold_size;
    }
    split.fold_ids[row] = static_cast<std::int8_t>(split.fold_count - 1);
    assigned_count += group_sizes[row];
    fold_capacity -= std::min<std::size_t>(fold_capacity, group_sizes[row]);
  }
  for (const RowIndex row : request.observed_rows) {
    split.fold_ids[row] = split.fold_ids[split.cv_group_ids[row]];
    if (split.fold_ids[row] >= 0) split.validation_rows.push_back(row);
  }
}

// Gives half of the observed rows the missingness pattern of a random missing row, in the columns
// that tend to be missing with the target. The other half remain complete for training.
void mask_comissing_cells(Table& table, const SplitRequest& request,
                          std::span<const RowIndex> missing_sample, Random& random) {
  std::vector<Column*> comissing_columns;
  for (const std::size_t column_index : request.feature_columns) {
    Column& column = table.columns[column_index];
    const auto compute_null_rate = [&](std::span<const RowIndex> rows) {
      return divide_or_zero(
          std::ranges::count_if(rows, [&](RowIndex row) { return column.is_null(row); }),
          rows.size());
    };
    if (is_significantly_higher(compute_null_rate(missing_sample),
                                compute_null_rate(request.observed_rows), missing_sample.size()))
      comissing_columns.push_back(&column);
  }
  if (comissing_columns.empty()) return;
  for (const RowIndex row : request.observed_rows) {
    if (random.next_index(2) == 0) continue;
    const RowIndex missing_row = missing_sample[random.next_index(missing_sample.size())];
    for (Column* column : comissing_columns) {
      if (column->is_null(missing_row)) column->mask_cell(row);
    }
  }
}

// If missing cells occur in longer runs than random ones would, gives each observed row the window
// of a random missing cell.
std::vector<MaskWindow> sample_mask_windows(std::size_t row_count, const SplitRequest& request,
                                            Random& random) {
  std::vector<MaskWindow> windows(row_count);
  const std::span<const RowIndex> rows = request.missing_rows;
  if (!request.use_order || rows.empty()) return windows;
  const auto limit_length = [](bool reaches_table_edge, std::size_t length) {
    return static_cast<std::uint16_t>(reaches_table_edge ? kMaxRowDistance
                                                         : std::min(kMaxRowDistance, length));
  };
  std::vector<MaskWindow> runs;
  for (std::size_t first = 0, last = 0; first < rows.size(); first = ++last) {
    while (last + 1 < rows.size() && rows[last + 1] == rows[last] + 1) ++last;
    for (std::size_t i = first; i <= last; ++i) {
      runs.push_back({limit_length(rows[first] == 0, i - first),
                      limit_length(rows[last] + 1 == row_count, last - i)});
    }
  }
  const auto continuation_count =
      std::ranges::count_if(runs, [](MaskWindow run) { return run.before > 0; });
  if (is_significantly_higher(divide_or_zero(continuation_count, runs.size()),
                              divide_or_zero(runs.size(), row_count), runs.size())) {
    for (const RowIndex row : request.observed_rows)
      windows[row] = runs[random.next_index(runs.size())];
  }
  return windows;
}

// Reassigns the folds in blocks of consecutive rows if cells are missing in runs. Otherwise a model
// would train on the neighbors of a validation cell, which a cell inside a run does not have.
void assign_block_folds(const SplitRequest& request, Random& random, ValidationSplit& split) {
  if (std::ranges::all_of(split.mask_windows,
                          [](MaskWindow window) { return window.before + window.after == 0; }))
    return;
  std::vector<double> run_lengths;
  for (const RowIndex row : request.observed_rows) {
    if (split.cv_group_ids[row] != row) return;
    run_lengths.push_back(split.mask_windows[row].before + split.mask_windows[row].after + 1);
  }
  const double run_length = compute_quantile(run_lengths, 0.5);
  if (!(run_length > 1)) return;
  const std::size_t block_size =
      std::min(kSplit.runs_per_block * static_cast<std::size_t>(run_length),
               run_lengths.size() / kSplit.min_block_count);
  if (block_size < 2) return;
  ValidationSplit blocks{.cv_group_ids = split.cv_group_ids};
  for (std::size_t i = 0; i < request.observed_rows.size(); ++i)
    blocks.cv_group_ids[request.observed_rows[i]] = request.observed_rows[i - (i % block_size)];
  assign_folds(request, random, blocks);
  split.fold_ids = std::move(blocks.fold_ids);
  split.fold_count = blocks.fold_count;
  split.validation_rows = std::move(blocks.validation_rows);
}

}  // namespace

ValidationSplit create_validation_split(Table& table, const SplitRequest& request) {
  Random random(request.seed);
  const std::vector<RowIndex> missing_sample =
      random.sample(std::vector(request.missing_rows.begin(), request.missing_rows.end()),
                    kSplit.max_missing_sample_count);
  ValidationSplit split{.cv_group_ids = group_by_ranges(table, request, missing_sample)};
  split.is_extrapolating = !split.cv_group_ids.empty();
  if (!split.is_extrapolating)
    split.cv_group_ids = group_by_unseen_keys(table, request, missing_sample);
  assign_folds(request, random, split);
  mask_comissing_cells(table, request, missing_sample, random);
  split.mask_windows = sample_mask_windows(table.get_row_count(), request, random);
  assign_block_folds(request, random, split);
  return split;
}

}  // namespace cellfill
