#pragma once

#include <optional>
#include <span>
#include <string>

#include "api/dataset.h"
#include "ensemble/column_ensemble.h"

namespace cellfill {

// Infers the output type of a column that `dataset` adds, from all the texts that `ensemble` can
// output, so the type does not depend on which rows match. The field's `storage` represents each
// text exactly. `type_overrides` is TableOptions::types.
//
// Returns nullopt for a column of the input, and if the texts are unknown, as an LLM's are.
std::optional<Field> infer_added_field(const Dataset& dataset, const ColumnEnsemble& ensemble,
                                       const std::vector<std::string>& type_overrides);

}  // namespace cellfill
