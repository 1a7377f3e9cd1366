#include "missingness/missingness_learner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.h"
#include "features/formula_search.h"
#include "features/pivot_layout.h"
#include "table/row_order.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct DiagnosisParameters {
  std::size_t max_rule_count = 8;
  std::size_t max_searched_column_count = 512;
  // Values that were merely not recorded also cluster, but rules explain only a part of them. So
  // rules apply if they explain this fraction of a column's missing cells, or else if they are
  // exact and have this much evidence, in nats.
  double min_explained_fraction = 0.55;
  double min_exact_rate = 0.98;
  double min_exact_evidence = 7;

  // A column is mostly empty above this missing rate among the rows that no rule matches.
  double max_missing_rate = 0.5;
  double max_date_missing_rate = 0.3;  // A missing date is usually an event that has not happened.
  // Where a column is mostly empty before its rules, they may have found only part of the cause.
  double max_remainder_missing_rate = 0.2;

  // Two columns that are missing together are usually one measurement, such as a position. More
  // than two, or a date and another, describe something that did not happen.
  std::size_t min_block_column_count = 3;
  double min_block_overlap = 0.5;
  double min_block_missing_rate = 0.9;

  double min_gate_rate = 0.995;          // Values that exist under a gate show that it is none.
  std::size_t max_gate_level_count = 4;  // With more, a level is a group that did not report.
  std::size_t min_edge_row_count = 10;   // A shorter run at the table's edge is extrapolated.
  std::size_t max_outage_run_count = 3;
};
constexpr DiagnosisParameters kDiagnosis;

}  // namespace

class MissingnessLearner::ColumnDiagnosis {
 public:
  ColumnDiagnosis(const MissingnessLearner& learner, std::size_t target_column,
                  std::span<const std::size_t> feature_columns)
      : learner_(learner),
        table_(learner.table_),
        target_column_(target_column),
        target_(table_[target_column]),
        is_missing_(table_.get_row_count()),
        space_{table_, learner.coded_columns_, {}, {}, learner.uses_position_} {
    // A censored cell marks a row whose value the observed ones do not represent either.
    for (RowIndex row = 0; row < table_.get_row_count(); ++row) {
      is_missing_[row] = target_.is_missing(row) || target_.is_censored(row) ? 1 : 0;
      if (is_missing_[row] != 0 || target_.is_observed(row)) rows_.push_back(row);
    }
    if (table_.get_column_count() <= kDiagnosis.max_searched_column_count) {
      space_.columns = make_index_range(table_.get_column_count());
      std::erase(space_.columns, target_column);
    } else {
      space_.columns.assign_range(feature_columns);
    }
  }

  MissingnessModel fit_model() {
    const RowCounts column_counts = count_rows(rows_);
    if (column_counts.missing_count == 0 || column_counts.observed_count == 0) return {};
    space_.block_columns = find_block_columns();

    std::vector<RuleCandidate> candidates = cover_missing_rows();
    const auto null_count =
        std::ranges::count_if(rows_, [&](RowIndex row) { return is_missing_[row]; });
    const auto explains_column = [&](auto is_counted) {
      double count = 0;
      for (const RuleCandidate& candidate : candidates)
        count += is_counted(candidate) ? candidate.counts.missing_count : 0;
      return divide_or_zero(count, null_count) >= kDiagnosis.min_explained_fraction;
    };
    const bool is_structural = explains_column([](const RuleCandidate&) { return true; });
    const bool has_exact_cause = explains_column(is_simple_and_exact);
    if (!is_structural) {
      std::erase_if(candidates, [](const RuleCandidate& candidate) {
        return !is_simple_and_exact(candidate) ||
               candidate.evidence < kDiagnosis.min_exact_evidence;
      });
    }

    MissingnessModel model;
    for (const RuleCandidate& candidate : candidates) model.rules.push_back(create_rule(candidate));
    const RowCounts counts = count_rows(rows_);
    const bool has_censored_cells = counts.missing_count < static_cast<double>(null_count);
    std::erase_if(rows_, [&](RowIndex row) { return model.find_rule(table_, row) != nullptr; });
    if (is_mostly_empty(counts, count_rows(rows_))) {
      model.rules.push_back({.reason = "the column is mostly empty",
                             .finding = fmt::format("empty in {:.0f}% of all rows",
                                                    100 * column_counts.get_missing_rate())});
    } else if (is_structural && !has_exact_cause && !has_censored_cells) {
      // The rules only approximate the cause, which probably accounts for the other cells too.
      model.rules.push_back({.reason = "the column is empty in a systematic pattern",
                             .finding = "empty in a pattern that the other columns predict"});
    }
    return model;
  }

 private:
  using Kind = Condition::Kind;

  static bool is_simple_and_exact(const RuleCandidate& candidate) {
    return candidate.conditions.size() == 1 &&
           candidate.counts.get_missing_rate() >= kDiagnosis.min_exact_rate;
  }

  [[nodiscard]] bool is_date(std::size_t column) const {
    return table_[column].get_field().kind == LogicalType::date;
  }

  // Censored cells are not counted.
  [[nodiscard]] RowCounts count_rows(std::span<const RowIndex> rows) const {
    RowCounts counts;
    for (const RowIndex row : rows) {
      counts.missing_count += target_.is_missing(row) ? 1 : 0;
      counts.observed_count += 1 - is_missing_[row];
    }
    return counts;
  }

  [[nodiscard]] std::vector<RowIndex> find_missing_rows(
      std::span<const Condition> conditions) const {
    std::vector<RowIndex> rows;
    std::ranges::copy_if(rows_, std::back_inserter(rows), [&](RowIndex row) {
      return is_missing_[row] != 0 && matches_all(conditions, table_, row);
    });
    return rows;
  }

  [[nodiscard]] bool is_mostly_empty(RowCounts all_rows, RowCounts unmatched_rows) const {
    const double max_rate =
        is_date(target_column_) ? kDiagnosis.max_date_missing_rate : kDiagnosis.max_missing_rate;
    return unmatched_rows.get_missing_rate() >
           (all_rows.get_missing_rate() > kDiagnosis.max_missing_rate
                ? kDiagnosis.max_remainder_missing_rate
                : max_rate);
  }

  // Whether the columns are measurements over time, so that their joint absence is an outage.
  [[nodiscard]] bool is_time_series(std::span<const std::size_t> columns) const {
    if (!learner_.time_axis_) return false;
    if (!learner_.time_axis_->may_be_row_number) return true;
    const auto smooth_count = std::ranges::count_if(columns, [&](std::size_t column) {
      return !learner_.coded_columns_[column].is_sorted && is_autocorrelated(table_[column]);
    });
    return 2 * smooth_count > std::ssize(columns);
  }

  // The other columns that are missing together with the target, if that is no outage.
  [[nodiscard]] std::vector<std::size_t> find_block_columns() const {
    const std::vector<RowIndex> missing_rows = find_missing_rows({});
    std::vector<std::size_t> columns;
    for (const std::size_t column : space_.columns) {
      const auto is_null = [&](RowIndex row) { return table_[column].is_null(row); };
      const auto shared_count = std::ranges::count_if(missing_rows, is_null);
      if (divide_or_zero(shared_count, missing_rows.size()) >= kDiagnosis.min_block_overlap &&
          divide_or_zero(shared_count, std::ranges::count_if(rows_, is_null)) >=
              kDiagnosis.min_block_missing_rate)
        columns.push_back(column);
    }
    if (columns.empty()) return {};
    std::vector<std::size_t> block = columns;
    block.push_back(target_column_);
    const bool is_block =
        block.size() >= kDiagnosis.min_block_column_count ||
        std::ranges::any_of(block, [&](std::size_t column) { return is_date(column); });
    return is_block && !is_time_series(block) ? columns : std::vector<std::size_t>();
  }

  // Whether the condition is a zero that a formula computes from the target's missing cell.
  [[nodiscard]] bool is_derived_from_target(const Condition& condition) const {
    if (!target_.get_field().is_numeric() || !is_zero_gate(condition)) return false;
    return std::ranges::any_of(learner_.get_formulas(), [&](const Formula& formula) {
      const std::vector<std::size_t> columns = formula.get_columns();
      return formula.result_column == condition.column &&
             std::ranges::contains(columns, target_column_);
    });
  }

  [[nodiscard]] bool is_zero_gate(const Condition& condition) const {
    const Field& field = table_[condition.column].get_field();
    if (!field.number_format) return false;
    const auto& example_rows = learner_.coded_columns_[condition.column].example_rows;
    if (condition.kind == Kind::at_most)
      return condition.threshold == 0 && table_[condition.column].get_number(example_rows[1]) == 0;
    return condition.kind == Kind::is_in &&
           condition.keys == std::vector{field.hash_value(field.format_value(0))};
  }

  static std::size_t count_runs(std::span<const RowIndex> rows) {
    std::size_t run_count = 0;
    for (std::size_t i = 0; i < rows.size(); ++i)
      run_count += i == 0 || rows[i] != rows[i - 1] + 1 ? 1 : 0;
    return run_count;
  }

  // Whether the rule describes rows between observed values of the same series.
  [[nodiscard]] bool is_outage(const RuleCandidate& candidate,
                               std::span<const RowIndex> rows) const {
    for (const Condition& upper : candidate.conditions) {
      const auto is_lower_bound = [&](const Condition& lower) {
        return lower.column == upper.column &&
               ((upper.kind == Kind::at_most && lower.kind == Kind::at_least) ||
                (upper.kind == Kind::position_at_most && lower.kind == Kind::position_at_least));
      };
      if (std::ranges::any_of(candidate.conditions, is_lower_bound)) return true;
    }
    if (rows.front() == 0 || rows.back() + 1 == table_.get_row_count() ||
        count_runs(rows) > kDiagnosis.max_outage_run_count)
      return false;
    const auto is_range = [&](const Condition& condition) { return is_row_range(condition); };
    if (count_runs(rows) == 1 ? std::ranges::any_of(candidate.conditions, is_range)
                              : std::ranges::all_of(candidate.conditions, is_range))
      return true;
    if (!learner_.time_axis_ || !is_autocorrelated(target_)) return false;
    // Time that restarts at or within the rows marks another series.
    const Column& time = table_[learner_.time_axis_->column];
    const auto get_step = [&](RowIndex row) {
      return time.get_number(row + 1) - time.get_number(row);
    };
    double min_step = 0;
    double max_step = 0;
    for (const RowIndex row : rows) {
      min_step = std::min({min_step, get_step(row - 1), get_step(row)});
      max_step = std::max({max_step, get_step(row - 1), get_step(row)});
    }
    return min_step == 0 || max_step == 0;
  }

  // Whether the condition only selects a range of rows: by position, a counter or the time.
  [[nodiscard]] bool is_row_range(const Condition& condition) const {
    if (!condition.is_threshold()) return false;
    const CodedColumn& coded = learner_.coded_columns_[condition.column];
    return condition.is_positional() ||
           (coded.is_sorted &&
            (is_date(condition.column) || 2 * coded.get_distinct_count() > table_.get_row_count()));
  }

  // Whether the rule describes a batch at the table's edge that is like the other rows.
  [[nodiscard]] bool is_comparable_batch(const RuleCandidate& candidate) const {
    return candidate.conditions.size() == 1 && is_row_range(candidate.conditions[0]) &&
           (candidate.counts.missing_count < kDiagnosis.min_edge_row_count ||
            !is_autocorrelated(target_));
  }

  // Returns the rules in the order found, and removes outages from `rows_`.
  std::vector<RuleCandidate> cover_missing_rows() {
    std::vector<RuleCandidate> candidates;
    std::vector<RowIndex> uncovered_rows = rows_;
    for (std::size_t attempt = 0; attempt < kDiagnosis.max_rule_count; ++attempt) {
      const auto candidate = find_best_rule(space_, uncovered_rows, is_missing_);
      if (!candidate) break;
      const std::vector<Condition>& conditions = candidate->conditions;
      if (is_derived_from_target(conditions[0])) {
        std::erase(space_.columns, conditions[0].column);
        continue;
      }
      const auto is_covered = [&](RowIndex row) { return matches_all(conditions, table_, row); };
      std::erase_if(uncovered_rows, is_covered);
      const std::vector<RowIndex> missing_rows = find_missing_rows(conditions);
      if (missing_rows.empty()) continue;
      if (is_outage(*candidate, missing_rows)) {
        std::erase_if(rows_, is_covered);
      } else if (!is_comparable_batch(*candidate)) {
        candidates.push_back(*candidate);
      }
    }
    return candidates;
  }

  // Whether a second column is also missing under the condition, and present otherwise.
  [[nodiscard]] bool gates_another_column(const Condition& condition) const {
    return std::ranges::any_of(space_.columns, [&](std::size_t column) {
      std::array<RowCounts, 2> counts;  // By whether the condition holds.
      for (const RowIndex row : rows_) {
        RowCounts& side = counts.at(condition.matches_row(table_, row) ? 1 : 0);
        ++(table_[column].is_null(row) ? side.missing_count : side.observed_count);
      }
      return counts[1].get_missing_rate() >= kDiagnosis.min_exact_rate &&
             counts[0].get_missing_rate() < kDiagnosis.max_missing_rate;
    });
  }

  // Whether the rule is one of the table's own, and not just rows that were never recorded.
  [[nodiscard]] bool is_gate(const RuleCandidate& candidate) const {
    if (candidate.conditions.size() > 1 ||
        candidate.counts.get_missing_rate() < kDiagnosis.min_gate_rate)
      return false;
    const Condition& condition = candidate.conditions[0];
    const std::vector<RowIndex> rows = find_missing_rows(candidate.conditions);
    // Earlier rules may account for most of its rows, and a censored value exists.
    if (condition.is_positional() || 2 * candidate.counts.missing_count < std::ssize(rows) ||
        count_rows(rows).missing_count < std::ssize(rows))
      return false;
    if (condition.kind == Kind::is_present || is_zero_gate(condition)) return true;
    if (condition.is_threshold()) {
      const bool follows_row_order = count_runs(rows) == 1 && is_autocorrelated(target_);
      return !is_date(condition.column) && !is_row_range(condition) && !follows_row_order &&
             gates_another_column(condition);
    }
    if (condition.kind != Kind::is_in && condition.kind != Kind::is_not_in) return false;
    // One level in consecutive rows is more likely a batch that has yet to be filled in.
    return table_[condition.column].get_field().kind == LogicalType::boolean ||
           (learner_.coded_columns_[condition.column].get_distinct_count() <=
                kDiagnosis.max_gate_level_count &&
            count_runs(rows) > 1);
  }

  [[nodiscard]] MissingnessRule create_rule(const RuleCandidate& candidate) const {
    MissingnessRule rule{.conditions = candidate.conditions,
                         .reason = "no row of its kind has a value"};
    if (is_gate(candidate)) {
      rule.constraint = Constraint::not_applicable;
      rule.reason = "not applicable";
    } else if (rule.conditions[0].kind == Kind::is_null) {
      rule.reason = "empty together with other columns";
    }

    std::vector<std::string> clauses;
    for (const Condition& condition : remove_implied_conditions(rule.conditions, table_))
      clauses.push_back(condition.format_clause(table_));
    const std::vector<RowIndex> rows = find_missing_rows(rule.conditions);
    const auto match_count = std::ranges::count_if(
        rows_, [&](RowIndex row) { return matches_all(rule.conditions, table_, row); });
    rule.finding = fmt::format(
        "{} in {} {} rows where {}",
        count_rows(rows).missing_count < std::ssize(rows) ? "empty or censored" : "empty",
        match_count == std::ssize(rows) ? "all"
                                        : fmt::format("{} of the", fmt::group_digits(rows.size())),
        fmt::group_digits(match_count), join_list(clauses, "and"));
    return rule;
  }

  const MissingnessLearner& learner_;
  const Table& table_;
  std::size_t target_column_;
  const Column& target_;
  std::vector<std::uint8_t> is_missing_;  // By row index.
  std::vector<RowIndex> rows_;            // Those that are observed or missing, and in no outage.
  RuleSpace space_;
};

MissingnessLearner::MissingnessLearner(const Table& table, bool uses_position)
    : table_(table),
      uses_position_(uses_position),
      coded_columns_(table.get_column_count()),
      time_axis_(find_time_axis(table)) {
  if (uses_position) pivot_label_columns_ = find_pivot_layout(table).label_columns;
  parallel_for(coded_columns_.size(),
               [&](std::size_t column) { coded_columns_[column] = CodedColumn(table[column]); });
}

const std::vector<Formula>& MissingnessLearner::get_formulas() const {
  tbb::collaborative_call_once(formulas_flag_, [&] { formulas_ = find_formulas(table_); });
  return formulas_;
}

MissingnessModel MissingnessLearner::fit_model(std::size_t target_column,
                                               std::span<const std::size_t> feature_columns) const {
  MissingnessModel model = ColumnDiagnosis(*this, target_column, feature_columns).fit_model();
  if (!std::ranges::contains(pivot_label_columns_, target_column)) return model;
  // The labels exist, but only a rule may supply them.
  for (MissingnessRule& rule : model.rules) {
    if (rule.constraint != Constraint::not_applicable) continue;
    rule.constraint = Constraint::unobserved_group;
    rule.reason = "no row of its kind has a value";
  }
  return model;
}

}  // namespace cellfill
