#pragma once

#include <optional>
#include <span>
#include <string>

#include "table/field.h"
#include "table/mixed_units.h"

namespace cellfill {

struct TypeHints {
  std::optional<LogicalType> kind;  // The user's override.
  DayOrder day_order = DayOrder::unknown;
  char decimal_mark = '.';
  UnitFactors measured_factors{};  // From measure_unit_factors.
};

// Sets the type, format and step of `field`, whose name is set, from its observed `cells`. Returns
// a note if they are ambiguous.
std::optional<std::string> infer_logical_type(Field& field, std::span<const ValueCount> cells,
                                              const TypeHints& hints);

}  // namespace cellfill
