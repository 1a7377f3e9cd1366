#pragma once

#include <span>

#include "imputation/fill_policy.h"

namespace cellfill {

// Applies the method forward or linear to one column. `settings` and `table` must outlive it.
class NeighborFiller {
 public:
  NeighborFiller(const ColumnSettings& settings, const Table& table, std::size_t column);

  // Fills `decision` from the neighbors of the table's `row`, or sets its reason.
  void fill_cell(RowIndex row, FillDecision& decision) const;

 private:
  struct GroupRows {
    std::vector<RowIndex> all;
    std::vector<RowIndex> observed;
  };

  const ColumnSettings& settings_;
  const Table& table_;
  const Column& column_;
  HashMap<GroupRows> groups_;
};

// Decides cells of one column for which `settings.skips_sources()`. `cells` ascend by row, and have
// their row and ensemble set.
void apply_plain_method(const ColumnSettings& settings, const Table& table,
                        std::span<FillDecision* const> cells);

}  // namespace cellfill
