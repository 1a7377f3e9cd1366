#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "missingness/condition.h"

namespace cellfill {

// A column's cells as dense codes, so that every condition on it is counted in one pass.
struct CodedColumn {
  std::vector<std::uint32_t>
      codes;  // By row index. 0 is null; numbers are coded in ascending order.
  std::vector<RowIndex> example_rows;  // By code, a row that has it.
  bool is_sorted = false;              // Its numbers are monotone in the row order.
  bool has_runs = false;               // Most rows repeat the value above.

  CodedColumn() = default;
  explicit CodedColumn(const Column& column);
  [[nodiscard]] std::size_t get_distinct_count() const { return example_rows.size() - 1; }
};

struct RowCounts {
  double missing_count = 0;
  double observed_count = 0;

  [[nodiscard]] double get_total() const { return missing_count + observed_count; }
  [[nodiscard]] double get_missing_rate() const {
    return divide_or_zero(missing_count, get_total());
  }
};

// A conjunction under which the target is nearly always missing.
struct RuleCandidate {
  std::vector<Condition> conditions;
  RowCounts counts;
  // Its log-likelihood gain in nats, less the cost of naming it among all the rules searched.
  double evidence = 0;
};

// What a rule may refer to.
struct RuleSpace {
  const Table& table;
  std::span<const CodedColumn> coded_columns;  // By column.
  std::vector<std::size_t> columns;
  std::vector<std::size_t> block_columns;  // Ascending. Only these may have an is_null condition.
  bool uses_position = false;
};

// Returns the best rule for `rows`, or nothing if none is significant. `is_missing` is by row
// index.
std::optional<RuleCandidate> find_best_rule(const RuleSpace& space, std::vector<RowIndex> rows,
                                            std::span<const std::uint8_t> is_missing);

}  // namespace cellfill
