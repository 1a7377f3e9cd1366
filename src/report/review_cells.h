#pragma once

#include <functional>
#include <map>
#include <memory>

#include <nlohmann/json_fwd.hpp>

#include "imputation/fill_policy.h"

namespace cellfill {

// Where a person finds a cell in the input, such as "line 32" or "D32". Empty if that is unknown.
struct CellLocator {
  std::function<std::string(std::size_t row_number, std::size_t column)> format_location;
  bool locates_donors = false;  // False if the evidence may cite rows of another table.
};

// The missing cells that the review page lists, each with its explanation and its row.
class ReviewCells {
 public:
  // `decisions` are all those of their rows.
  void add_decisions(const Table& table, std::span<const FillDecision> decisions);
  // Returns the object that assets/review_state.js decodes, with the least confident cell first.
  // `column_indices` has the page's index of each ensemble.
  nlohmann::json convert_to_json(const std::map<const ColumnEnsemble*, std::size_t>& column_indices,
                                 const CellLocator& locator);

 private:
  struct ListedRow {
    std::string texts;                     // The cells' texts, concatenated.
    std::vector<std::uint16_t> text_ends;  // By column. Columns past the byte limit have none.
  };
  struct ListedCell {
    double rank;  // Lower is listed earlier.
    bool is_reviewed;
    const ColumnEnsemble* ensemble;
    std::shared_ptr<ListedRow> row;
    Explanation explanation;
  };

  void prune_cells();

  std::vector<ListedCell> cells_;
  double rank_cutoff_ = kInfinity;  // A cell at or above it is not listed.
};

}  // namespace cellfill
