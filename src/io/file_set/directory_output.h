#pragma once

#include <filesystem>

#include "io/table_output.h"

namespace cellfill {

// The files of an output directory.
struct DirectoryContent {
  std::vector<std::filesystem::path> relative_paths;
  // Writes the file with this index, given the whole table's patch. It is called in index order.
  std::function<void(std::size_t, const TablePatch&, OutputFile&)> write_file;
  OutputTraits traits;
  bool has_success_marker = false;  // Adds an empty _SUCCESS file.
};

// Whether `path` is an existing directory, or ends with a slash.
bool is_directory_path(const std::string& path);

// Returns an output that is staged beside the directory `path`, and published with one rename.
// An existing directory keeps its permissions and its skipped files, except for the checksums and
// row group indexes of replaced files. Throws Error if it has any other file that `content` lacks.
std::unique_ptr<TableOutput> create_directory_output(const std::string& path,
                                                     DirectoryContent content,
                                                     const AccessLimit& limit);

}  // namespace cellfill
