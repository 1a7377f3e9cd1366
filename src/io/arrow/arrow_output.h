#pragma once

#include "io/arrow/structs.h"
#include "io/table_reader.h"

namespace cellfill {

// Returns the patched table as Arrow batches. An Arrow input keeps its types, and its columns
// without a patch are not copied. Any other input is converted. Both arguments must outlive the
// result.
BatchSource create_batch_source(const TableReader& reader, const TablePatch& patch);

}  // namespace cellfill
