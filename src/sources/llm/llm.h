#pragma once

#include "llm/llm_session.h"
#include "predictor/learner.h"
#include "predictor/warning_log.h"

namespace cellfill {

// The LLM is used only if it beats the earlier stages on a sample of uncertain validation cells.
std::unique_ptr<Learner> create_llm_learner(std::shared_ptr<LlmSession> llm_session,
                                            std::shared_ptr<WarningLog> warning_log);

// The LDI paper's method: the (p,q)-dependent columns, k similar rows, and one call for each
// missing cell.
std::unique_ptr<Learner> create_ldi_learner(const LdiOptions& options,
                                            std::shared_ptr<WarningLog> warning_log);

}  // namespace cellfill
