#include "sources/rules/rules.h"

#include "features/formula_search.h"
#include "sources/rules/arithmetic_sequence.h"
#include "sources/rules/category_factor.h"
#include "sources/rules/constant_column.h"
#include "sources/rules/fill_down.h"
#include "sources/rules/formula_predictor.h"
#include "sources/rules/functional_dependency.h"
#include "sources/rules/indicator_list.h"
#include "sources/rules/running_balance.h"
#include "sources/rules/small_table_dependency.h"
#include "sources/rules/small_table_line.h"

namespace cellfill {
namespace {

class RulesLearner final : public Learner {
 public:
  RulesLearner(const Table& table, bool use_order)
      : formulas_(find_formulas(table), table.get_column_count()),
        key_columns_(find_key_columns(table)),
        category_factors_(find_category_factors(table, key_columns_, formulas_)),
        indicator_lists_(find_indicator_lists(table, key_columns_)) {
    if (!use_order) return;
    running_balances_ = find_running_balances(table, key_columns_);
    pivot_layout_ = find_pivot_layout(table);
  }

  [[nodiscard]] std::vector<FitResult> fit_predictors(
      const TrainingData& data, const PriorStageResults& /*prior*/) const override {
    std::vector<FitResult> results = fit_functional_dependencies(data, key_columns_, formulas_);
    const auto add_result = [&](std::optional<FitResult> result) {
      if (result) results.push_back(std::move(*result));
    };
    add_result(fit_formula_predictor(data, formulas_));
    add_result(fit_arithmetic_sequence(data));
    add_result(fit_running_balance(data, running_balances_));
    add_result(fit_category_factor(data, category_factors_));
    add_result(fit_indicator_list(data, indicator_lists_));
    add_result(fit_fill_down(data, pivot_layout_));
    add_result(fit_constant_column(data));
    add_result(fit_small_table_dependency(data, key_columns_));
    if (formulas_.get_indices(data.target_column).empty()) add_result(fit_small_table_line(data));
    return results;
  }

 private:
  FormulaIndex formulas_;
  std::vector<KeyColumn> key_columns_;
  std::vector<CategoryFactor> category_factors_;
  std::vector<IndicatorList> indicator_lists_;
  std::vector<RunningBalance> running_balances_;
  PivotLayout pivot_layout_;
};

}  // namespace

std::unique_ptr<Learner> create_rules_learner(const Table& table, const FillOptions& options) {
  return std::make_unique<RulesLearner>(table, options.use_order);
}

}  // namespace cellfill
