#include "constraints/sum_search.h"

#include <algorithm>
#include <ranges>

#include "base/parallel.h"
#include "base/random.h"
#include "constraints/constraint_search.h"

namespace cellfill {
namespace {

struct SumSearchParameters {
  // A column is compared with this many on each side of it, in the table and in the order of the
  // means. This keeps the search linear in the columns.
  std::size_t position_window = 24;
  std::size_t mean_window = 8;
  std::size_t min_shuffle_count = 512;  // The random pairs that estimate a rate of violations.
  // A subtotal or an unrelated column blocks the true parts, so the greedy search is restarted
  // without the largest candidates.
  std::size_t restart_count = 4;
};
constexpr SumSearchParameters kSumSearch;

struct NumericColumn {
  std::size_t column = 0;
  bool is_date = false;
  std::vector<double> values;  // By row index. NaN unless observed.
  double min_value = kInfinity;
  double max_value = -kInfinity;
  double mean = 0;
};
using ColumnList = std::vector<const NumericColumn*>;

std::vector<NumericColumn> read_numeric_columns(const Table& table) {
  std::vector<NumericColumn> columns;
  for (std::size_t c = 0; c < table.get_column_count(); ++c) {
    if (!is_constrainable(table[c].get_field())) continue;
    NumericColumn column{.column = c, .is_date = table[c].get_field().kind == LogicalType::date};
    double observed_count = 0;
    for (RowIndex row = 0; row < table.get_row_count(); ++row) {
      const double value = column.values.emplace_back(table[c].get_number(row));
      if (std::isnan(value)) continue;
      column.min_value = std::min(column.min_value, value);
      column.max_value = std::max(column.max_value, value);
      column.mean += (value - column.mean) / ++observed_count;
    }
    if (column.min_value < column.max_value && std::isfinite(column.mean))
      columns.push_back(std::move(column));
  }
  return columns;
}

// Searches the constraints that have one column as their total.
class TotalSearch {
 public:
  TotalSearch(const NumericColumn& total, double min_evidence)
      : total_(total),
        min_evidence_(min_evidence),
        rounding_error_(compute_rounding_error(std::max(-total.min_value, total.max_value))) {}

  [[nodiscard]] std::vector<SumConstraint> find_constraints(ColumnList candidates) const {
    std::erase_if(candidates, [&](const NumericColumn* part) {
      return part == &total_ || part->is_date != total_.is_date || !is_within(*part, total_.values);
    });
    std::vector<SumConstraint> constraints;
    for (const NumericColumn* part : candidates) {
      if (part->max_value > total_.min_value && is_significant(*part, total_.values, false))
        constraints.push_back(create_constraint({part}));
    }
    std::erase_if(candidates,
                  [](const NumericColumn* part) { return part->is_date || part->min_value < 0; });
    if (const ColumnList parts = find_parts(std::move(candidates)); parts.size() > 1)
      constraints.push_back(create_constraint(parts));
    return constraints;
  }

 private:
  [[nodiscard]] bool is_within(const NumericColumn& part, std::span<const double> limits) const {
    return std::ranges::equal(part.values, limits, [&](double value, double limit) {
      return !(value > limit + rounding_error_);
    });
  }

  // Whether pairing the part with other rows' limits violates them often. `compares_shares` first
  // divides both by the total, so that a column which merely grows with the total is no part of it.
  [[nodiscard]] bool is_significant(const NumericColumn& part, std::span<const double> limits,
                                    bool compares_shares) const {
    const auto get_scale = [&](std::size_t row) {
      return compares_shares ? total_.values[row] : 1;
    };
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < limits.size(); ++row) {
      if (!std::isnan(part.values[row] - limits[row])) rows.push_back(row);
    }
    if (rows.empty()) return false;
    Random random(part.column);
    const std::size_t shuffle_count = std::max(rows.size(), kSumSearch.min_shuffle_count);
    const double min_violation_count = -std::expm1(-divide_or_zero(min_evidence_, rows.size())) *
                                       static_cast<double>(shuffle_count);
    double violation_count = 0;
    for (std::size_t i = 0; i < shuffle_count && violation_count <= min_violation_count; ++i) {
      const std::size_t row = rows[i % rows.size()];
      const std::size_t other_row = rows[random.next_index(rows.size())];
      if (part.values[row] * get_scale(other_row) >
          (limits[other_row] + rounding_error_) * get_scale(row))
        ++violation_count;
    }
    return violation_count > min_violation_count;
  }

  // Adds `factor` times the part's observed values.
  static void add_values(std::vector<double>& sums, const NumericColumn& part, double factor) {
    for (std::size_t row = 0; row < sums.size(); ++row)
      sums[row] += std::isnan(part.values[row]) ? 0 : factor * part.values[row];
  }

  // The significant set of parts that accounts for most of the total.
  [[nodiscard]] ColumnList find_parts(ColumnList candidates) const {
    std::ranges::stable_sort(candidates, std::greater(), &NumericColumn::mean);
    ColumnList best_parts;
    double best_mean = 0;
    for (std::size_t start = 0; start < kSumSearch.restart_count && start + 1 < candidates.size();
         ++start) {
      ColumnList parts;
      std::vector<double> remainders = total_.values;
      for (const NumericColumn* part : std::span(candidates).subspan(start)) {
        if (!is_within(*part, remainders)) continue;
        parts.push_back(part);
        add_values(remainders, *part, -1);
      }
      ColumnList significant_parts;
      double mean = 0;
      for (const NumericColumn* part : parts | std::views::reverse) {
        add_values(remainders, *part, 1);
        if (!is_significant(*part, remainders, true)) continue;
        add_values(remainders, *part, -1);
        significant_parts.push_back(part);
        mean += part->mean;
      }
      if (significant_parts.size() > 1 && mean > best_mean) {
        best_parts = std::move(significant_parts);
        best_mean = mean;
      }
      if (parts.size() + start == candidates.size()) break;  // No candidate was blocked.
    }
    std::ranges::sort(best_parts, {}, &NumericColumn::column);
    return best_parts;
  }

  [[nodiscard]] SumConstraint create_constraint(const ColumnList& parts) const {
    SumConstraint constraint{.total_column = total_.column};
    for (const NumericColumn* part : parts) constraint.part_columns.push_back(part->column);
    std::size_t equal_count = 0;
    for (std::size_t row = 0; row < total_.values.size(); ++row) {
      double remainder = total_.values[row];
      for (const NumericColumn* part : parts) remainder -= part->values[row];
      constraint.row_count += std::isnan(remainder) ? 0 : 1;
      equal_count += remainder <= rounding_error_ ? 1 : 0;
    }
    constraint.is_equality =
        equal_count == constraint.row_count && static_cast<double>(equal_count) > min_evidence_;
    return constraint;
  }

  const NumericColumn& total_;
  double min_evidence_;
  double rounding_error_;
};

}  // namespace

std::vector<SumConstraint> find_sum_constraints(const Table& table,
                                                const std::vector<bool>& is_target) {
  const std::vector<NumericColumn> columns = read_numeric_columns(table);
  ColumnList by_position;
  for (const NumericColumn& column : columns) by_position.push_back(&column);
  ColumnList by_mean = by_position;
  std::ranges::stable_sort(by_mean, {}, &NumericColumn::mean);
  const double min_evidence = compute_min_evidence(
      columns.size() *
      std::min(columns.size(), 2 * (kSumSearch.position_window + kSumSearch.mean_window)));

  const auto get_window = [](const ColumnList& list, std::size_t index, std::size_t radius) {
    return list | std::views::take(index + radius + 1) |
           std::views::drop(index - std::min(index, radius));
  };
  std::vector<std::vector<SumConstraint>> by_total(columns.size());
  parallel_for(columns.size(), [&](std::size_t rank) {
    const auto index = static_cast<std::size_t>(by_mean[rank] - columns.data());
    std::set<const NumericColumn*> candidates;
    candidates.insert_range(get_window(by_position, index, kSumSearch.position_window));
    candidates.insert_range(get_window(by_mean, rank, kSumSearch.mean_window));
    by_total[index] = TotalSearch(columns[index], min_evidence)
                          .find_constraints({candidates.begin(), candidates.end()});
  });
  std::vector<SumConstraint> constraints;
  for (SumConstraint& sum : by_total | std::views::join) {
    if (is_target[sum.total_column] ||
        std::ranges::any_of(sum.part_columns, [&](std::size_t c) { return is_target[c]; }))
      constraints.push_back(std::move(sum));
  }
  return constraints;
}

}  // namespace cellfill
