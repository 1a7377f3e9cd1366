#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "missingness/condition.h"

namespace cellfill {

// The sum of `part_columns` is at most `total_column`. With one part this is an order between two
// columns. With more, no part is negative.
struct SumConstraint {
  std::vector<std::size_t> part_columns;
  std::size_t total_column = 0;
  bool is_equality = false;
  std::size_t row_count = 0;  // The observed rows on which it was tested.

  CELLFILL_STORED(part_columns, total_column, is_equality, row_count)
};

// A column never decreases, or never increases, along consecutive rows of one group.
struct MonotoneConstraint {
  std::size_t column = 0;
  std::vector<std::size_t> group_columns;  // Empty for the whole table.
  bool is_increasing = true;
  std::size_t row_count = 0;

  CELLFILL_STORED(column, group_columns, is_increasing, row_count)
};

// An inclusive range of a date column's time of day, in seconds. It wraps at midnight.
struct TimeOfDayRange {
  std::size_t column = 0;
  double first_second = 0;
  double last_second = 0;

  [[nodiscard]] bool matches_row(const Table& table, RowIndex row) const;
  CELLFILL_STORED(column, first_second, last_second)
};

double get_second_of_day(double seconds);

// A column is exactly zero in the rows that match all `conditions` and `time_range`.
struct ZeroRule {
  std::vector<Condition> conditions;
  std::optional<TimeOfDayRange> time_range;
  std::string clause;  // `plan is "free"`.
  std::size_t row_count = 0;

  [[nodiscard]] bool matches_row(const Table& table, RowIndex row) const;
  [[nodiscard]] std::vector<std::size_t> get_columns() const;
  CELLFILL_STORED(conditions, time_range, clause, row_count)
};

// Describes a column in which most values are zero.
struct ZeroInflation {
  double zero_fraction = 0;
  double median_magnitude = 0;      // Of the other values.
  double negligible_magnitude = 0;  // Replacing a smaller estimate by zero costs almost nothing.

  // A mean is the probability of a nonzero value times its magnitude. The result is capped at
  // `zero_fraction`, because a mean near zero is too noisy to support more.
  [[nodiscard]] double estimate_zero_probability(double mean) const {
    return std::min(zero_fraction, 1 - divide_or_zero(std::abs(mean), median_magnitude));
  }
  CELLFILL_STORED(zero_fraction, median_magnitude, negligible_magnitude)
};

// The values that a numeric column can take, beyond its field's step size.
struct ValueDomain {
  std::size_t column = 0;
  std::vector<double> levels;  // Ascending. If not empty, no value lies between two of them.
  bool is_clock = false;       // Integers that are hours and minutes: 1959 is followed by 2000.
  std::vector<ZeroRule> zero_rules;
  // Positive if the rules cover every zero: the minimum of the rows that match none.
  double min_positive_value = 0;
  std::optional<ZeroInflation> zero_inflation;

  // The nearest valid value that is at most, or at least, `value`.
  [[nodiscard]] double round_down(double value, const Field& field) const;
  [[nodiscard]] double round_up(double value, const Field& field) const;
  CELLFILL_STORED(column, levels, is_clock, zero_rules, min_positive_value, zero_inflation)
};

// What every observed row of a table satisfies. All constrained columns are numeric.
struct ConstraintSet {
  std::vector<SumConstraint> sums;
  std::vector<MonotoneConstraint> monotones;  // At most one for each column, as are the domains.
  std::vector<ValueDomain> domains;

  // The columns of which the zero rules contain values.
  [[nodiscard]] std::set<std::size_t> get_retained_columns() const;
  void validate(const Schema& schema) const;
  CELLFILL_STORED(sums, monotones, domains)
};

// The absolute error that adding decimal fractions of this magnitude can cause.
inline double compute_rounding_error(double magnitude) { return 1e-14 * std::abs(magnitude); }

}  // namespace cellfill
