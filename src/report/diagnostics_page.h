#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ensemble/table_model.h"
#include "imputation/fill_policy.h"
#include "report/histogram.h"

namespace cellfill {

// Collects the draws of a multiple imputation into an HTML page of diagnostics: each column's
// observed and imputed distributions, and the sampler's traces. Memory does not grow with the rows.
class DiagnosticsPage {
 public:
  // `table_model` has a joint model, and outlives the page.
  explicit DiagnosticsPage(const TableModel& table_model);

  // `imputation_index` counts from 0. Batches and imputations may come in any order.
  void add_decisions(const Table& table, std::span<const FillDecision> decisions,
                     std::size_t imputation_index);
  // `summary` covers the same run. Its notes may still contain cite_option() marks.
  [[nodiscard]] std::string render_html(const std::string& table_name,
                                        const Summary& summary) const;

 private:
  struct ColumnDraws {
    Histogram histogram;
    std::vector<std::vector<std::size_t>> imputed_counts;  // By plotted imputation and then bin.
    // These two are of the first imputation.
    std::size_t missing_count = 0;
    std::size_t imputed_count = 0;
  };

  const TableModel& table_model_;
  std::map<std::size_t, ColumnDraws> draws_by_column_;
  std::size_t imputation_count_ = 0;
};

}  // namespace cellfill
