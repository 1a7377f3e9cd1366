#pragma once

#include "sampler/structure.h"

namespace cellfill {

// Chooses each variable's scale, their order, and the terms of their equations, and permutes the
// variables of `rows` to that order. The variable that gains most from squares and products comes
// last, so that its relation to the others is modelled in the direction in which it is simple.
Structure search_structure(std::vector<Variable> variables, CompletedRows& rows);

}  // namespace cellfill
