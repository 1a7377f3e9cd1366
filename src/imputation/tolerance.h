#pragma once

#include <span>
#include <string>

#include <optional>
#include <vector>

#include "table/label_encoder.h"

namespace cellfill {

// The distance from the true value within which an estimate counts as correct.
struct Tolerance {
  double amount =
      0;  // In the field's unit, which is seconds for a date, or a fraction of the value.
  bool is_relative = false;

  [[nodiscard]] double compute_distance(double value) const {
    return is_relative ? amount * std::abs(value) : amount;
  }
};

// A tenth of the observed values' interquartile range, and at least half the field's step size.
Tolerance compute_default_tolerance(const Field& field, const LabelEncoder& labels);

// Parses FillOptions::tolerances, and returns an entry for each field. Throws UsageError.
std::vector<std::optional<Tolerance>> parse_tolerances(std::span<const std::string> settings,
                                                       const Schema& schema);

}  // namespace cellfill
