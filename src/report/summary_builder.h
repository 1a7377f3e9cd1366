#pragma once

#include <map>

#include "imputation/fill_policy.h"

namespace cellfill {

// Accumulates fill decisions into a summary for each column.
class SummaryBuilder {
 public:
  // Without `reports_quality`, as for random draws, a summary has no expected accuracy or error.
  explicit SummaryBuilder(bool reports_quality) : reports_quality_(reports_quality) {}

  // The decision's ensemble outlives the builder.
  void add_decision(const FillDecision& decision, const Table& table);
  // In column order, for the columns that have a decision.
  [[nodiscard]] std::vector<ColumnSummary> build_summaries(const FillPolicy& policy) const;
  // The fills that are not exact values.
  [[nodiscard]] std::size_t count_estimates() const;

  // One sentence for each missingness rule that left cells empty, with the option that overrides
  // it.
  [[nodiscard]] std::vector<std::string> describe_findings(const Schema& schema) const;

 private:
  struct ColumnTotals {
    ColumnSummary summary;
    const Field* field = nullptr;
    std::set<const MissingnessRule*> applied_rules;
    std::size_t exact_count = 0;
    std::size_t instructed_count = 0;    // Of a reviewer or a plain method.
    double confidence_sum = 0;           // Over the exact fills.
    double error_sum = 0;                // Over the estimated fills.
    std::vector<LookupSummary> lookups;  // One for each pair of a table and a key.

    [[nodiscard]] std::size_t count_estimates() const {
      return summary.filled - exact_count - instructed_count;
    }
  };
  bool reports_quality_;
  std::map<std::size_t, ColumnTotals> totals_;  // By column index.
};

}  // namespace cellfill
