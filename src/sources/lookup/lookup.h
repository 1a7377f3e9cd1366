#pragma once

#include "predictor/learner.h"
#include "predictor/warning_log.h"
#include "sources/lookup/matching.h"

namespace cellfill {

// Looks up values in a lake's tables, and validates each lake column on the observed cells.
std::unique_ptr<Learner> create_lookup_learner(const Table& table, const FillOptions& options,
                                               const std::shared_ptr<const LakeSearch>& search,
                                               const std::shared_ptr<WarningLog>& warning_log);

}  // namespace cellfill
