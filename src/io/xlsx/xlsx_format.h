#pragma once

#include "cellfill/options.h"
#include "io/table_reader.h"

namespace cellfill {

// Opens the table on one sheet of a workbook. Throws Error.
std::unique_ptr<TableReader> open_xlsx(Bytes bytes, const TableOptions& options);

}  // namespace cellfill
