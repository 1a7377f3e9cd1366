#include "sources/rules/running_balance.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/parallel.h"
#include "features/formula_search.h"
#include "serialization/archive.h"
#include "sources/rules/rule_support.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct BalanceParameters {
  std::size_t sample_row_count = 300;
  std::size_t max_group_column_count = 4;
  std::size_t amount_radius = 4;    // In numeric columns from the balance; keeps the search linear.
  double min_match_fraction = 0.9;  // Tolerates restarts and manual corrections.
  // Either of these excludes a random match.
  std::size_t min_distinct_change_count = 4;
  std::size_t min_match_count = 20;
};
constexpr BalanceParameters kBalance;

// The sum of a row's signed amounts, or NaN. get_value(column) returns the row's number.
template <typename GetValue>
double compute_change(const RunningBalance& rule, GetValue get_value) {
  double change = 0;
  std::size_t null_count = 0;
  for (const auto [column, sign] : rule.amounts) {
    const double value = get_value(column);
    if (std::isnan(value)) {
      ++null_count;
    } else {
      change += sign * value;
    }
  }
  return null_count <= (rule.is_blank_zero ? 1U : 0U) ? change : kNaN;
}

// A sample of the pairs of consecutive rows within the groups of `group_columns`.
struct RowPairs {
  std::vector<std::size_t> group_columns;
  std::vector<std::pair<RowIndex, RowIndex>> pairs;

  RowPairs(const Table& table, std::vector<std::size_t> columns)
      : group_columns(std::move(columns)) {
    const RowOrder order{table, {}, group_columns};
    for (const RowIndex row : select_spaced_rows(table, kBalance.sample_row_count)) {
      NeighborRowCursor cursor(order, row, Direction::forward);
      if (cursor.advance()) pairs.emplace_back(row, cursor.get_row());
    }
  }
};

// Sets the counts of `rule`, and returns whether it holds.
bool test_balance(const Table& table, const RowPairs& sample, double tolerance,
                  RunningBalance& rule) {
  const Column& balance = table[rule.balance_column];
  std::set<double> changes;
  rule.match_count = rule.tested_count = 0;
  for (auto [previous_row, row] : sample.pairs) {
    if (rule.is_reversed) std::swap(previous_row, row);
    const double actual = balance.get_number(row) - balance.get_number(previous_row);
    const double change =
        compute_change(rule, [&](std::size_t column) { return table[column].get_number(row); });
    if (std::isnan(actual - change) || (actual == 0 && change == 0)) continue;
    ++rule.tested_count;
    if (std::abs(actual - change) <= tolerance) {
      ++rule.match_count;
      changes.insert(change);
    } else if (rule.tested_count - rule.match_count > 2 + (rule.tested_count / 8)) {
      return false;
    }
  }
  return divide_or_zero(rule.match_count, rule.tested_count) >= kBalance.min_match_fraction &&
         (changes.size() >= kBalance.min_distinct_change_count ||
          (changes.size() > 1 && rule.match_count >= kBalance.min_match_count));
}

// Whether most rows have a number in exactly one of the two columns.
bool are_exclusive(const Column& first, const Column& second, const RowPairs& sample) {
  const std::size_t row_count = std::min<std::size_t>(sample.pairs.size(), 32);
  return 2 * std::ranges::count_if(std::span(sample.pairs).first(row_count),
                                   [&](const auto& pair) {
                                     return first.is_null(pair.first) != second.is_null(pair.first);
                                   }) >
         static_cast<std::ptrdiff_t>(row_count);
}

// The rule that holds on the largest fraction of rows. Ties go to the one tested first.
std::optional<RunningBalance> find_best_balance(const Table& table, std::size_t balance_column,
                                                std::span<const std::size_t> amount_columns,
                                                std::span<const RowPairs> samples) {
  const double tolerance = 0.501 * get_last_digit_unit(table[balance_column].get_field());
  const auto compute_score = [](const RunningBalance& rule) {
    return divide_or_zero(rule.match_count, rule.tested_count + 1);
  };
  std::optional<RunningBalance> best;
  for (const RowPairs& sample : samples) {
    RunningBalance rule{.balance_column = balance_column, .group_columns = sample.group_columns};
    const auto test_amounts = [&](std::initializer_list<RunningBalance::Amount> amounts) {
      rule.amounts = amounts;
      rule.is_blank_zero =
          amounts.size() == 2 &&
          are_exclusive(table[rule.amounts[0].column], table[rule.amounts[1].column], sample);
      for (const bool is_reversed : {false, true}) {
        rule.is_reversed = is_reversed;
        if (test_balance(table, sample, tolerance, rule) &&
            (!best || compute_score(rule) > compute_score(*best)))
          best = rule;
      }
    };
    for (const std::size_t column : amount_columns) {
      test_amounts({{column, 1}});
      test_amounts({{column, -1}});
    }
    for (const std::size_t credit : amount_columns) {
      for (const std::size_t debit : amount_columns) {
        if (credit != debit) test_amounts({{credit, 1}, {debit, -1}});
      }
    }
  }
  return best;
}

class RunningBalancePredictor final : public Predictor {
 public:
  RunningBalancePredictor() = default;
  RunningBalancePredictor(RunningBalance rule, std::size_t target_column)
      : rule_(std::move(rule)), target_column_(target_column) {}

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {
        {.name = "running balance", .kind = OutputKind::copied_value, .prior = 7, .is_rule = true}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    const RowOrder order{request.table, request.mask, rule_.group_columns};
    CandidateBatch batch(request.rows.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      DonorRows donors;
      const double value = target_column_ == rule_.balance_column
                               ? solve_balance(order, request.rows[i], donors)
                               : solve_amount(order, request.rows[i], donors);
      if (!std::isnan(value))
        batch[i].push_back({.score = 1, .number = value, .provenance = donors});
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex /*row*/,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    const auto get_name = [&](std::size_t column) {
      return truncate_for_display(table[column].get_name(), 30);
    };
    std::string text = fmt::format("{0} = the {1} row's {0}", get_name(rule_.balance_column),
                                   rule_.is_reversed ? "next" : "previous");
    for (const auto [column, sign] : rule_.amounts)
      text += (sign < 0 ? " - " : " + ") + get_name(column);
    for (const std::size_t column : rule_.group_columns) text += ", for each " + get_name(column);
    return {.text = fmt::format("{}, as in {} of {} rows tested", text, rule_.match_count,
                                rule_.tested_count),
            .rows = candidate.get_donor_row_numbers()};
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column &&
                rule_.balance_column < shape.schema.size() &&
                shape.schema[target_column_].is_numeric());
    for (const auto& amount : rule_.amounts) check_model(amount.column < shape.schema.size());
    for (const std::size_t column : rule_.group_columns) check_model(column < shape.schema.size());
  }

  CELLFILL_STORED(rule_, target_column_)

 private:
  // The balance before or after the change of `row`, from the nearest balance on that side and the
  // amounts in between. NaN if one of them is missing.
  double carry_balance(const RowOrder& order, RowIndex row, bool is_after,
                       DonorRows& donors) const {
    NeighborRowCursor cursor(
        order, row, is_after == rule_.is_reversed ? Direction::backward : Direction::forward);
    const auto get_value = [&](std::size_t index) {
      const Column& column = order.table[index];
      return index == target_column_ && !cursor.is_visible(column)
                 ? kNaN
                 : column.get_number(cursor.get_row());
    };
    for (double offset = 0; !std::isnan(offset) && cursor.advance();) {
      const double change = compute_change(rule_, get_value);
      if (is_after) offset -= change;
      if (const double balance = get_value(rule_.balance_column) + offset; !std::isnan(balance)) {
        donors.add_row(order.table.row_numbers[cursor.get_row()]);
        return balance;
      }
      if (!is_after) offset += change;
    }
    return kNaN;
  }

  double solve_balance(const RowOrder& order, RowIndex row, DonorRows& donors) const {
    const double from_previous =
        carry_balance(order, row, false, donors) + compute_change(rule_, [&](std::size_t column) {
          return order.table[column].get_number(row);
        });
    const double from_next = carry_balance(order, row, true, donors);
    // If they differ, the balance restarts here, and either may be correct.
    if (std::abs(from_previous - from_next) >
        0.501 * get_last_digit_unit(order.table[target_column_].get_field()))
      return kNaN;
    return std::isnan(from_previous) ? from_next : from_previous;
  }

  double solve_amount(const RowOrder& order, RowIndex row, DonorRows& donors) const {
    double balance = order.table[rule_.balance_column].get_number(row);
    if (std::isnan(balance)) balance = carry_balance(order, row, true, donors);
    double remainder = balance - carry_balance(order, row, false, donors);
    double target_sign = 1;
    for (const auto [column, sign] : rule_.amounts) {
      const double value = order.table[column].get_number(row);
      if (column == target_column_) {
        target_sign = sign;
      } else if (!rule_.is_blank_zero) {
        remainder -= sign * value;
      } else if (!std::isnan(value)) {
        return kNaN;  // The target is the blank side of the entry.
      }
    }
    const double amount = remainder * target_sign;
    return rule_.is_blank_zero && amount <= 0 ? kNaN : amount;
  }

  RunningBalance rule_;
  std::size_t target_column_ = 0;
};

}  // namespace

std::vector<RunningBalance> find_running_balances(const Table& table,
                                                  std::span<const KeyColumn> key_columns) {
  const std::vector<std::size_t> columns = find_amount_columns(table);
  if (columns.size() < 2) return {};
  std::vector<RowPairs> samples{{table, table.series_key.group_columns}};
  if (!table.series_key.group_columns.empty())
    samples.emplace_back(table, std::vector<std::size_t>());
  for (const std::size_t column :
       select_group_columns(table, key_columns, kBalance.max_group_column_count))
    samples.emplace_back(table, std::vector{column});
  std::vector<std::optional<RunningBalance>> rules(columns.size());
  parallel_for(columns.size(), [&](std::size_t i) {
    rules[i] = find_best_balance(table, columns[i],
                                 get_nearby_columns(columns, i, kBalance.amount_radius), samples);
  });
  std::vector<RunningBalance> balances;
  for (auto& rule : rules) {
    if (rule) balances.push_back(std::move(*rule));
  }
  return balances;
}

std::optional<FitResult> fit_running_balance(const TrainingData& data,
                                             std::span<const RunningBalance> balances) {
  const auto rule = std::ranges::find_if(balances, [&](const RunningBalance& balance) {
    return !std::ranges::contains(balance.group_columns, data.target_column) &&
           (balance.balance_column == data.target_column ||
            std::ranges::contains(balance.amounts, data.target_column,
                                  &RunningBalance::Amount::column));
  });
  if (rule == balances.end()) return std::nullopt;
  return validate_with_mask(
      data, std::make_shared<const RunningBalancePredictor>(*rule, data.target_column));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(RunningBalancePredictor, "RunningBalance")
