#include "imputation/constraint_enforcement.h"

#include <algorithm>
#include <ranges>

#include "constraints/feasible_range.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr const char* kConstraintSource = "constraints";

// Applies the constraints to one cell.
class CellEnforcer {
 public:
  CellEnforcer(FillDecision& decision, const RangeSolver& solver, const Table& table,
               const FillPolicy& policy)
      : decision_(decision),
        table_(table),
        policy_(policy),
        column_(decision.ensemble->get_column()),
        field_(table[column_].get_field()),
        domain_(solver.get_domain(column_)),
        observed_range_(solver.compute_range(decision.row, column_, false)),
        range_(solver.compute_range(decision.row, column_, true)) {}

  void enforce() {
    if (decision_.is_instructed) return;
    const Prediction& prediction = decision_.prediction;
    // A value that was looked up or derived is correct or wrong, and is never adjusted.
    const bool is_fixed = decision_.is_filled && prediction.form == Prediction::Form::exact &&
                          decision_.ensemble->is_looked_up_or_derived(prediction);
    if (!is_fixed && fill_determined_value()) return;
    if (!decision_.is_filled) return;
    if (!is_fixed) replace_probable_zero();

    const double value = prediction.number;
    const bool is_in_range = range_.contains(value);
    const bool has_value_set = domain_.is_clock || !domain_.levels.empty();
    if (!is_in_range || (has_value_set && prediction.form == Prediction::Form::estimate)) {
      const double feasible_value = is_fixed ? kNaN : find_nearest_feasible_value(value);
      if (feasible_value != value) {
        const Bound& bound = value < range_.lower.value ? range_.lower : range_.upper;
        set_evidence(is_in_range ? describe_value_set() : bound.format_text(table_, column_));
        std::isnan(feasible_value) ? withdraw_fill("it would break a constraint of the table")
                                   : move_value(feasible_value);
      }
    }
    if (decision_.is_filled) clip_interval();
  }

 private:
  void set_evidence(std::string text) {
    decision_.constraint_evidence = {.source = kConstraintSource, .text = std::move(text)};
  }

  [[nodiscard]] std::string describe_value_set() const {
    return truncate_for_display(field_.name) +
           (domain_.is_clock ? " is always a time in hours and minutes"
                             : " takes only " + std::to_string(domain_.levels.size()) + " values");
  }

  void withdraw_fill(std::string reason) {
    decision_.is_filled = false;
    decision_.source_name.clear();
    decision_.reason = std::move(reason);
  }

  [[nodiscard]] double find_nearest_feasible_value(double value) const {
    return range_.find_nearest_value(value, domain_, field_);
  }

  void assign_value(Prediction& prediction, double value) const {
    prediction.number = value;
    prediction.text = field_.format_value(value);
    prediction.is_seen_value = prediction.is_copied = false;
  }

  // An estimate keeps its confidence, because the projection onto a range that contains the true
  // value does not increase its error. An exact value's confidence says nothing of another value.
  void move_value(double value) {
    Prediction& prediction = decision_.prediction;
    assign_value(prediction, value);
    if (prediction.form == Prediction::Form::estimate) return;
    const FillPolicy::ColumnPolicy& column = policy_.columns[column_];
    prediction.form = Prediction::Form::estimate;
    prediction.confidence = std::min(1 - prediction.confidence, column.median_confidence);
    prediction.supporting_candidates.clear();
    decision_.tolerance = column.tolerance.compute_distance(value);
    decision_.source_name = kConstraintSource;
    if (prediction.confidence < column.min_confidence.value_or(0) || column.is_exact_only)
      withdraw_fill("it would break a constraint of the table");
  }

  // Replaces the decision by an exact value, if the policy accepts that.
  bool fill_exact_value(Prediction prediction, double value, std::string evidence) {
    prediction.form = Prediction::Form::exact;
    prediction.beats_baseline = true;
    const bool is_derived = prediction.is_copied;
    assign_value(prediction, value);
    prediction.is_copied = is_derived;
    FillDecision decision = decide_fill(*decision_.ensemble, decision_.row,
                                        {.prediction = std::move(prediction)}, policy_);
    if (!decision.is_filled) return false;
    decision_ = std::move(decision);
    decision_.source_name = kConstraintSource;
    set_evidence(std::move(evidence));
    return true;
  }

  // Fills a cell for which the observed cells leave one value, unless its value may not exist.
  bool fill_determined_value() {
    const auto& [lower, upper, rounding_error] = observed_range_;
    const std::size_t row_count = std::min(lower.get_row_count(), upper.get_row_count());
    if (row_count == 0 || upper.value - lower.value > rounding_error ||
        decision_.missingness_rule != nullptr ||
        (!decision_.is_filled && decision_.constraint != Constraint::none))
      return false;
    const double value = find_nearest_feasible_value(upper.value);
    const double confidence = divide_or_zero(row_count + 1, row_count + 2);  // Laplace's rule.
    const Prediction& current = decision_.prediction;
    if (std::isnan(value) ||
        (decision_.is_filled && current.number == value && current.form == Prediction::Form::exact))
      return false;
    return fill_exact_value(
        {.is_copied = true, .confidence = confidence, .lower_bound = value, .upper_bound = value},
        value, upper.format_text(table_, column_));
  }

  // The mean of a mostly-zero column is a small value that few rows have. With --fill-all, which
  // minimizes the squared error, only a negligible one is replaced.
  void replace_probable_zero() {
    const Prediction& estimate = decision_.prediction;
    const std::optional<ZeroInflation>& inflation = domain_.zero_inflation;
    if (!inflation || estimate.form != Prediction::Form::estimate || estimate.number == 0 ||
        !range_.contains(0) ||
        (policy_.columns[column_].fill_all &&
         std::abs(estimate.number) > inflation->negligible_magnitude))
      return;
    // An interval that is far from zero predicts a small value, and not a mixture with zero.
    const double interval_width = estimate.upper_bound - estimate.lower_bound;
    const double probability = decision_.zero_probability.value_or(
        std::abs(estimate.number) <= interval_width
            ? inflation->estimate_zero_probability(estimate.number)
            : 0);
    if (probability <= 0.5) return;
    fill_exact_value({.confidence = probability,
                      .lower_bound = std::min(estimate.lower_bound, 0.0),
                      .upper_bound = std::max(estimate.upper_bound, 0.0)},
                     0, truncate_for_display(field_.name) + " is zero in most rows like this one");
  }

  // Other fills are uncertain, so only observed cells limit the interval.
  void clip_interval() {
    Prediction& prediction = decision_.prediction;
    if (const double limit = observed_range_.lower.value;
        prediction.lower_bound < limit || domain_.is_clock) {
      prediction.lower_bound =
          field_.round_to_format(domain_.round_up(std::max(prediction.lower_bound, limit), field_));
    }
    if (const double limit = observed_range_.upper.value;
        prediction.upper_bound > limit || domain_.is_clock) {
      prediction.upper_bound = field_.round_to_format(
          domain_.round_down(std::min(prediction.upper_bound, limit), field_));
    }
    prediction.lower_bound = std::fmin(prediction.lower_bound, prediction.number);
    prediction.upper_bound = std::fmax(prediction.upper_bound, prediction.number);
  }

  FillDecision& decision_;
  const Table& table_;
  const FillPolicy& policy_;
  std::size_t column_;
  const Field& field_;
  const ValueDomain& domain_;
  FeasibleRange observed_range_;
  FeasibleRange range_;  // It also respects the fills so far.
};

// Exact values come first, then estimates by ascending error.
std::pair<RowIndex, double> get_enforcement_rank(const FillDecision* decision) {
  const Prediction& prediction = decision->prediction;
  if (decision->is_instructed) return {decision->row, -kInfinity};
  if (prediction.form == Prediction::Form::exact) return {decision->row, -prediction.confidence};
  return {decision->row,
          std::isnan(prediction.expected_error) ? kInfinity : prediction.expected_error};
}

}  // namespace

void enforce_constraints(const ConstraintSet& constraints, const Table& table,
                         std::span<FillDecision* const> decisions, const FillPolicy& policy) {
  RangeSolver solver(constraints, table);
  std::vector<std::pair<std::pair<RowIndex, double>, std::size_t>> ranked_indices;
  for (std::size_t i = 0; i < decisions.size(); ++i) {
    const FillDecision* decision = decisions[i];
    if (solver.is_constrained(decision->ensemble->get_column()) &&
        !(decision->is_filled && std::isnan(decision->prediction.number)))
      ranked_indices.emplace_back(get_enforcement_rank(decision), i);
  }
  std::ranges::stable_sort(ranked_indices,
                           [](const auto& a, const auto& b) { return a.first < b.first; });
  for (const auto& [rank, index] : ranked_indices) {
    FillDecision* decision = decisions[index];
    CellEnforcer(*decision, solver, table, policy).enforce();
    if (decision->is_filled) {
      solver.record_fill(decision->row, decision->ensemble->get_column(),
                         decision->prediction.number);
    }
  }
}

}  // namespace cellfill
