#pragma once

#include <span>

#include "constraints/constraint_set.h"

namespace cellfill {

struct ConstraintTarget {
  std::size_t column = 0;
  std::vector<std::size_t> feature_columns;  // Those that may define a group or a condition.
};

// Finds the constraints on `targets` that hold in every observed row, and are unlikely to do so by
// chance. The cost is linear in the cells, given a bounded number of feature columns.
ConstraintSet find_constraints(const Table& table, std::span<const ConstraintTarget> targets,
                               bool uses_row_order);

// The negative log-probability, in nats, that the best of `test_count` tests must exceed, so that
// at most one table in 1,000 has a false discovery of that kind.
inline double compute_min_evidence(std::size_t test_count) {
  constexpr double false_discovery_rate = 0.001;
  return std::log(static_cast<double>(test_count + 1) / false_discovery_rate);
}

inline bool is_constrainable(const Field& field) {
  return field.is_numeric() && !field.is_high_precision;
}

}  // namespace cellfill
