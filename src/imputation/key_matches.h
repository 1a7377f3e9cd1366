#pragma once

#include <span>

#include "imputation/fill_policy.h"

// Accounts for each missing cell of a column that has a lookup.
namespace cellfill {

// Sets each decision's `key_match`. If a cell stays empty for lack of a prediction and its key is
// not matched, the key's status becomes its reason.
void add_key_matches(std::span<FillDecision> decisions, const Table& table);

// The evidence for a cell that stays empty. It names the key and the lake's table.
Evidence explain_key_match(const KeyMatch& match);

}  // namespace cellfill
