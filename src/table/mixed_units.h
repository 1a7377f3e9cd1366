#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

#include "table/field.h"
#include "table/raw_table.h"

namespace cellfill {

using UnitFactors = std::map<std::string, double>;  // As in Field::unit_factors.

// Makes `field`, which has a number format, parse the `cells` whose unit converts to its own by
// definition (g to kg) or by `measured_factors`, which may be relative to any unit. Adds the
// decimals that those cells need.
void add_unit_factors(Field& field, std::span<const ValueCount> cells,
                      const UnitFactors& measured_factors = {});

// Returns factors for all units of `column`, relative to its commonest one, if its numbers are
// proportional to another column in each unit and no other column predicts the unit.
UnitFactors measure_unit_factors(const RawTable& table, const Schema& schema, std::size_t column);

}  // namespace cellfill
