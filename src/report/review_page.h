#pragma once

#include <array>
#include <map>

#include <nlohmann/json_fwd.hpp>

#include "ensemble/table_model.h"
#include "imputation/fill_policy.h"
#include "report/histogram.h"
#include "report/review_cells.h"

namespace cellfill {

// Collects a run's decisions into an HTML page for reviewing the fills.
class ReviewPage {
 public:
  // `table_model` outlives the page. `row_count` is that of the whole table.
  ReviewPage(const TableModel& table_model, std::size_t row_count);

  // `decisions` are all those of their rows.
  void add_decisions(const Table& table, std::span<const FillDecision> decisions);
  // `summary` covers the same decisions. Its notes may still contain cite_option() marks.
  // The page shows how to repeat `output`'s command, in its format, with the decisions.
  std::string render_html(const std::string& table_name, const Summary& summary,
                          const OutputOptions& output, const CellLocator& locator);

 private:
  struct ColumnCharts {
    Histogram histogram;
    std::vector<std::size_t> filled_counts;  // By bin of `histogram`.
    // For each range of rows, the counts of unfilled and filled cells.
    std::vector<std::array<std::size_t, 2>> missingness_map;
  };

  // The columns that are missing in one row, in column order.
  using MissingnessPattern = std::vector<const ColumnEnsemble*>;

  void count_patterns(std::span<const FillDecision> decisions);
  [[nodiscard]] nlohmann::json convert_patterns() const;

  const TableModel& table_model_;
  std::size_t row_count_;
  std::map<const ColumnEnsemble*, ColumnCharts> charts_;
  std::map<MissingnessPattern, std::size_t> pattern_row_counts_;
  std::size_t incomplete_row_count_ = 0;
  ReviewCells cells_;
};

}  // namespace cellfill
