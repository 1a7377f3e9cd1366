#pragma once

#include "io/table_reader.h"
#include "io/text_file.h"

namespace cellfill {

// The positions of the records in a delimited file. It views the reader's data.
struct CsvLayout {
  const TextFile& file;
  char delimiter;
  std::size_t column_count;
  bool has_row_names;                        // The header has no field for the first column.
  std::size_t header_offset;                 // npos without a header.
  std::span<const std::size_t> row_offsets;  // By data row.
};

// Returns a writer that changes no byte but those of patched cells and added columns.
std::unique_ptr<TableWriter> create_csv_patcher(const CsvLayout& layout);

// Writes the rows of `reader` with the delimiter, line break and encoding of `layout`.
std::unique_ptr<TableWriter> create_dialect_converter(const TableReader& reader,
                                                      const CsvLayout& layout);
std::unique_ptr<TableWriter> create_csv_converter(const TableReader& reader);
std::unique_ptr<TableWriter> create_tsv_converter(const TableReader& reader);

}  // namespace cellfill
