#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/xlsx/worksheet.h"

// The references of a formula in A1 notation. Nothing here evaluates a formula.
namespace cellfill {

struct FormulaInputs {
  std::vector<CellRange> ranges;          // On the formula's own sheet.
  std::vector<std::string> column_names;  // Of table references to the formula's own row.
  bool has_references = false;            // False for arithmetic on constants, such as =12+30.
  bool calls_sum = false;                 // SUM, SUBTOTAL or AGGREGATE, which skip text cells.
  bool is_addition = false;               // Nothing but references and plus signs.
};

// Returns the inputs that `formula` has when it is copied to `address`.
FormulaInputs find_formula_inputs(const Worksheet::Formula& formula, CellAddress address);

// Returns the text of `formula` when it is copied to `address`, or nullopt if a relative reference
// would leave the sheet.
std::optional<std::string> copy_formula(const Worksheet::Formula& formula, CellAddress address);

}  // namespace cellfill
