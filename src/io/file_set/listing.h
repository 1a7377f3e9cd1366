#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

// Finds the part files of a data set.
namespace cellfill {

struct PartPath {
  std::string path;                     // As messages name it.
  std::filesystem::path relative_path;  // Its path in an output directory.
};

// Whether readers of a data set skip this entry: as in Spark, its name starts with "." or "_",
// unless it is a partition such as "_year=2024".
bool is_skipped_name(const std::filesystem::path& name);

// Whether `path` is `directory` or is below it, after symbolic links are resolved.
bool is_within_directory(const std::filesystem::path& path, const std::filesystem::path& directory);

// Throws Error if `directory` belongs to a table whose log determines its files, such as Delta's.
void reject_logged_table(const std::filesystem::path& directory);

// Lists the files below `directory` that are not skipped. Numbers in names sort by value. Throws
// Error.
std::vector<std::string> list_directory_files(const std::filesystem::path& directory);

// Lists the files of `paths`, which are files or directories, in table order. Throws Error.
std::vector<PartPath> list_part_paths(std::span<const std::string> paths);

}  // namespace cellfill
