#pragma once

#include "cellfill/options.h"
#include "io/table_reader.h"

namespace cellfill {

// Throws Error.
std::unique_ptr<TableReader> open_parquet_file(Bytes bytes, const TableOptions& options);

// If `original_file` is set, it is the Parquet file that `reader` reads, and its layout is kept.
std::unique_ptr<TableWriter> create_parquet_writer(const TableReader& reader, Bytes original_file);
std::unique_ptr<TableWriter> create_parquet_converter(const TableReader& reader);

}  // namespace cellfill
