#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "serialization/stored.h"

namespace cellfill {

// The mean of one column's drawn cells after each sweep, in standard deviations from the mean of
// its observed cells. For a category it is the fraction with the most frequent value.
struct ColumnTrace {
  std::size_t column = 0;                  // In the schema.
  std::vector<std::vector<float>> chains;  // By chain and then sweep.
  double r_hat = 1;                        // Of the sweeps after the burn-in.

  CELLFILL_STORED(column, chains, r_hat)
};

struct ConvergenceReport {
  std::vector<ColumnTrace> traces;  // Of the columns that have missing cells in the training table.
  std::size_t sweep_count = 0;      // Of each chain.
  std::size_t burn_in_count = 0;    // No imputation uses the parameters of these first sweeps.
  double max_r_hat = 1;
  bool has_converged = true;

  CELLFILL_STORED(traces, sweep_count, burn_in_count, max_r_hat, has_converged)
};

}  // namespace cellfill
