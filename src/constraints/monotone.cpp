#include "constraints/monotone.h"

#include <algorithm>
#include <numbers>

#include "constraints/constraint_search.h"
#include "table/row_order.h"

namespace cellfill {
namespace {

struct StepCounts {
  std::size_t increase_count = 0;
  std::size_t decrease_count = 0;
  std::size_t total_count = 0;

  // A sign test against a random walk, whose steps go either way.
  [[nodiscard]] bool is_monotone(std::size_t test_count) const {
    return std::min(increase_count, decrease_count) == 0 &&
           static_cast<double>(increase_count + decrease_count) * std::numbers::ln2 >
               compute_min_evidence(2 * test_count);
  }
};

// By row index, the index of its run of rows with equal `group_columns`. A row that lacks one of
// them is a run of its own.
std::vector<std::uint32_t> index_groups(const Table& table,
                                        std::span<const std::size_t> group_columns) {
  const RowOrder order{table, {}, group_columns};
  std::vector<std::uint32_t> indices(table.get_row_count());
  for (RowIndex row = 1; row < indices.size(); ++row)
    indices[row] = indices[row - 1] + (order.is_same_group(row, row - 1) ? 0 : 1);
  return indices;
}

// Counts the steps between consecutive observed cells of a group, until both directions occur.
StepCounts count_steps(const Column& column, std::span<const std::uint32_t> group_indices) {
  StepCounts counts;
  std::optional<RowIndex> previous_row;
  for (RowIndex row = 0; row < column.size(); ++row) {
    if (!column.is_observed(row)) continue;
    if (previous_row && group_indices[*previous_row] == group_indices[row]) {
      const double step = column.get_number(row) - column.get_number(*previous_row);
      counts.increase_count += step > 0 ? 1 : 0;
      counts.decrease_count += step < 0 ? 1 : 0;
      ++counts.total_count;
      if (counts.increase_count > 0 && counts.decrease_count > 0) break;
    }
    previous_row = row;
  }
  return counts;
}

}  // namespace

std::optional<MonotoneConstraint> find_monotone_constraint(const RuleSpace& space,
                                                           std::size_t column) {
  const Table& table = space.table;
  std::vector<std::vector<std::size_t>> groupings(1);
  if (!table.series_key.group_columns.empty()) groupings.push_back(table.series_key.group_columns);
  for (const std::size_t group_column : space.columns) {
    if (space.coded_columns[group_column].has_runs) groupings.push_back({group_column});
  }
  for (const std::vector<std::size_t>& group_columns : groupings) {
    const StepCounts counts = count_steps(table[column], index_groups(table, group_columns));
    if (counts.is_monotone(groupings.size() * table.get_column_count()))
      return {{column, group_columns, counts.increase_count > 0, counts.total_count}};
  }
  return std::nullopt;
}

std::vector<AdjacentValues> find_adjacent_values(const MonotoneConstraint& constraint,
                                                 const Table& table) {
  const Column& column = table[constraint.column];
  const std::vector<std::uint32_t> group_indices = index_groups(table, constraint.group_columns);
  const StepCounts counts = count_steps(column, group_indices);
  if (!counts.is_monotone(1) || (counts.increase_count > 0) != constraint.is_increasing) return {};

  std::vector<AdjacentValues> adjacent(column.size());
  for (RowIndex row = 1; row < adjacent.size(); ++row) {
    adjacent[row].group_index = group_indices[row];
    if (group_indices[row] != group_indices[row - 1]) continue;
    adjacent[row].previous_value =
        column.is_observed(row - 1) ? column.get_number(row - 1) : adjacent[row - 1].previous_value;
  }
  for (auto row = static_cast<RowIndex>(adjacent.size() - 1); row > 0; --row) {
    if (group_indices[row] != group_indices[row - 1]) continue;
    adjacent[row - 1].next_value =
        column.is_observed(row) ? column.get_number(row) : adjacent[row].next_value;
  }

  // Sorting by the column itself moves its missing cells to one end, whatever their values.
  const std::vector<RowIndex> null_rows = column.get_null_rows();
  const auto is_at_end = [&](RowIndex row) {
    return std::isnan(adjacent[row].previous_value) || std::isnan(adjacent[row].next_value);
  };
  const std::optional<std::size_t> time_column = table.series_key.time_column;
  if (time_column.value_or(constraint.column) == constraint.column &&
      2 * std::ranges::count_if(null_rows, is_at_end) > std::ssize(null_rows))
    return {};
  // Sorting by time gives an arbitrary position to a row without a time.
  if (time_column && !std::ranges::is_sorted(table.row_numbers)) {
    for (const RowIndex row : table[*time_column].get_null_rows())
      adjacent[row] = {.group_index = UINT32_MAX - row};
  }
  return adjacent;
}

}  // namespace cellfill
