#pragma once

#include <vector>

#include "ensemble/table_model.h"
#include "imputation/fill_policy.h"
#include "imputation/prediction_cache.h"

namespace cellfill {

// Decides the missing cells of the rows in [begin_row, end_row). The table's other rows serve as
// neighbors. The decisions are sorted by row and then column, and point to the context's ensembles.
// Without `needs_guesses`, a cell that stays empty may lack its rejected guess. The fills and the
// reasons are the same. All calls with one `cache` must divide the table into the same row ranges.
std::vector<FillDecision> decide_missing_cells(const InferenceContext& context, const Table& table,
                                               RowIndex begin_row, RowIndex end_row,
                                               const FillPolicy& policy, bool needs_guesses = true,
                                               PredictionCache* cache = nullptr);

}  // namespace cellfill
