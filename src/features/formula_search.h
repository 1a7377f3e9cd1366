#pragma once

#include "features/formula.h"

namespace cellfill {

// Returns the formulas that hold, up to the result's rounding, on nearly all rows that have their
// columns.
std::vector<Formula> find_formulas(const Table& table);

// Rounds `value` to `digits` significant decimal digits.
double round_to_digits(double value, int digits);
// The unit to which a numeric field's values are rounded: 0.01 for two decimals.
double get_last_digit_unit(const Field& field);

}  // namespace cellfill
