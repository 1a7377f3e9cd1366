#pragma once

#include <map>
#include <variant>

#include "constraints/constraint_set.h"
#include "constraints/monotone.h"

namespace cellfill {

// A limit on a cell's value, and the constraint that sets it. A ValueDomain stands for its
// min_positive_value.
struct Bound {
  double value = 0;
  std::variant<std::monostate, const SumConstraint*, const MonotoneConstraint*, const ZeroRule*,
               const ValueDomain*>
      constraint;

  // The number of observed rows that support it, or 0 if that is not recorded.
  [[nodiscard]] std::size_t get_row_count() const;
  // A sentence on the constraint of `column`, for the evidence.
  [[nodiscard]] std::string format_text(const Table& table, std::size_t column) const;
};

struct FeasibleRange {
  Bound lower{-kInfinity, {}};
  Bound upper{kInfinity, {}};
  double rounding_error = 0;

  // These two ignore a bound whose value is NaN.
  void raise_lower(const Bound& bound) {
    if (bound.value > lower.value) lower = bound;
  }
  void reduce_upper(const Bound& bound) {
    if (bound.value < upper.value) upper = bound;
  }
  [[nodiscard]] bool contains(double value) const {
    return value >= lower.value - rounding_error && value <= upper.value + rounding_error;
  }
  // NaN if the range contains no value that the column can take.
  [[nodiscard]] double find_nearest_value(double value, const ValueDomain& domain,
                                          const Field& field) const;
  // Mirrors a value at the limit that it exceeds, so that random values do not pile up there.
  [[nodiscard]] double reflect_value(double value) const {
    if (value < lower.value) return (2 * lower.value) - value;
    return value > upper.value ? (2 * upper.value) - value : value;
  }
};

// Computes the values that a table's missing cells can take. Cells are visited by ascending row.
class RangeSolver {
 public:
  // Both arguments outlive the solver.
  // With `only_column`, it serves that column alone, whether or not it has constraints.
  RangeSolver(const ConstraintSet& constraints, const Table& table,
              std::optional<std::size_t> only_column = std::nullopt);

  [[nodiscard]] bool is_constrained(std::size_t column) const { return columns_.contains(column); }
  // These require is_constrained(column).
  [[nodiscard]] const ValueDomain& get_domain(std::size_t column) const {
    return *columns_.at(column).domain;
  }
  // The range that the observed cells imply and, with `includes_fills`, the recorded fills.
  [[nodiscard]] FeasibleRange compute_range(RowIndex row, std::size_t column,
                                            bool includes_fills) const;
  void record_fill(RowIndex row, std::size_t column, double value);

 private:
  struct ColumnState {
    std::vector<const SumConstraint*> sums;
    const MonotoneConstraint* monotone = nullptr;
    std::vector<AdjacentValues> adjacent_values;
    const ValueDomain* domain = &kUnrestrictedDomain;
    RowIndex last_filled_row = 0;
    double last_fill = kNaN;
  };
  static const ValueDomain kUnrestrictedDomain;

  [[nodiscard]] double get_value(RowIndex row, std::size_t column, bool includes_fills) const;
  void apply_sum(const SumConstraint& sum, RowIndex row, std::size_t column, bool includes_fills,
                 FeasibleRange& range) const;
  void apply_zero_rules(const ValueDomain& domain, RowIndex row, FeasibleRange& range) const;

  const Table& table_;
  std::map<std::size_t, ColumnState> columns_;
};

}  // namespace cellfill
