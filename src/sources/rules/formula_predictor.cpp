#include "sources/rules/formula_predictor.h"

#include <fmt/format.h>

#include <algorithm>

#include "serialization/archive.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxLinkedFormulaCount = 12;  // Bounds the cost for each cell.

// The formulas with the target column, then those that share a column with an earlier one.
std::vector<Formula> find_linked_formulas(const FormulaIndex& formulas, std::size_t target_column) {
  std::vector<Formula> linked;
  std::vector<std::size_t> linked_indices;
  std::vector<std::size_t> queue{target_column};
  for (std::size_t i = 0; i < queue.size(); ++i) {
    for (const std::size_t index : formulas.get_indices(queue[i])) {
      if (linked.size() == kMaxLinkedFormulaCount) return linked;
      if (std::ranges::contains(linked_indices, index)) continue;
      linked_indices.push_back(index);
      linked.push_back(formulas[index]);
      queue.append_range(formulas[index].get_columns());
    }
  }
  return linked;
}

class FormulaPredictor final : public Predictor {
 public:
  FormulaPredictor() = default;
  FormulaPredictor(std::vector<Formula> formulas, std::size_t target_column,
                   bool ignores_zero_products)
      : formulas_(std::move(formulas)),
        target_column_(target_column),
        ignores_zero_products_(ignores_zero_products) {
    for (const Formula& formula : formulas_) formula_columns_.push_back(formula.get_columns());
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    // An input that is solved from a rounded result may be only approximate.
    return {{.name = "formula", .kind = OutputKind::copied_value, .prior = 7, .is_rule = true},
            {.name = "formula, roughly", .kind = OutputKind::point_estimate},
            {.name = "its formula lacks another value",
             .kind = OutputKind::no_value,
             .constraint = Constraint::missing_dependency}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch;
    std::vector<double> values(request.table.get_column_count());
    const bool is_result =
        std::ranges::contains(formulas_, target_column_, &Formula::result_column);
    for (const RowIndex row : request.rows) {
      CandidateList& candidates = batch.emplace_back();
      if (!solve_row(request.table, row, values).empty()) {
        candidates.push_back(
            {.output_index = kExact, .score = 1, .number = values[target_column_]});
        candidates.push_back({.output_index = kEstimate, .number = values[target_column_]});
      } else if (is_result) {
        candidates.push_back({.output_index = kMissingInput});
      }
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    std::vector<double> values(table.get_column_count());
    const std::vector<Step> steps = solve_row(table, row, values);
    if (steps.empty()) {
      // An input is missing in `table`: it was filled first, or it is still missing.
      const auto formula = std::ranges::find(formulas_, target_column_, &Formula::result_column);
      return {.text = (formula == formulas_.end() ? formulas_[0] : *formula).format_text(table) +
                      (candidate.output_index == kMissingInput
                           ? ""
                           : ", with the values filled in this row")};
    }
    Evidence evidence;
    for (const auto [formula_index, column] : steps) {
      const Formula& formula = formulas_[formula_index];
      if (column != target_column_ &&
          !std::ranges::contains(formula_columns_[steps.back().formula_index], column))
        continue;
      evidence.text +=
          fmt::format("{}{}, as in {} of {} rows tested", evidence.text.empty() ? "" : "; then ",
                      formula.format_text(table), formula.match_count, formula.tested_count);
    }
    return evidence;
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column && !formulas_.empty() &&
                std::ranges::equal(formulas_, formula_columns_, {}, &Formula::get_columns));
    for (const auto& columns : formula_columns_)
      check_model(std::ranges::max(columns) < shape.schema.size());
  }

  CELLFILL_STORED(formulas_, formula_columns_, target_column_, kEndOfFormat1,
                  ignores_zero_products_)

 private:
  enum Output : std::uint8_t { kExact, kEstimate, kMissingInput };
  static constexpr std::size_t kMaxPassCount = 4;  // Saved models' fills depend on it.

  struct Step {
    std::size_t formula_index;
    std::size_t column;
  };

  // A spreadsheet computes a product of 0 from a blank input, which is no evidence that the input
  // is 0.
  [[nodiscard]] bool is_blank_as_zero(const Formula& formula, std::size_t column, double value,
                                      std::span<const double> values) const {
    return ignores_zero_products_ && column != formula.result_column && value == 0 &&
           values[formula.result_column] == 0;
  }

  // Computes the row's missing values into `values` until it reaches the target. Returns no steps
  // if it does not.
  std::vector<Step> solve_row(const Table& table, RowIndex row, std::vector<double>& values) const {
    for (const auto& columns : formula_columns_) {
      for (const std::size_t column : columns)
        values[column] = column == target_column_ ? kNaN : table[column].get_number(row);
    }
    const auto is_unknown = [&](std::size_t column) { return std::isnan(values[column]); };
    std::vector<Step> steps;
    for (std::size_t pass = 0; pass < kMaxPassCount; ++pass) {
      for (std::size_t f = 0; f < formulas_.size(); ++f) {
        if (std::ranges::count_if(formula_columns_[f], is_unknown) != 1) continue;
        const std::size_t column = *std::ranges::find_if(formula_columns_[f], is_unknown);
        const double value = formulas_[f].solve_for(column, values);
        if (std::isnan(value) || is_blank_as_zero(formulas_[f], column, value, values)) continue;
        values[column] =
            column == target_column_ ? value : table[column].get_field().round_to_format(value);
        steps.push_back({f, column});
        if (column == target_column_) return steps;
      }
    }
    return {};
  }

  std::vector<Formula> formulas_;
  std::vector<std::vector<std::size_t>> formula_columns_;  // By formula.
  std::size_t target_column_ = 0;
  bool ignores_zero_products_ = false;  // The target has no observed 0.
};

}  // namespace

std::optional<FitResult> fit_formula_predictor(const TrainingData& data,
                                               const FormulaIndex& formulas) {
  std::vector<Formula> linked = find_linked_formulas(formulas, data.target_column);
  if (linked.empty()) return std::nullopt;
  const bool has_zero = data.labels.find(data.get_target_field().hash_value("0", 0)) != kNoLabel;
  return validate_with_mask(data, std::make_shared<const FormulaPredictor>(
                                      std::move(linked), data.target_column, !has_zero));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(FormulaPredictor, "FormulaSolver")
