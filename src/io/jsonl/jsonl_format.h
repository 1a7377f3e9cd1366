#pragma once

#include "cellfill/options.h"
#include "io/table_reader.h"

namespace cellfill {

// JSON Lines or a JSON array of objects, with a column for each key. A null or an absent key is a
// missing cell.  Throws Error, with the line.
std::unique_ptr<TableReader> open_json_lines(Bytes bytes, const TableOptions& options);

}  // namespace cellfill
