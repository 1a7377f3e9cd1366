#pragma once

#include <span>
#include <string>
#include <vector>

#include "cellfill/options.h"
#include "table/field.h"
#include "table/raw_table.h"

namespace cellfill {

struct Inference {
  Schema schema;
  std::vector<std::string> notes;  // Inferences that the user may want to override.
};

// Infers each column's type, format, missing-value tokens and sentinels. Throws Error if an option
// is invalid for the table. `all_names` includes the ignored columns, which options may still name.
Inference infer_schema(const RawTable& table, const TableOptions& options,
                       std::span<const std::string> all_names);

// Applies the options `missing` and `not_missing` to a field that was inferred before. A numeric
// token also matches the other formats of its number in `texts`.
void add_missing_tokens(Field& field, const TableOptions& options,
                        std::span<const std::string> texts = {});

}  // namespace cellfill
