#pragma once

#include "features/formula.h"
#include "predictor/learner.h"
#include "sources/rules/dependency_search.h"

namespace cellfill {

// result = input × a factor that is constant within each category, such as a unit or a currency.
struct CategoryFactor {
  std::size_t result_column = 0;
  std::size_t input_column = 0;
  std::size_t category_column = 0;
  CELLFILL_STORED(result_column, input_column, category_column)
};

// At most one for each result column. Omits the pairs of columns that a formula relates.
std::vector<CategoryFactor> find_category_factors(const Table& table,
                                                  std::span<const KeyColumn> key_columns,
                                                  const FormulaIndex& formulas);

// Predicts any of a relation's three columns. No result if none contains the target.
std::optional<FitResult> fit_category_factor(const TrainingData& data,
                                             std::span<const CategoryFactor> relations);

}  // namespace cellfill
