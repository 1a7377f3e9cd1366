#pragma once

#include <memory>
#include <string>

#include "cellfill/options.h"
#include "io/table_reader.h"

namespace cellfill {

// Opens delimited text.
// Throws Error, with the line, for an unclosed quote, a row that is too long, or wrong encoding.
std::unique_ptr<TableReader> open_csv(Bytes bytes, const TableOptions& options);

}  // namespace cellfill
