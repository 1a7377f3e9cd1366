#pragma once

#include <string>
#include <vector>

#include "missingness/condition.h"
#include "predictor/candidate.h"

namespace cellfill {

// Describes rows whose missing cell is not recoverable.
struct MissingnessRule {
  std::vector<Condition> conditions;  // All must hold. Without any, every row matches.
  // Either not_applicable, or unobserved_group for an unsupported cell.
  Constraint constraint = Constraint::unobserved_group;
  std::string reason;   // A few words, for the summary and the evidence.
  std::string finding;  // What follows "NAME is": `empty in all 62 rows where married is "no"`.

  CELLFILL_STORED(conditions, constraint, reason, finding)
};

// Sorts one column's missing cells into not applicable, unsupported and recoverable.
struct MissingnessModel {
  std::vector<MissingnessRule> rules;  // The first match applies.

  // Null if the row's cell is recoverable.
  [[nodiscard]] const MissingnessRule* find_rule(const Table& table, RowIndex row) const {
    const auto rule = std::ranges::find_if(rules, [&](const MissingnessRule& candidate) {
      return matches_all(candidate.conditions, table, row);
    });
    return rule == rules.end() ? nullptr : &*rule;
  }

  void validate(std::size_t column_count) const {
    for (const MissingnessRule& rule : rules) {
      for (const Condition& condition : rule.conditions)
        check_model(condition.column < column_count);
    }
  }
  CELLFILL_STORED(rules)
};

}  // namespace cellfill
