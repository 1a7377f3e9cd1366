#pragma once

#include "features/formula.h"
#include "predictor/learner.h"
#include "sources/rules/dependency_search.h"

namespace cellfill {

// Predicts the value that the observed rows with the same key have. A dependency need hold only for
// some key values, if their own rows identify them.
std::vector<FitResult> fit_functional_dependencies(const TrainingData& data,
                                                   std::span<const KeyColumn> key_columns,
                                                   const FormulaIndex& formulas);

// The evidence that the rows with the same `key_columns` as `row` have `value`.
Evidence explain_dependency(const Table& table, std::span<const std::size_t> key_columns,
                            RowIndex row, const RuleSupport& support, std::string_view value);

}  // namespace cellfill
