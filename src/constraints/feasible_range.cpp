#include "constraints/feasible_range.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "text/unicode.h"

namespace cellfill {

const ValueDomain RangeSolver::kUnrestrictedDomain;

std::size_t Bound::get_row_count() const {
  return std::visit(
      [](auto source) -> std::size_t {
        if constexpr (requires { source->row_count; }) return source->row_count;
        return 0;
      },
      constraint);
}

std::string Bound::format_text(const Table& table, std::size_t column) const {
  const auto get_name = [&](std::size_t c) { return truncate_for_display(table[c].get_name()); };
  const auto get_names = [&](const std::vector<std::size_t>& columns) {
    return columns | std::views::transform(get_name) | std::ranges::to<std::vector>();
  };
  const std::string name = get_name(column);
  const auto row_count = fmt::group_digits(get_row_count());
  if (const auto* sum = std::get_if<const SumConstraint*>(&constraint)) {
    return fmt::format("{} {} {} in all {} rows that have them",
                       fmt::join(get_names((*sum)->part_columns), " + "),
                       (*sum)->is_equality ? "=" : "≤", get_name((*sum)->total_column), row_count);
  }
  if (const auto* monotone = std::get_if<const MonotoneConstraint*>(&constraint)) {
    const std::string groups = join_list(get_names((*monotone)->group_columns), "and");
    return fmt::format("{} never {} from row to row{}{}, in {} steps", name,
                       (*monotone)->is_increasing ? "decreases" : "increases",
                       groups.empty() ? "" : " within one ", groups, row_count);
  }
  if (const auto* rule = std::get_if<const ZeroRule*>(&constraint))
    return fmt::format("{} is zero in all {} rows where {}", name, row_count, (*rule)->clause);
  if (const auto* domain = std::get_if<const ValueDomain*>(&constraint)) {
    std::vector<std::string> clauses;
    for (const ZeroRule& rule : (*domain)->zero_rules) clauses.push_back(rule.clause);
    return fmt::format("{} is zero only where {}", name, join_list(clauses, "or"));
  }
  return name + " is limited to its given range";
}

double FeasibleRange::find_nearest_value(double value, const ValueDomain& domain,
                                         const Field& field) const {
  value = std::min(std::max(value, lower.value), upper.value);
  double nearest = kNaN;
  for (const double rounded : {domain.round_down(value, field), domain.round_up(value, field)}) {
    const std::string text = field.format_value(rounded);
    const double candidate = field.parse(text);
    if (contains(candidate) && !field.is_sentinel(text) &&
        !(std::abs(nearest - value) <= std::abs(candidate - value)))
      nearest = candidate;
  }
  return nearest;
}

RangeSolver::RangeSolver(const ConstraintSet& constraints, const Table& table,
                         std::optional<std::size_t> only_column)
    : table_(table) {
  if (only_column) columns_.try_emplace(*only_column);
  for (const SumConstraint& sum : constraints.sums) {
    columns_[sum.total_column].sums.push_back(&sum);
    for (const std::size_t column : sum.part_columns) columns_[column].sums.push_back(&sum);
  }
  for (const MonotoneConstraint& monotone : constraints.monotones) {
    if (only_column && monotone.column != only_column) continue;
    ColumnState& state = columns_[monotone.column];
    state.monotone = &monotone;
    state.adjacent_values = find_adjacent_values(monotone, table);
  }
  for (const ValueDomain& domain : constraints.domains) columns_[domain.column].domain = &domain;
}

double RangeSolver::get_value(RowIndex row, std::size_t column, bool includes_fills) const {
  const double value = table_[column].get_number(row);
  if (!includes_fills || !std::isnan(value)) return value;
  const ColumnState& state = columns_.at(column);
  return state.last_filled_row == row ? state.last_fill : kNaN;
}

void RangeSolver::apply_sum(const SumConstraint& sum, RowIndex row, std::size_t column,
                            bool includes_fills, FeasibleRange& range) const {
  double known_sum = 0;
  bool are_others_known = true;
  for (const std::size_t part : sum.part_columns) {
    if (part == column) continue;
    const double value = get_value(row, part, includes_fills);
    are_others_known = are_others_known && !std::isnan(value);
    known_sum += std::isnan(value) ? 0 : value;
  }
  const bool is_determined = sum.is_equality && are_others_known;
  const bool has_several_parts = sum.part_columns.size() > 1;
  const double total =
      column == sum.total_column ? known_sum : get_value(row, sum.total_column, includes_fills);
  range.rounding_error = std::fmax(range.rounding_error, compute_rounding_error(total));
  if (column == sum.total_column) {
    if (has_several_parts || are_others_known) range.raise_lower({known_sum, &sum});
    if (is_determined) range.reduce_upper({known_sum, &sum});
    return;
  }
  range.reduce_upper({total - known_sum, &sum});
  if (has_several_parts) range.raise_lower({0, &sum});
  if (is_determined) range.raise_lower({total - known_sum, &sum});
}

void RangeSolver::apply_zero_rules(const ValueDomain& domain, RowIndex row,
                                   FeasibleRange& range) const {
  bool is_positive = domain.min_positive_value > 0;
  for (const ZeroRule& rule : domain.zero_rules) {
    if (rule.matches_row(table_, row)) {
      range.raise_lower({0, &rule});
      range.reduce_upper({0, &rule});
      return;
    }
    is_positive = is_positive && std::ranges::all_of(rule.get_columns(), [&](std::size_t column) {
                    return table_[column].is_observed(row);
                  });
  }
  // The observed minimum is no limit itself: a smaller positive value is possible.
  const double step = table_[domain.column].get_field().step;
  if (is_positive) range.raise_lower({step > 0 ? step : domain.min_positive_value, &domain});
}

FeasibleRange RangeSolver::compute_range(RowIndex row, std::size_t column,
                                         bool includes_fills) const {
  const ColumnState& state = columns_.at(column);
  FeasibleRange range;
  apply_zero_rules(*state.domain, row, range);
  for (const SumConstraint* sum : state.sums) apply_sum(*sum, row, column, includes_fills, range);
  if (!state.adjacent_values.empty()) {
    const AdjacentValues& adjacent = state.adjacent_values[row];
    const bool follows_fill =
        includes_fills &&
        state.adjacent_values[state.last_filled_row].group_index == adjacent.group_index;
    const bool is_increasing = state.monotone->is_increasing;
    for (const double value : {adjacent.previous_value, follows_fill ? state.last_fill : kNaN}) {
      is_increasing ? range.raise_lower({value, state.monotone})
                    : range.reduce_upper({value, state.monotone});
    }
    is_increasing ? range.reduce_upper({adjacent.next_value, state.monotone})
                  : range.raise_lower({adjacent.next_value, state.monotone});
  }
  range.raise_lower({table_[column].get_field().low, {}});
  range.reduce_upper({table_[column].get_field().high, {}});
  return range;
}

void RangeSolver::record_fill(RowIndex row, std::size_t column, double value) {
  ColumnState& state = columns_.at(column);
  state.last_filled_row = row;
  state.last_fill = value;
}

}  // namespace cellfill
