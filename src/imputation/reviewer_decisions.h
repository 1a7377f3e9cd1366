#pragma once

#include <map>
#include <span>
#include <string>

#include "cellfill/options.h"
#include "imputation/fill_policy.h"

namespace cellfill {

// Sixteen hexadecimal digits that identify the row's texts. They do not depend on the order of the
// columns, nor on ignored or empty ones.
std::string hash_row_texts(const Table& table, RowIndex row);

// A reviewer's decisions, checked against the table. Immutable.
class ReviewerDecisions {
 public:
  // `table` has every existing row that `decisions` name, and `target_columns` are being filled.
  // Throws Error, at the decision's place, for one that does not fit the table.
  ReviewerDecisions(std::span<const Decision> decisions, const Table& table,
                    const std::set<std::size_t>& target_columns);

  // Replaces the outcome of a cell on which the reviewer has decided. An acceptance without a value
  // takes the current fill or suggestion; without one it waits, or with `is_final` throws Error.
  void apply_decision(const Table& table, FillDecision& cell, bool is_final) const;
  // Where the decision on a cell was read from. Empty if there is none.
  [[nodiscard]] Error::Place get_place(std::size_t row_number, std::size_t column) const;

 private:
  std::map<std::pair<std::size_t, std::size_t>, Decision> decisions_;  // By row number and column.
};

}  // namespace cellfill
