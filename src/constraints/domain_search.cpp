#include "constraints/domain_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "constraints/constraint_search.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct DomainSearchParameters {
  // If each of a few values has this many rows, a further value is improbable (Good-Turing).
  std::size_t max_level_count = 12;
  std::size_t min_level_row_count = 5;
  std::size_t min_zero_count = 8;  // Fewer zeros cannot make a rule significant.
  std::size_t max_zero_rule_count = 4;
  std::size_t min_day_count = 3;  // Zeros on fewer days are an outage, and not a daily pattern.
  // In standard deviations. Replacing such an estimate by zero adds at most 0.1% of the variance.
  double negligible_magnitude = 0.03;
};
constexpr DomainSearchParameters kDomainSearch;

// `distinct_values` is ascending. Each has a 60% chance of being a valid time.
bool is_clock(const Field& field, std::span<const double> distinct_values) {
  return field.kind == LogicalType::integer && field.step < 50 && distinct_values.front() >= 0 &&
         distinct_values.back() >= 200 && distinct_values.back() < 3000 &&
         std::ranges::all_of(
             distinct_values, [](double x) { return std::fmod(x, 100) < 60; }) &&
         -std::log(0.6) * static_cast<double>(distinct_values.size()) > compute_min_evidence(100);
}

// The range of times of day that contains the most zeros and no other value.
std::optional<ZeroRule> find_time_rule(const Table& table, std::size_t time_column,
                                       std::span<const RowIndex> rows,
                                       std::span<const std::uint8_t> is_zero) {
  const Column& time = table[time_column];
  if (!time.get_field().date_format || !time.get_field().date_format->has('M')) return std::nullopt;
  struct Counts {
    std::size_t zero_count = 0;
    bool has_nonzero = false;
  };
  std::map<double, Counts> counts_by_second;
  double zero_count = 0;
  double row_count = 0;
  for (const RowIndex row : rows) {
    if (!time.is_observed(row)) continue;
    Counts& counts = counts_by_second[get_second_of_day(time.get_number(row))];
    counts.zero_count += is_zero[row];
    counts.has_nonzero |= is_zero[row] == 0;
    zero_count += is_zero[row];
    ++row_count;
  }
  TimeOfDayRange range{time_column};
  ZeroRule rule;
  std::size_t run_count = 0;
  for (int pass = 0; pass < 2; ++pass) {  // The second pass continues a run past midnight.
    for (const auto& [second, counts] : counts_by_second) {
      if (run_count == 0) range.first_second = second;
      range.last_second = second;
      run_count = counts.has_nonzero ? 0 : run_count + counts.zero_count;
      if (run_count > rule.row_count) rule = {.time_range = range, .row_count = run_count};
    }
  }
  if (!rule.time_range || static_cast<double>(rule.row_count) * std::log(row_count / zero_count) <=
                              compute_min_evidence(counts_by_second.size()))
    return std::nullopt;
  std::set<double> days;
  for (const RowIndex row : rows) {
    if (rule.matches_row(table, row))
      days.insert(std::floor(time.get_number(row) / kSecondsPerDay));
  }
  if (days.size() < kDomainSearch.min_day_count) return std::nullopt;
  const DateFormat clock{.pattern = "%H:%M"};
  rule.clause = fmt::format("{} is from {} to {}", truncate_for_display(time.get_name()),
                            clock.format_value(rule.time_range->first_second),
                            clock.format_value(rule.time_range->last_second));
  return rule;
}

// The rule without exceptions that covers the most zeros among `rows`.
std::optional<ZeroRule> find_zero_rule(const RuleSpace& space, const std::vector<RowIndex>& rows,
                                       std::span<const std::uint8_t> is_zero) {
  std::optional<ZeroRule> best_rule;
  if (const auto candidate = find_best_rule(space, rows, is_zero);
      candidate && candidate->counts.observed_count == 0 &&
      candidate->evidence > compute_min_evidence(0)) {
    std::vector<std::string> clauses;
    for (const Condition& condition : candidate->conditions)
      clauses.push_back(condition.format_clause(space.table));
    best_rule = {.conditions = candidate->conditions,
                 .clause = join_list(clauses, "and"),
                 .row_count = static_cast<std::size_t>(candidate->counts.missing_count)};
  }
  for (const std::size_t column : space.columns) {
    std::optional<ZeroRule> rule = find_time_rule(space.table, column, rows, is_zero);
    if (rule && (!best_rule || rule->row_count > best_rule->row_count)) best_rule = std::move(rule);
  }
  return best_rule;
}

void add_zero_constraints(const RuleSpace& space, ValueDomain& domain) {
  const Column& column = space.table[domain.column];
  std::vector<RowIndex> rows = column.get_observed_rows();
  std::vector<std::uint8_t> is_zero(column.size());
  std::vector<double> values;
  for (const RowIndex row : rows)
    is_zero[row] = values.emplace_back(column.get_number(row)) == 0 ? 1 : 0;
  auto zero_count = static_cast<std::size_t>(std::ranges::count(is_zero, 1));
  if (2 * zero_count > rows.size()) {
    std::vector<double> magnitudes;
    for (const double value : values) {
      if (value != 0) magnitudes.push_back(std::abs(value));
    }
    domain.zero_inflation = {divide_or_zero(zero_count, rows.size() + 1),
                             compute_quantile(std::move(magnitudes), 0.5),
                             kDomainSearch.negligible_magnitude * compute_stddev(values)};
  }

  while (zero_count >= kDomainSearch.min_zero_count &&
         domain.zero_rules.size() < kDomainSearch.max_zero_rule_count) {
    std::optional<ZeroRule> rule = find_zero_rule(space, rows, is_zero);
    if (!rule) break;
    zero_count -=
        std::erase_if(rows, [&](RowIndex row) { return rule->matches_row(space.table, row); });
    domain.zero_rules.push_back(std::move(*rule));
  }
  if (zero_count > 0 || domain.zero_rules.empty()) return;
  std::erase(values, 0);
  domain.min_positive_value = std::max(0.0, std::ranges::min(values));
}

}  // namespace

std::optional<ValueDomain> find_value_domain(const RuleSpace& space, std::size_t column) {
  const Field& field = space.table[column].get_field();
  const CodedColumn& coded = space.coded_columns[column];
  // A date has no zero, and a column with two values has their difference as its step size.
  if (field.kind == LogicalType::date || coded.get_distinct_count() <= 2) return std::nullopt;
  std::vector<double> distinct_values;
  for (const RowIndex row : std::span(coded.example_rows).subspan(1))
    distinct_values.push_back(space.table[column].get_number(row));

  ValueDomain domain{.column = column, .is_clock = is_clock(field, distinct_values)};
  if (distinct_values.size() <= kDomainSearch.max_level_count) {
    std::vector<std::size_t> counts(coded.example_rows.size());
    for (const std::uint32_t code : coded.codes) ++counts[code];
    const double range = distinct_values.back() - distinct_values.front();
    if (std::ranges::min(std::span(counts).subspan(1)) >= kDomainSearch.min_level_row_count &&
        range > field.step * (static_cast<double>(distinct_values.size()) - 0.5))
      domain.levels = distinct_values;
  }
  if (std::ranges::contains(distinct_values, 0)) add_zero_constraints(space, domain);
  if (!domain.is_clock && domain.levels.empty() && domain.zero_rules.empty() &&
      !domain.zero_inflation)
    return std::nullopt;
  return domain;
}

}  // namespace cellfill
