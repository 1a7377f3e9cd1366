#pragma once

#include <tbb/collaborative_call_once.h>

#include <optional>
#include <span>
#include <vector>

#include "features/formula.h"
#include "missingness/missingness_model.h"
#include "missingness/rule_search.h"
#include "missingness/time_axis.h"

namespace cellfill {

// Fits the missingness models of one table's columns. Threads may share it.
//
// A model is a rule list, found by sequential covering: each rule is a short conjunction under
// which the column is nearly always missing. A rule must gain more log-likelihood than it costs to
// name among all those searched, which takes the place of a validation set.
class MissingnessLearner {
 public:
  // `table` outlives it. With `uses_position`, the rules apply only to this table's rows.
  MissingnessLearner(const Table& table, bool uses_position);

  // In a very wide table, rules refer only to `feature_columns`.
  [[nodiscard]] MissingnessModel fit_model(std::size_t target_column,
                                           std::span<const std::size_t> feature_columns) const;

 private:
  class ColumnDiagnosis;

  // Searches on the first call, as few tables need them.
  [[nodiscard]] const std::vector<Formula>& get_formulas() const;

  const Table& table_;
  bool uses_position_;
  std::vector<CodedColumn> coded_columns_;
  std::optional<TimeAxis> time_axis_;
  std::vector<std::size_t> pivot_label_columns_;  // Their blanks repeat the label above.
  // The search runs parallel tasks, with which std::call_once could deadlock.
  mutable tbb::collaborative_once_flag formulas_flag_;
  mutable std::vector<Formula> formulas_;
};

}  // namespace cellfill
