#pragma once

#include "predictor/learner.h"
#include "sources/rules/dependency_search.h"

namespace cellfill {

// balance = the previous row's balance + the row's signed amounts.
struct RunningBalance {
  struct Amount {
    std::size_t column = 0;
    double sign = 1;
    CELLFILL_STORED(column, sign)
  };

  std::size_t balance_column = 0;
  std::vector<Amount> amounts;  // One, or a credit and a debit.
  std::vector<std::size_t> group_columns;
  bool is_reversed = false;     // The previous balance is in the row below.
  bool is_blank_zero = false;   // A row has a credit or a debit, and the other cell is blank.
  std::size_t match_count = 0;  // Among the tested rows.
  std::size_t tested_count = 0;

  CELLFILL_STORED(balance_column, amounts, group_columns, is_reversed, is_blank_zero, match_count,
                  tested_count)
};

// At most one for each balance column. It holds on nearly all rows in which the balance changes.
std::vector<RunningBalance> find_running_balances(const Table& table,
                                                  std::span<const KeyColumn> key_columns);

// Predicts a balance or an amount. No result if none of `balances` contains the target.
std::optional<FitResult> fit_running_balance(const TrainingData& data,
                                             std::span<const RunningBalance> balances);

}  // namespace cellfill
