#pragma once

#include "cellfill/results.h"
#include "table/field.h"

namespace cellfill {

// Returns CellPatch::note for a filled cell of `field`: its confidence, if it has one, and a line
// for each piece of evidence. The last line has no final period.
std::string format_cell_note(const Explanation& explanation, const Field& field);

}  // namespace cellfill
