#pragma once

#include "cellfill/export.h"

namespace cellfill {

// Declares that this process writes each Filling once, so that none keeps its predictions.
CELLFILL_API void disable_prediction_caches();

}  // namespace cellfill
