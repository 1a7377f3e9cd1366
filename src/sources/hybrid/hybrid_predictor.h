#pragma once

#include "predictor/learner.h"
#include "predictor/warning_log.h"
#include "sources/lookup/matching.h"

namespace cellfill {

// The hybrid paper's method (sections III-B and V): the one best table of the lake, the one best
// model, or that table's values and then a model that has also learned from them.
std::unique_ptr<Learner> create_hybrid_learner(const Table& table, const FillOptions& options,
                                               std::shared_ptr<const LakeSearch> search,
                                               std::shared_ptr<WarningLog> warning_log);

}  // namespace cellfill
