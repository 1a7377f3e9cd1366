#pragma once

#include "io/table_reader.h"

namespace cellfill {

// Opens a directory, or several files or directories, as one table. The part files are all Parquet,
// all delimited text or all JSON. Directories named KEY=VALUE add columns that are never filled.
// Throws Error, which names the part file.
std::unique_ptr<TableReader> open_file_set(std::span<const std::string> paths,
                                           const TableOptions& options);

}  // namespace cellfill
