#include "missingness/condition.h"

#include <fmt/format.h>

#include <algorithm>

#include "text/unicode.h"

namespace cellfill {
namespace {

// `"a"`, `"a" or "b"`, or `"a", "b" or 5 other values`.
std::string format_values(const Column& column, std::span<const ValueHash> keys) {
  constexpr std::size_t max_shown_count = 3;
  const std::size_t shown_count = keys.size() > max_shown_count ? max_shown_count - 1 : keys.size();
  std::vector<ValueHash> shown_keys;
  std::vector<std::string> values;
  for (RowIndex row = 0; row < column.size() && values.size() < shown_count; ++row) {
    const ValueHash key = column.get_key(row);
    if (!std::ranges::binary_search(keys, key) || std::ranges::contains(shown_keys, key)) continue;
    shown_keys.push_back(key);
    // A typed format's empty string is already written as a pair of quotes.
    values.push_back(quote_text(column.get_text(row) == "\"\"" ? "" : column.get_text(row)));
  }
  if (shown_count < keys.size())
    values.push_back(fmt::format("{} other values", keys.size() - shown_count));
  return join_list(values, "or");
}

// A threshold with many decimals is rounded outward, as far as it still selects the same rows.
std::string format_threshold(const Column& column, double threshold, bool is_upper_bound) {
  constexpr int min_decimals = 2;
  const Field& field = column.get_field();
  if (!field.number_format) return field.format_value(threshold);
  const double sign = is_upper_bound ? 1 : -1;
  double excluded_value = kInfinity;  // The nearest one, times `sign`.
  for (const RowIndex row : column.get_observed_rows()) {
    const double value = sign * column.get_number(row);
    if (value > sign * threshold) excluded_value = std::min(excluded_value, value);
  }
  NumberFormat format = *field.number_format;
  for (int decimals = min_decimals; decimals < field.number_format->max_decimals; ++decimals) {
    const double scale = std::pow(10, decimals);
    double rounded = std::round(sign * threshold * scale) / scale;
    if (rounded < sign * threshold) rounded += 1 / scale;
    // An error of 1% keeps a small threshold recognizable.
    if (rounded >= excluded_value || rounded - (sign * threshold) > 0.01 * std::abs(threshold))
      continue;
    format.max_decimals = decimals;
    format.min_decimals = std::min(format.min_decimals, decimals);
    format.significant_digits = 0;
    return format.format_value(sign * rounded);
  }
  return field.format_value(threshold);
}

}  // namespace

bool Condition::matches_row(const Table& table, RowIndex row) const {
  const Column& cells = table[column];
  const auto starts_run_at = [&](RowIndex index) {
    return index == 0 || index == table.get_row_count() ||
           cells.get_key(index) != cells.get_key(index - 1);
  };
  switch (kind) {
    case Kind::is_null:
      return cells.is_null(row);
    case Kind::is_present:
      return !cells.is_null(row);
    case Kind::is_in:
      return std::ranges::binary_search(keys, cells.get_key(row));
    case Kind::is_not_in:
      return !cells.is_null(row) && !std::ranges::binary_search(keys, cells.get_key(row));
    case Kind::at_most:
      return cells.get_number(row) <= threshold;
    case Kind::at_least:
      return cells.get_number(row) >= threshold;
    case Kind::position_at_most:
      return static_cast<double>(table.positions[row]) <= threshold;
    case Kind::position_at_least:
      return static_cast<double>(table.positions[row]) >= threshold;
    case Kind::starts_run:
      return starts_run_at(row);
    case Kind::continues_run:
      return !starts_run_at(row);
    case Kind::ends_run:
      return starts_run_at(row + 1);
  }
  return false;
}

std::string Condition::format_clause(const Table& table) const {
  const Column& cells = table[column];
  const std::string name = truncate_for_display(cells.get_name());
  switch (kind) {
    case Kind::is_null:
      return name + " is empty";
    case Kind::is_present:
      return name + " has a value";
    case Kind::is_in:
      return name + " is " + format_values(cells, keys);
    case Kind::is_not_in:
      return name + " is not " + format_values(cells, keys);
    case Kind::at_most:
    case Kind::at_least:
      return fmt::format(
          "{} is {} or {}", name,
          truncate_for_display(format_threshold(cells, threshold, kind == Kind::at_most)),
          cells.get_field().kind == LogicalType::date
              ? (kind == Kind::at_most ? "earlier" : "later")
              : (kind == Kind::at_most ? "less" : "more"));
    case Kind::position_at_most:
      return fmt::format("the row is among the first {}",
                         fmt::group_digits(std::llround(threshold) + 1));
    case Kind::position_at_least:
      return fmt::format("the row is after the first {}",
                         fmt::group_digits(std::llround(threshold)));
    case Kind::starts_run:
      return "a new " + name + " begins";
    case Kind::continues_run:
      return name + " repeats the row above";
    case Kind::ends_run:
      return "a " + name + " ends";
  }
  return {};
}

bool matches_all(std::span<const Condition> conditions, const Table& table, RowIndex row) {
  return std::ranges::all_of(
      conditions, [&](const Condition& condition) { return condition.matches_row(table, row); });
}

std::vector<Condition> remove_implied_conditions(std::vector<Condition> conditions,
                                                 const Table& table) {
  const std::vector<RowIndex> rows = make_index_range<RowIndex>(table.get_row_count());
  for (std::ptrdiff_t i = 0; i < std::ssize(conditions) && conditions.size() > 1;) {
    std::vector<Condition> others = conditions;
    others.erase(others.begin() + i);
    const bool is_implied = std::ranges::all_of(rows, [&](RowIndex row) {
      return conditions[i].matches_row(table, row) || !matches_all(others, table, row);
    });
    if (is_implied) {
      conditions = std::move(others);
    } else {
      ++i;
    }
  }
  return conditions;
}

}  // namespace cellfill
