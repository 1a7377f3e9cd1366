#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ensemble/table_model.h"

// docs/formats.md has the layout. serialization/stored.h says which changes need no new format.
namespace cellfill {

// The content of a model file.
struct StoredModel {
  std::shared_ptr<const TableModel> table_model;  // Never null.
  std::string order_by;                           // Empty if the rows are independent.
  std::size_t training_row_count = 0;
};

// Writes the newest format.
std::string encode_model_file(const StoredModel& model);

// Reads any format up to the newest, and validates the model. Throws Error if `bytes` is not a
// model, is truncated or corrupt, or comes from a newer version.
StoredModel decode_model_file(std::string_view bytes);

}  // namespace cellfill
