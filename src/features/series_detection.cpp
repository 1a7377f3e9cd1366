#include "features/series_detection.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/option_text.h"
#include "base/random.h"
#include "features/calendar_columns.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct SeriesDetectionParameters {
  double min_observed_fraction = 0.95;  // Rows without a key cannot be sorted into their series.
  double max_duplicate_fraction = 0.02;
  double min_series_length = 3;       // On average.
  double min_regular_fraction = 0.7;  // Of the steps between the values of a numeric time.
  // These bound the cost on a wide table.
  std::size_t max_time_column_count = 5;
  std::size_t max_group_column_count = 8;
  std::size_t max_target_column_count = 8;
  // Consecutive values must differ less than random ones of the same series, by this factor and
  // with this z-score in a sign test.
  double max_roughness = 0.85;
  double min_z_score = 3;
  // In a panel, whose series share their times, the distinct times are at most this fraction of the
  // rows.
  double max_shared_time_fraction = 0.6;
  // Series are joined along the parts of a time unless the steps grow by more than this factor, as
  // they do between numbered entities.
  double max_joined_step_ratio = 1.5;
};
constexpr SeriesDetectionParameters kSeriesDetection;

ValueHash hash_series(const Table& table, std::span<const std::size_t> columns, RowIndex row) {
  ValueHash key = 1;
  for (const std::size_t column : columns) {
    if (table[column].is_null(row)) return 0;
    key = combine_hashes(key, table[column].get_key(row));
  }
  return key;
}

// Numbers sort by value, and texts such as "1998 Q1" alphabetically.
std::pair<double, std::string_view> get_time_key(const Column& column, RowIndex row) {
  const double number = column.get_number(row);
  return {std::isnan(number) ? -kInfinity : number, column.get_text(row)};
}

bool is_nearly_complete(const Column& column) {
  return divide_or_zero(column.get_observed_rows().size(), column.size()) >=
         kSeriesDetection.min_observed_fraction;
}

bool is_monotone(const Column& column) {
  std::vector<double> values;
  for (const RowIndex row : column.get_observed_rows()) values.push_back(column.get_number(row));
  return std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater());
}

bool is_evenly_spaced(const Column& column) {
  std::vector<double> values;
  for (const RowIndex row : column.get_observed_rows()) values.push_back(column.get_number(row));
  std::ranges::sort(values);
  std::vector<double> steps;
  for (std::size_t i = 1; i < values.size(); ++i) {
    if (values[i] != values[i - 1]) steps.push_back(values[i] - values[i - 1]);
  }
  const double median = compute_quantile(steps, 0.5);
  const auto regular_count = std::ranges::count_if(
      steps, [&](double step) { return std::abs(step - median) <= 0.02 * median; });
  return divide_or_zero(regular_count, steps.size()) >= kSeriesDetection.min_regular_fraction;
}

// Any measurement would order the rows by its correlates, so a number must look like a clock.
bool may_be_time(const Column& column) {
  const Field& field = column.get_field();
  if (column.get_id_count() <= kSeriesDetection.min_series_length || !is_nearly_complete(column))
    return false;
  if (field.kind == LogicalType::date) return true;
  if (field.has_numbers())
    return is_evenly_spaced(column) || (field.is_numeric() && is_monotone(column));
  // A period's label starts with its year.
  return std::ranges::all_of(column.get_observed_rows(), [&](RowIndex row) {
    const std::string_view text = column.get_text(row);
    return text.size() > 4 && std::ranges::all_of(text.substr(0, 4), is_digit) &&
           !is_digit(text[4]);
  });
}

bool may_be_group(const Column& column) {
  const LogicalType kind = column.get_field().kind;
  return kind != LogicalType::number && kind != LogicalType::date && column.get_id_count() > 2 &&
         kSeriesDetection.min_series_length * static_cast<double>(column.get_id_count() - 1) <=
             static_cast<double>(column.size()) &&
         is_nearly_complete(column);
}

bool identifies_rows(const Table& table, std::vector<std::size_t> columns,
                     std::span<const std::size_t> time_columns) {
  columns.append_range(time_columns);
  const double max_duplicate_count =
      kSeriesDetection.max_duplicate_fraction * static_cast<double>(table.get_row_count());
  HashSet keys;
  double duplicate_count = 0;
  for (RowIndex row = 0; row < table.get_row_count(); ++row) {
    const ValueHash key = hash_series(table, columns, row);
    if (key != 0 && !keys.insert(key).second && ++duplicate_count > max_duplicate_count)
      return false;
  }
  return true;
}

// How a column's consecutive values differ, in one order of the rows.
struct Roughness {
  double step_sum = 0;
  double step_count = 0;
  double random_sum = 0;  // Of the differences from a random row of the same series.
  double win_count = 0;   // Pairs in which the consecutive value is nearer, and farther.
  double loss_count = 0;

  [[nodiscard]] double get_mean_step() const { return divide_or_zero(step_sum, step_count); }
  [[nodiscard]] bool is_smooth() const {
    return step_sum < kSeriesDetection.max_roughness * random_sum &&
           win_count - loss_count >
               kSeriesDetection.min_z_score * std::sqrt(win_count + loss_count);
  }
};

Roughness measure_roughness(const Table& table, std::span<const std::size_t> group_columns,
                            std::span<const RowIndex> rows, const Column& target) {
  Roughness roughness;
  std::vector<double> values;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (target.is_observed(rows[i])) values.push_back(target.get_number(rows[i]));
    if (i + 1 < rows.size() && hash_series(table, group_columns, rows[i]) ==
                                   hash_series(table, group_columns, rows[i + 1]))
      continue;
    for (std::size_t k = 0; k + 1 < values.size(); ++k) {
      const std::size_t other = (k + 1 + (mix_hash(i + k) % (values.size() - 1))) % values.size();
      const double step = std::abs(values[k] - values[k + 1]);
      const double random_step = std::abs(values[k] - values[other]);
      roughness.step_sum += step;
      ++roughness.step_count;
      roughness.random_sum += random_step;
      roughness.win_count += step < random_step ? 1 : 0;
      roughness.loss_count += step > random_step ? 1 : 0;
    }
    values.clear();
  }
  return roughness;
}

// Whether each series already has consecutive rows, in ascending or descending time.
bool is_in_series_order(const Table& table, const SeriesKey& key,
                        std::span<const RowIndex> sorted_rows) {
  if (std::ranges::is_sorted(sorted_rows)) return true;
  return key.group_columns.empty() && key.time_column &&
         table[*key.time_column].get_field().has_numbers() && is_monotone(table[*key.time_column]);
}

// The sets of group columns that make the time unique: none, or else single columns, or else pairs.
std::vector<std::vector<std::size_t>> find_group_keys(const Table& table,
                                                      std::vector<std::size_t> columns,
                                                      std::span<const std::size_t> time_columns) {
  if (identifies_rows(table, {}, time_columns)) return {{}};
  std::erase_if(columns,
                [&](std::size_t column) { return std::ranges::contains(time_columns, column); });
  std::vector<std::vector<std::size_t>> keys;
  for (const std::size_t column : columns) {
    if (identifies_rows(table, {column}, time_columns)) keys.push_back({column});
  }
  for (std::size_t a = 0; a < columns.size() && keys.empty(); ++a) {
    for (std::size_t b = a + 1; b < columns.size(); ++b) {
      if (identifies_rows(table, {columns[a], columns[b]}, time_columns))
        keys.push_back({columns[a], columns[b]});
    }
  }
  return keys;
}

struct SeriesCandidate {
  SeriesDetection detection;
  double score = 0;  // The log-reduction of the steps, against those in the input's order.
  double smooth_target_count = 0;

  [[nodiscard]] std::size_t get_group_column_count() const {
    return detection.key.group_columns.size();
  }
};

// Unset unless some of `targets` are smooth within the series. `time_columns` are coarsest first.
std::optional<SeriesCandidate> evaluate_series(const Table& table,
                                               std::span<const std::size_t> targets,
                                               const std::vector<std::size_t>& groups,
                                               std::span<const std::size_t> time_columns,
                                               bool has_given_groups) {
  SeriesCandidate candidate{{.key = {groups, time_columns[0]},
                             .finer_time_columns = {std::from_range, time_columns.subspan(1)}}};
  auto& [key, needs_sort, finer_columns] = candidate.detection;
  const std::vector<RowIndex> rows = sort_rows_by_series(table, key, finer_columns);
  needs_sort =
      finer_columns.empty() ? !is_in_series_order(table, key, rows) : !std::ranges::is_sorted(rows);
  // A row that lacks a finer part would be sorted among the wrong neighbors.
  if (needs_sort && std::ranges::any_of(finer_columns, [&](std::size_t column) {
        return !table[column].get_null_rows().empty();
      }))
    return std::nullopt;

  // Where few rows share a time, any category makes it unique by chance. The groups must then give
  // smaller steps than the time alone.
  const Column& time = table[time_columns[0]];
  const bool tests_groups =
      !has_given_groups && !groups.empty() && finer_columns.empty() &&
      divide_or_zero(time.get_id_count(), time.size()) > kSeriesDetection.max_shared_time_fraction;
  const std::vector<RowIndex> ungrouped_rows =
      tests_groups ? sort_rows_by_series(table, {{}, key.time_column}) : std::vector<RowIndex>();
  const std::vector<RowIndex> input_rows = make_index_range<RowIndex>(table.get_row_count());
  for (const std::size_t target : targets) {
    if (key.contains(target) || std::ranges::contains(finer_columns, target)) continue;
    const auto measure_step = [&](std::span<const RowIndex> order) {
      return measure_roughness(table, {}, order, table[target]).get_mean_step();
    };
    const Roughness roughness = measure_roughness(table, groups, rows, table[target]);
    if (roughness.is_smooth() &&
        (!tests_groups ||
         roughness.get_mean_step() < kSeriesDetection.max_roughness * measure_step(ungrouped_rows)))
      ++candidate.smooth_target_count;
    if (const double input_step = measure_step(input_rows); input_step > 0)
      candidate.score += std::log(input_step / (roughness.get_mean_step() + (1e-3 * input_step)));
  }
  // The parts of a time are sorted even if that only reverses the rows.
  const double min_score = finer_columns.empty() ? 0 : -0.01 * static_cast<double>(targets.size());
  if (candidate.smooth_target_count == 0 || (needs_sort && candidate.score <= min_score))
    return std::nullopt;
  return candidate;
}

// A part of the time that is taken for a group cuts each series, at the year's end for example.
// That omits some large steps, so the score alone would prefer it.
const SeriesCandidate* select_series(std::span<const SeriesCandidate> candidates) {
  constexpr double tolerance = 1e-3;
  const SeriesCandidate* best = nullptr;
  const SeriesCandidate* calendar = nullptr;
  for (const SeriesCandidate& candidate : candidates) {
    if (candidate.detection.finer_time_columns.empty()) {
      if (best == nullptr || candidate.score > best->score + tolerance) best = &candidate;
    } else if (calendar == nullptr ||
               std::pair(candidate.get_group_column_count(), -candidate.score) <
                   std::pair(calendar->get_group_column_count(), -calendar->score)) {
      calendar = &candidate;
    }
  }
  if (calendar == nullptr || best == nullptr) return best == nullptr ? calendar : best;
  if (calendar->get_group_column_count() >= best->get_group_column_count() ||
      best->score - calendar->score >
          best->smooth_target_count * std::log(kSeriesDetection.max_joined_step_ratio))
    return best;
  // One column with the whole time comes earlier, and also measures the distances.
  return &*std::ranges::find_if(candidates, [&](const SeriesCandidate& candidate) {
    return candidate.detection.key.group_columns == calendar->detection.key.group_columns &&
           candidate.score >= calendar->score - tolerance;
  });
}

}  // namespace

std::vector<RowIndex> sort_rows_by_series(const Table& table, const SeriesKey& key,
                                          std::span<const std::size_t> finer_time_columns) {
  const std::size_t row_count = table.get_row_count();
  std::vector<RowIndex> rows = make_index_range<RowIndex>(row_count);
  std::vector<std::pair<double, std::string_view>> times(row_count);
  const auto read_times = [&](const Column& time) {
    for (RowIndex row = 0; row < row_count; ++row)
      times[row] = time.is_observed(row) || row == 0 ? get_time_key(time, row) : times[row - 1];
  };
  for (const std::size_t column : finer_time_columns | std::views::reverse) {
    read_times(table[column]);
    std::ranges::stable_sort(rows, {}, [&](RowIndex row) { return times[row]; });
  }
  if (key.time_column) read_times(table[*key.time_column]);

  std::vector<std::size_t> series_indices(row_count);
  HashMap<std::size_t> indices_by_key;
  for (RowIndex row = 0; row < row_count; ++row) {
    const ValueHash series = hash_series(table, key.group_columns, row);
    series_indices[row] =
        series == 0 && row > 0
            ? series_indices[row - 1]
            : indices_by_key.try_emplace(series, indices_by_key.size()).first->second;
  }
  std::ranges::stable_sort(rows, {},
                           [&](RowIndex row) { return std::tie(series_indices[row], times[row]); });
  return rows;
}

SeriesDetection detect_series(const Table& table, std::span<const std::size_t> target_columns,
                              const SeriesKey& given_key) {
  std::vector<std::size_t> targets(target_columns.begin(), target_columns.end());
  std::erase_if(targets,
                [&](std::size_t column) { return !table[column].get_field().is_numeric(); });
  targets = Random(0).sample(targets, kSeriesDetection.max_target_column_count);
  if (targets.empty() || (given_key.time_column && !given_key.group_columns.empty()))
    return {given_key};

  std::vector<std::size_t> time_columns;
  std::vector<std::size_t> group_columns;
  std::vector<std::size_t> complete_columns;
  for (std::size_t column = 0; column < table.get_column_count(); ++column) {
    if (given_key.time_column ? column == given_key.time_column : may_be_time(table[column]))
      time_columns.push_back(column);
    if (may_be_group(table[column])) group_columns.push_back(column);
    if (is_nearly_complete(table[column])) complete_columns.push_back(column);
  }
  // Dates first, and the finest groups.
  keep_top_k(time_columns, kSeriesDetection.max_time_column_count, [&](auto a, auto b) {
    return std::pair(table[b].get_field().kind, a) < std::pair(table[a].get_field().kind, b);
  });
  keep_top_k(group_columns, kSeriesDetection.max_group_column_count, [&](auto a, auto b) {
    return std::pair(table[b].get_id_count(), a) < std::pair(table[a].get_id_count(), b);
  });

  std::vector<std::vector<std::size_t>> times;
  for (const std::size_t column : time_columns) times.push_back({column});
  // A model stores one time column, and is fitted on a series only with a given key.
  if (given_key.empty()) times.append_range(find_calendar_columns(table, complete_columns));
  std::vector<SeriesCandidate> candidates;
  for (const std::vector<std::size_t>& time : times) {
    const auto keys = given_key.group_columns.empty()
                          ? find_group_keys(table, group_columns, time)
                          : std::vector<std::vector<std::size_t>>{given_key.group_columns};
    for (const std::vector<std::size_t>& groups : keys) {
      if (auto candidate =
              evaluate_series(table, targets, groups, time, !given_key.group_columns.empty()))
        candidates.push_back(std::move(*candidate));
    }
  }
  const SeriesCandidate* best = select_series(candidates);
  return best == nullptr ? SeriesDetection{given_key} : best->detection;
}

std::string describe_series(const Schema& schema, const SeriesDetection& detection) {
  const SeriesKey& key = detection.key;
  std::vector<std::string> time_names{
      truncate_for_display(schema[key.time_column.value_or(0)].name)};
  for (const std::size_t column : detection.finer_time_columns)
    time_names.push_back(truncate_for_display(schema[column].name));
  std::vector<std::string> names;
  for (const std::size_t column : key.group_columns)
    names.push_back(truncate_for_display(schema[column].name));
  return fmt::format(
      "The rows form one series{}, in the order of {}. To change that, add {}, {} or {}.",
      names.empty() ? "" : " for each " + join_list(names, "and"), join_list(time_names, "and"),
      cite_option("--group-by"), cite_option("--order-by"), cite_option("--no-order"));
}

}  // namespace cellfill
