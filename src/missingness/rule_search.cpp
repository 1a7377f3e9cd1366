#include "missingness/rule_search.h"

#include <algorithm>

namespace cellfill {
namespace {

struct RuleSearchParameters {
  double min_missing_rate = 0.9;  // "Almost never has a value", allowing for entry errors.
  std::size_t max_condition_count = 3;
  // The chance that a column with randomly missing cells gets a condition.
  double false_discovery_rate = 0.02;
  std::size_t max_numeric_level_count = 32;  // Fewer distinct numbers are also tested as labels.
  // Among more levels than this, one with only a few rows is an entity, such as a patient with two
  // visits. Its value is missing in all of them at once, as a single cell would be.
  std::size_t max_level_count = 12;
  double min_group_row_count = 5;
};
constexpr RuleSearchParameters kRuleSearch;

RowCounts operator+(RowCounts a, RowCounts b) {
  return {a.missing_count + b.missing_count, a.observed_count + b.observed_count};
}
RowCounts operator-(RowCounts a, RowCounts b) {
  return {a.missing_count - b.missing_count, a.observed_count - b.observed_count};
}

// RowCounts as one integer, which a histogram adds faster: the missing count is its high half.
using PackedCounts = std::uint64_t;
constexpr int kMissingCountShift = 32;

RowCounts unpack_counts(PackedCounts counts) {
  return {static_cast<double>(static_cast<std::uint32_t>(counts >> kMissingCountShift)),
          static_cast<double>(static_cast<std::uint32_t>(counts))};
}

// Of the rows under a Bernoulli distribution with their own missing rate.
double compute_log_likelihood(RowCounts counts) {
  const auto compute_term = [&](double count) {
    return count > 0 ? count * std::log(count / counts.get_total()) : 0;
  };
  return compute_term(counts.missing_count) + compute_term(counts.observed_count);
}

double compute_split_gain(RowCounts part, RowCounts total) {
  return compute_log_likelihood(part) + compute_log_likelihood(total - part) -
         compute_log_likelihood(total);
}

// Finds the best single conditions on a set of rows.
class ConditionSearch {
 public:
  struct Result {
    Condition condition;
    RowCounts counts;
    double cost = 0;
    double evidence = 0;  // Positive once it is assigned.
  };
  Result best;       // Of those that raise the missing rate.
  Result best_pure;  // Of those that raise it to the minimum for a rule.
  RowCounts total;

  ConditionSearch(const RuleSpace& space, std::span<const RowIndex> rows,
                  std::span<const std::uint8_t> is_missing)
      : space_(space),
        rows_(rows),
        is_missing_(is_missing),
        base_cost_(std::log(static_cast<double>(2 * (space.columns.size() + 1)) /
                            kRuleSearch.false_discovery_rate)) {
    for (const RowIndex row : rows) add_row(total, row);
    if (total.missing_count == 0 || total.observed_count == 0) return;
    missing_rate_ = total.get_missing_rate();
    for (const RowIndex row : rows)
      increments_.push_back(PackedCounts{1} << (is_missing[row] * kMissingCountShift));
    for (const std::size_t column : space.columns) test_column(column);
    if (space.uses_position) test_position();
  }

 private:
  using Kind = Condition::Kind;

  void add_row(RowCounts& counts, RowIndex row) const {
    counts.missing_count += is_missing_[row];
    counts.observed_count += 1 - is_missing_[row];
  }

  // `create_condition` is called only for a new best.
  template <typename CreateCondition>
  void test_condition(RowCounts counts, double extra_cost, CreateCondition create_condition) {
    const double cost = base_cost_ + extra_cost;
    const double excess = counts.missing_count - (counts.get_total() * missing_rate_);
    if (excess <= 0) return;
    // Pearson's chi-square bounds the gain, and saves the logarithms of nearly all conditions.
    const double variance = counts.get_total() * (1 - (counts.get_total() / total.get_total())) *
                            missing_rate_ * (1 - missing_rate_);
    if (square(excess) <= cost * variance) return;
    const double evidence = compute_split_gain(counts, total) - cost;
    if (evidence > best.evidence) best = {create_condition(), counts, cost, evidence};
    if (evidence > best_pure.evidence && counts.get_missing_rate() >= kRuleSearch.min_missing_rate)
      best_pure = {create_condition(), counts, cost, evidence};
  }

  void test_column(std::size_t column) {
    const CodedColumn& coded = space_.coded_columns[column];
    histogram_.assign(coded.example_rows.size(), {});
    for (std::size_t i = 0; i < rows_.size(); ++i)
      histogram_[coded.codes[rows_[i]]] += increments_[i];
    const RowCounts null_counts = unpack_counts(histogram_[0]);

    const bool is_numeric = space_.table[column].get_field().is_numeric();
    if (!is_numeric || coded.get_distinct_count() <= kRuleSearch.max_numeric_level_count)
      test_levels(column);
    if (is_numeric) test_thresholds(column);
    test_condition(total - null_counts, 0, [&] { return Condition{Kind::is_present, column}; });
    if (std::ranges::binary_search(space_.block_columns, column))
      test_condition(null_counts, 0, [&] { return Condition{Kind::is_null, column}; });
    if (!space_.uses_position || !coded.has_runs) return;
    for (const Kind kind : {Kind::starts_run, Kind::continues_run, Kind::ends_run}) {
      Condition condition{kind, column};
      RowCounts counts;
      for (const RowIndex row : rows_) {
        if (condition.matches_row(space_.table, row)) add_row(counts, row);
      }
      test_condition(counts, 1, [&] { return condition; });
    }
  }

  void test_thresholds(std::size_t column) {
    const CodedColumn& coded = space_.coded_columns[column];
    const double cost = std::log1p(std::log1p(coded.get_distinct_count()));
    cuts_.resize(histogram_.size());
    for (const Kind kind : {Kind::at_most, Kind::at_least}) {
      // Only a code with a missing cell can end a rule. A branch on that would be unpredictable.
      std::size_t cut_count = 0;
      PackedCounts sum = 0;
      for (std::size_t i = 1; i < histogram_.size(); ++i) {
        const std::size_t code = kind == Kind::at_most ? i : histogram_.size() - i;
        cuts_[cut_count] = {code, sum += histogram_[code]};
        cut_count += static_cast<std::size_t>((histogram_[code] >> kMissingCountShift) != 0);
      }
      for (const auto& [code, counts] : std::span(cuts_).first(cut_count)) {
        test_condition(unpack_counts(counts), cost, [&] {
          return Condition{kind, column, space_.table[column].get_number(coded.example_rows[code])};
        });
      }
    }
  }

  // Tests the levels that are missing significantly often, and all but the levels that have values.
  void test_levels(std::size_t column) {
    const CodedColumn& coded = space_.coded_columns[column];
    const double level_cost = std::log(std::max<std::size_t>(1, coded.get_distinct_count()));
    std::vector<std::size_t> missing_levels;
    std::vector<std::size_t> observed_levels;
    RowCounts in_missing_levels;
    RowCounts outside_observed_levels;
    const auto create_condition = [&](Kind kind, std::span<const std::size_t> codes) {
      Condition condition{kind, column};
      for (const std::size_t code : codes)
        condition.keys.push_back(space_.table[column].get_key(coded.example_rows[code]));
      std::ranges::sort(condition.keys);
      return condition;
    };
    for (std::size_t code = 1; code < histogram_.size(); ++code) {
      const RowCounts counts = unpack_counts(histogram_[code]);
      if (counts.get_total() == 0) continue;
      const bool is_small_group = coded.get_distinct_count() > kRuleSearch.max_level_count &&
                                  counts.get_total() < kRuleSearch.min_group_row_count;
      if (!is_small_group)
        test_condition(counts, level_cost / 2,
                       [&] { return create_condition(Kind::is_in, {&code, 1}); });
      if (counts.get_missing_rate() < kRuleSearch.min_missing_rate) {
        observed_levels.push_back(code);
        continue;
      }
      outside_observed_levels = outside_observed_levels + counts;
      if (is_small_group || compute_split_gain(counts, total) <= level_cost) continue;
      missing_levels.push_back(code);
      in_missing_levels = in_missing_levels + counts;
    }
    test_condition(in_missing_levels, level_cost * static_cast<double>(missing_levels.size()),
                   [&] { return create_condition(Kind::is_in, missing_levels); });
    if (observed_levels.empty()) return;
    test_condition(outside_observed_levels,
                   level_cost * static_cast<double>(observed_levels.size()),
                   [&] { return create_condition(Kind::is_not_in, observed_levels); });
  }

  void test_position() {
    const double cost = std::log1p(std::log1p(rows_.size()));
    for (const Kind kind : {Kind::position_at_most, Kind::position_at_least}) {
      RowCounts counts;
      for (std::size_t i = 0; i < rows_.size(); ++i) {
        const RowIndex row = rows_[kind == Kind::position_at_most ? i : rows_.size() - 1 - i];
        add_row(counts, row);
        if (is_missing_[row] == 0) continue;
        test_condition(counts, cost, [&] {
          return Condition{kind, 0, static_cast<double>(space_.table.positions[row])};
        });
      }
    }
  }

  const RuleSpace& space_;
  std::span<const RowIndex> rows_;
  std::span<const std::uint8_t> is_missing_;
  double base_cost_;
  double missing_rate_ = 0;
  std::vector<PackedCounts> increments_;                    // Parallel to rows_.
  std::vector<PackedCounts> histogram_;                     // By code of the current column.
  std::vector<std::pair<std::size_t, PackedCounts>> cuts_;  // A code, and the sum up to it.
};

}  // namespace

CodedColumn::CodedColumn(const Column& column) : codes(column.size()), example_rows(1) {
  const bool is_numeric = column.get_field().is_numeric();
  HashSet seen_keys;
  std::vector<RowIndex> rows_by_id(column.get_id_count());
  std::vector<bool> is_seen_id(column.get_id_count());
  std::size_t run_count = 1;
  for (RowIndex row = 0; row < column.size(); ++row) {
    if (row > 0 && column.get_key(row) != column.get_key(row - 1)) ++run_count;
    if (!column.is_observed(row) || is_seen_id[column.get_id(row)]) continue;
    is_seen_id[column.get_id(row)] = true;
    rows_by_id[column.get_id(row)] = row;
    if (seen_keys.insert(column.get_key(row)).second) example_rows.push_back(row);
  }
  if (is_numeric) {
    std::ranges::stable_sort(example_rows.begin() + 1, example_rows.end(), {},
                             [&](RowIndex row) { return column.get_number(row); });
  }
  HashMap<std::uint32_t> codes_by_key(2 * example_rows.size());
  for (std::uint32_t code = 1; code < example_rows.size(); ++code)
    codes_by_key[column.get_key(example_rows[code])] = code;
  std::vector<std::uint32_t> codes_by_id(column.get_id_count());
  for (std::size_t id = 0; id < codes_by_id.size(); ++id) {
    if (is_seen_id[id]) codes_by_id[id] = codes_by_key[column.get_key(rows_by_id[id])];
  }

  bool has_increase = false;
  bool has_decrease = false;
  std::uint32_t previous_code = 0;
  for (RowIndex row = 0; row < column.size(); ++row) {
    const std::uint32_t code = codes[row] = codes_by_id[column.get_id(row)];
    if (code == 0) continue;
    has_increase = has_increase || (previous_code != 0 && code > previous_code);
    has_decrease = has_decrease || code < previous_code;
    previous_code = code;
  }
  is_sorted = is_numeric && has_increase != has_decrease;
  // A group key is nearly complete, and has about one run for each of its values.
  has_runs = 3 * run_count <= 2 * column.size() && run_count <= 2 * get_distinct_count() &&
             10 * std::ranges::count(codes, 0) < std::ssize(codes);
}

std::optional<RuleCandidate> find_best_rule(const RuleSpace& space, std::vector<RowIndex> rows,
                                            std::span<const std::uint8_t> is_missing) {
  std::optional<RuleCandidate> best_rule;
  std::vector<Condition> conditions;
  RowCounts total;
  double cost = 0;
  // Each pass may complete the rule, and then narrows the rows by the most informative condition.
  while (conditions.size() < kRuleSearch.max_condition_count) {
    const ConditionSearch search(space, rows, is_missing);
    if (conditions.empty()) total = search.total;
    if (const auto& pure = search.best_pure; pure.evidence > 0) {
      const double evidence = compute_split_gain(pure.counts, total) - cost - pure.cost;
      if (evidence > (best_rule ? best_rule->evidence : 0)) {
        best_rule = {conditions, pure.counts, evidence};
        best_rule->conditions.push_back(pure.condition);
      }
    }
    if (search.best.evidence <= 0) break;
    conditions.push_back(search.best.condition);
    cost += search.best.cost;
    std::erase_if(rows,
                  [&](RowIndex row) { return !conditions.back().matches_row(space.table, row); });
  }
  return best_rule;
}

}  // namespace cellfill
