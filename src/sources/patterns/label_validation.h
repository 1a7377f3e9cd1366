#pragma once

#include <cstddef>

#include "predictor/predictor.h"

namespace cellfill {

// Throws CorruptModelError unless `label` is one of the target column's labels.
inline void check_label_id(LabelId label, const ModelShape& shape) {
  check_model(label >= 0 && static_cast<std::size_t>(label) < shape.label_count);
}

}  // namespace cellfill
