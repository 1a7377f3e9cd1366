#pragma once

#include <string_view>
#include <vector>

#include "cellfill/results.h"
#include "table/table.h"

namespace cellfill {

// Accumulates the accuracy metrics of one method's predictions for one column.
class MetricAccumulator {
 public:
  // An empty `prediction` is incorrect; in a numeric column it is scored as `default_value`.
  void add(const Column& true_column, RowIndex row, std::string_view prediction,
           double default_value, bool is_filled);
  [[nodiscard]] Score compute_score() const;  // Leaves the column and method names empty.

 private:
  std::size_t cell_count_ = 0;
  std::size_t exact_count_ = 0;
  std::size_t filled_count_ = 0;
  std::size_t exact_filled_count_ = 0;
  double rouge1_sum_ = 0;
  double squared_error_sum_ = 0;
  std::vector<double> true_values_;
  std::vector<double> relative_errors_;
};

// Returns the F1 score of the words common to `a` and `b`, ignoring case.
double compute_rouge1(std::string_view a, std::string_view b);

}  // namespace cellfill
