#include "constraints/constraint_search.h"

#include "base/parallel.h"
#include "constraints/domain_search.h"
#include "constraints/monotone.h"
#include "constraints/sum_search.h"

namespace cellfill {

ConstraintSet find_constraints(const Table& table, std::span<const ConstraintTarget> targets,
                               bool uses_row_order) {
  std::vector<bool> is_target(table.get_column_count());
  std::vector<bool> is_used(table.get_column_count());
  std::vector<const ConstraintTarget*> numeric_targets;
  for (const ConstraintTarget& target : targets) {
    if (!is_constrainable(table[target.column].get_field())) continue;
    numeric_targets.push_back(&target);
    is_target[target.column] = is_used[target.column] = true;
    for (const std::size_t column : target.feature_columns) is_used[column] = true;
  }
  if (numeric_targets.empty()) return {};
  std::vector<CodedColumn> coded_columns(table.get_column_count());
  parallel_for(coded_columns.size(), [&](std::size_t column) {
    if (is_used[column]) coded_columns[column] = CodedColumn(table[column]);
  });

  std::vector<std::optional<MonotoneConstraint>> monotones(numeric_targets.size());
  std::vector<std::optional<ValueDomain>> domains(numeric_targets.size());
  parallel_for(numeric_targets.size(), [&](std::size_t i) {
    RuleSpace space{table, coded_columns, numeric_targets[i]->feature_columns, {}};
    const std::size_t column = numeric_targets[i]->column;
    std::erase(space.columns, column);
    if (uses_row_order) monotones[i] = find_monotone_constraint(space, column);
    domains[i] = find_value_domain(space, column);
  });
  ConstraintSet constraints{.sums = find_sum_constraints(table, is_target)};
  for (auto& monotone : monotones) {
    if (monotone) constraints.monotones.push_back(std::move(*monotone));
  }
  for (auto& domain : domains) {
    if (domain) constraints.domains.push_back(std::move(*domain));
  }
  return constraints;
}

}  // namespace cellfill
