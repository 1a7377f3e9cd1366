#include "sampler/structure.h"

namespace cellfill {

StructureLayout::StructureLayout(const Structure& structure) {
  for (std::size_t v = 0; v < structure.variables.size(); ++v) {
    const Variable& variable = structure.variables[v];
    std::size_t end = first_parameters.back();
    if (variable.kind == Variable::Kind::group) end += variable.get_group_count();
    for (const Equation& equation : structure.equations[v]) {
      first_coefficients.push_back(end);
      end += equation.terms.size();
      if (equation.group_variable)
        end += structure.variables[*equation.group_variable].get_group_count();
    }
    first_parameters.push_back(end);
    first_equations.push_back(first_coefficients.size());
    first_features.push_back(first_features.back() + variable.get_feature_count());
  }
}

void Structure::validate(const Schema& schema) const {
  check_model(equations.size() == variables.size());
  std::size_t feature_count = 1;  // Of the earlier variables.
  for (std::size_t v = 0; v < variables.size(); ++v) {
    const Variable& variable = variables[v];
    variable.validate(schema);
    check_model(equations[v].size() ==
                (variable.kind == Variable::Kind::numeric ? 2 : variable.get_feature_count()));
    for (const Equation& equation : equations[v]) {
      for (const auto [first, second] : equation.terms)
        check_model(first < feature_count && second < feature_count);
      const auto& group = equation.group_variable;
      check_model(!group || (*group < v && variables[*group].get_group_count() > 0));
    }
    feature_count += variable.get_feature_count();
  }
}

}  // namespace cellfill
