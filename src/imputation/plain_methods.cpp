#include "imputation/plain_methods.h"

#include <algorithm>
#include <cmath>

#include "text/unicode.h"

namespace cellfill {
namespace {

using Method = ColumnSettings::Method;

constexpr const char* kPolicySource = "policy";
constexpr const char* kNoGroupReason = "the row has no group";

// The distance is in time if both neighbors and the row have one, and else in rows of the group.
double compute_interpolation_weight(const Table& table, RowIndex previous_row, RowIndex row,
                                    RowIndex next_row, std::span<const RowIndex> group_rows) {
  if (const auto time_column = table.series_key.time_column) {
    const Column& time = table[*time_column];
    const double weight = (time.get_number(row) - time.get_number(previous_row)) /
                          (time.get_number(next_row) - time.get_number(previous_row));
    if (weight >= 0 && weight <= 1) return weight;
  }
  const auto get_rank = [&](RowIndex other) { return std::ranges::lower_bound(group_rows, other); };
  return divide_or_zero(get_rank(row) - get_rank(previous_row),
                        get_rank(next_row) - get_rank(previous_row));
}

}  // namespace

NeighborFiller::NeighborFiller(const ColumnSettings& settings, const Table& table,
                               std::size_t column)
    : settings_(settings), table_(table), column_(table[column]) {
  for (RowIndex row = 0; row < table.get_row_count(); ++row) {
    const std::optional<ValueHash> group = settings.hash_group(table, row);
    if (!group) continue;
    groups_[*group].all.push_back(row);
    if (column_.is_observed(row)) groups_[*group].observed.push_back(row);
  }
}

void NeighborFiller::fill_cell(RowIndex row, FillDecision& decision) const {
  const std::optional<ValueHash> group_hash = settings_.hash_group(table_, row);
  if (!group_hash) {
    decision.reason = kNoGroupReason;
    return;
  }
  const GroupRows& group = groups_.at(*group_hash);
  const Field& field = column_.get_field();
  const auto next = std::ranges::upper_bound(group.observed, row);
  if (next == group.observed.begin()) {
    decision.reason = "no earlier row has a value";
  } else if (settings_.method == Method::forward) {
    decision.fill_as_instructed(
        field, std::string(column_.get_text(next[-1])),
        {kPolicySource, "the last value before it", {table_.row_numbers[next[-1]]}});
  } else if (next == group.observed.end()) {
    decision.reason = "no later row has a value";
  } else {
    const double value =
        std::lerp(column_.get_number(next[-1]), column_.get_number(*next),
                  compute_interpolation_weight(table_, next[-1], row, *next, group.all));
    decision.fill_as_instructed(field, field.format_value(value),
                                {kPolicySource,
                                 "on the straight line between the values before and after it",
                                 {table_.row_numbers[next[-1]], table_.row_numbers[*next]}});
  }
}

void apply_plain_method(const ColumnSettings& settings, const Table& table,
                        std::span<FillDecision* const> cells) {
  if (cells.empty()) return;
  const Column& column = table[cells[0]->ensemble->get_column()];
  std::optional<NeighborFiller> filler;
  if (settings.uses_neighbors()) filler.emplace(settings, table, cells[0]->ensemble->get_column());
  const std::string description =
      settings.method == Method::constant
          ? "the value that the policy sets"
          : std::string(settings.method == Method::median ? "the median"
                                                          : "the most common value") +
                (settings.group_columns.empty() ? " of the column" : " of the row's group");
  for (FillDecision* cell : cells) {
    cell->is_instructed = true;
    const std::optional<ValueHash> group = settings.hash_group(table, cell->row);
    if (settings.fill == ColumnSettings::Fill::never || settings.method == Method::none) {
      cell->reason = "the policy never fills this column";
    } else if (filler) {
      filler->fill_cell(cell->row, *cell);
    } else if (!group) {
      cell->reason = kNoGroupReason;
    } else if (const auto value = settings.values_by_group.find(*group);
               value != settings.values_by_group.end()) {
      cell->fill_as_instructed(column.get_field(), value->second, {kPolicySource, description, {}});
    } else {
      cell->reason = "no row of its kind has a value";
    }
  }
}

}  // namespace cellfill
