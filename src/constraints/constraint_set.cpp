#include "constraints/constraint_set.h"

#include <algorithm>

namespace cellfill {
namespace {

constexpr double kClockHour = 100;
constexpr double kLastClockMinute = 59;

// `direction` is 1 to round up, and -1 to round down.
double round_to_step(double value, const Field& field, double direction) {
  double step = field.step;
  if (step == 0 && field.number_format && field.number_format->significant_digits == 0)
    step = std::pow(10.0, -field.number_format->max_decimals);
  if (step == 0) return value;
  constexpr double step_tolerance = 1e-6;
  const double step_count = std::ceil((direction * (value - field.origin) / step) - step_tolerance);
  return field.origin + (direction * step_count * step);
}

}  // namespace

double get_second_of_day(double seconds) {
  return seconds - (kSecondsPerDay * std::floor(seconds / kSecondsPerDay));
}

bool TimeOfDayRange::matches_row(const Table& table, RowIndex row) const {
  const double second = get_second_of_day(table[column].get_number(row));
  return first_second <= last_second ? second >= first_second && second <= last_second
                                     : second >= first_second || second <= last_second;
}

bool ZeroRule::matches_row(const Table& table, RowIndex row) const {
  return matches_all(conditions, table, row) &&
         (!time_range || time_range->matches_row(table, row));
}

std::vector<std::size_t> ZeroRule::get_columns() const {
  std::vector<std::size_t> columns;
  if (time_range) columns.push_back(time_range->column);
  for (const Condition& condition : conditions) columns.push_back(condition.column);
  return columns;
}

double ValueDomain::round_down(double value, const Field& field) const {
  if (!levels.empty() && value >= levels.front() && value <= levels.back())
    return *std::prev(std::ranges::upper_bound(levels, value));
  if (is_clock)
    value = std::min(value, (kClockHour * std::floor(value / kClockHour)) + kLastClockMinute);
  return round_to_step(value, field, -1);
}

double ValueDomain::round_up(double value, const Field& field) const {
  if (!levels.empty() && value >= levels.front() && value <= levels.back())
    return *std::ranges::lower_bound(levels, value);
  value = round_to_step(value, field, 1);
  if (is_clock && std::fmod(value, kClockHour) > kLastClockMinute)
    value = round_to_step(kClockHour * std::ceil(value / kClockHour), field, 1);
  return value;
}

std::set<std::size_t> ConstraintSet::get_retained_columns() const {
  std::set<std::size_t> columns;
  for (const ValueDomain& domain : domains) {
    for (const ZeroRule& rule : domain.zero_rules) columns.insert_range(rule.get_columns());
  }
  return columns;
}

void ConstraintSet::validate(const Schema& schema) const {
  const auto is_column = [&](std::size_t column) { return column < schema.size(); };
  const auto is_numeric = [&](std::size_t column) {
    return is_column(column) && schema[column].is_numeric() && schema[column].has_numbers();
  };
  for (const SumConstraint& sum : sums) {
    check_model(is_numeric(sum.total_column) && !sum.part_columns.empty() &&
                std::ranges::all_of(sum.part_columns, is_numeric));
  }
  for (const MonotoneConstraint& monotone : monotones) {
    check_model(is_numeric(monotone.column) &&
                std::ranges::all_of(monotone.group_columns, is_column));
  }
  for (const ValueDomain& domain : domains) {
    check_model(is_numeric(domain.column) && std::ranges::is_sorted(domain.levels) &&
                std::ranges::all_of(domain.levels, [](double x) { return std::isfinite(x); }));
  }
  check_model(std::ranges::all_of(get_retained_columns(), is_column));
}

}  // namespace cellfill
