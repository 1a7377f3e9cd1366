#pragma once

#include "cellfill/options.h"
#include "io/table_reader.h"

// Format detection for input and output files.
namespace cellfill {

// Detects the format by the file's first bytes and its extension. Throws Error if the file is
// missing, malformed or of an unsupported format.
std::unique_ptr<TableReader> open_table_file(const std::string& path, const TableOptions& options);
std::unique_ptr<TableReader> open_loaded_table(const LoadedFile& file, const TableOptions& options,
                                               const std::string& path);

// Returns the reader's preserving writer if `output_path` has the input's format or no extension,
// and otherwise a converter to the format of its extension. Standard output gets delimited text.
// Throws UsageError for an unknown extension.
std::unique_ptr<TableWriter> create_writer(const TableReader& reader, const std::string& input_path,
                                           const std::string& output_path);

// Opens the output that `output_path` names: the reader's native one, or else a file for the writer
// that create_writer() selects. `reader` must outlive the result.
std::unique_ptr<TableOutput> create_table_output(const TableReader& reader,
                                                 const std::string& input_path,
                                                 const std::string& output_path,
                                                 const AccessLimit& limit);

}  // namespace cellfill
