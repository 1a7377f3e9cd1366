#pragma once

#include <set>
#include <span>
#include <vector>

#include "sampler/convergence.h"
#include "sampler/key_dependency.h"
#include "sampler/structure.h"

namespace cellfill {

// A distribution of whole rows, with draws of its parameters from their posterior. Immutable.
struct JointModel {
  Structure structure;
  std::vector<Parameters> parameter_draws;  // At least one.
  ConvergenceReport convergence;
  std::vector<KeyDependency> key_dependencies;
  // The columns whose masked cells it draws about as well as their ensembles, or better.
  std::set<std::size_t> drawn_columns;

  [[nodiscard]] bool is_drawn_by_ensemble(std::size_t column) const {
    return !drawn_columns.contains(column);
  }
  // Beyond the stored draws, they repeat.
  [[nodiscard]] const Parameters& get_parameters(std::size_t imputation_index) const {
    return parameter_draws[imputation_index % parameter_draws.size()];
  }
  [[nodiscard]] std::optional<std::size_t> find_variable(std::size_t column) const;
  // The columns of which it contains values.
  [[nodiscard]] std::set<std::size_t> get_retained_columns() const;

  void validate(const Schema& schema) const;
  CELLFILL_STORED(structure, parameter_draws, convergence, key_dependencies, drawn_columns)
};

// Null cells are NaN.
CompletedRows encode_rows(std::span<const Variable> variables, const Table& table,
                          std::span<const RowIndex> rows);

// Runs two chains until their convergence check passes or a limit is reached, and keeps
// `draw_count` parameter draws. It leaves `drawn_columns` empty. In a table with too many columns,
// `target_columns` have priority. Unless the user requested imputations, the limits are much lower.
JointModel fit_joint_model(const Table& table, std::span<const std::size_t> target_columns,
                           std::size_t draw_count, bool is_requested, std::uint64_t seed);

}  // namespace cellfill
