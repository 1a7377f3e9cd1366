#pragma once

#include <cstdint>
#include <vector>

#include "ensemble/table_model.h"
#include "imputation/fill_policy.h"

namespace cellfill {

struct DrawRequest {
  std::size_t imputation_index = 0;  // From 0. It selects one draw of the model's parameters.
  std::uint64_t seed = 0;
};

// The counterpart of decide_missing_cells for multiple imputation: one random completion of the
// rows in [begin_row, end_row). Requires `context.joint_model`. A filled decision has a text, a
// number and a source, but no confidence or evidence.
std::vector<FillDecision> draw_missing_cells(const InferenceContext& context, const Table& table,
                                             RowIndex begin_row, RowIndex end_row,
                                             const FillPolicy& policy, const DrawRequest& request);

}  // namespace cellfill
