#include "io/file_set/listing.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include <fmt/format.h>

#include "cellfill/error.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;

// The name of the table format whose log is in `directory`, or an empty string.
std::string_view detect_table_log(const fs::path& directory) {
  constexpr auto logs = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"_delta_log", "Delta"}, {".hoodie", "Hudi"}, {"_spark_metadata", "Spark streaming"}});
  std::error_code error;
  for (const auto& [name, format] : logs) {
    if (fs::is_directory(directory / name, error)) return format;
  }
  for (const auto& entry : fs::directory_iterator(directory / "metadata", error)) {
    if (entry.path().string().ends_with(".metadata.json")) return "Iceberg";
  }
  return {};
}

void reject_table_log(const fs::path& directory) {
  if (const std::string_view format = detect_table_log(directory); !format.empty()) {
    throw Error({directory, ""},
                fmt::format("this {} table has a log that determines which files are its rows, and "
                            "cellfill neither reads nor updates that log.",
                            format),
                "Read and write it with its own library, and pass the frame to cellfill.fill.");
  }
}

void append_directory_files(const fs::path& directory, std::vector<std::string>& files) {
  reject_table_log(directory);
  std::vector<fs::path> entries(std::from_range, fs::directory_iterator(directory));
  std::ranges::sort(entries, [](const fs::path& left, const fs::path& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  for (const fs::path& entry : entries) {
    if (is_skipped_name(entry.filename())) continue;
    if (fs::is_directory(entry)) {
      append_directory_files(entry, files);
    } else if (fs::is_regular_file(entry)) {
      files.push_back(entry);
    } else {
      throw Error({entry, ""}, "this is not a regular file.", "Move it out of the data set.");
    }
  }
}

// Makes the relative paths start at the parts' common ancestor. They are only the base names if
// those are unique and no partition would be lost.
void assign_relative_paths(std::span<PartPath> parts) {
  const auto normalize = [](const PartPath& part) {
    return fs::absolute(part.path).lexically_normal();
  };
  fs::path root = normalize(parts.front()).parent_path();
  for (const PartPath& part : parts) {
    while (*normalize(part).lexically_relative(root).begin() == "..") root = root.parent_path();
  }
  std::set<fs::path> base_names;
  bool needs_directories = false;
  for (PartPath& part : parts) {
    part.relative_path = normalize(part).lexically_relative(root);
    needs_directories |= !base_names.insert(part.relative_path.filename()).second ||
                         part.relative_path.parent_path().string().contains('=');
  }
  if (needs_directories) return;
  for (PartPath& part : parts) part.relative_path = part.relative_path.filename();
}

}  // namespace

bool is_skipped_name(const fs::path& name) {
  const std::string& text = name.native();
  return text.starts_with('.') || (text.starts_with('_') && !text.contains('='));
}

bool is_within_directory(const fs::path& path, const fs::path& directory) {
  const auto resolve = [](const fs::path& unresolved) {
    std::error_code error;
    return (fs::weakly_canonical(fs::absolute(unresolved), error) / "").string();
  };
  const std::string prefix = resolve(directory);
  return !prefix.empty() && resolve(path).starts_with(prefix);
}

void reject_logged_table(const fs::path& directory) {
  for (fs::path ancestor = fs::weakly_canonical(fs::absolute(directory));
       ancestor.has_relative_path(); ancestor = ancestor.parent_path())
    reject_table_log(ancestor);
}

std::vector<std::string> list_directory_files(const fs::path& directory) try {
  reject_logged_table(directory);
  std::vector<std::string> files;
  append_directory_files(directory, files);
  return files;
} catch (const fs::filesystem_error& error) {
  throw Error({error.path1(), ""}, "cannot be read: " + error.code().message() + '.',
              "Check the name and the permissions.");
}

std::vector<PartPath> list_part_paths(std::span<const std::string> paths) {
  std::vector<PartPath> parts;
  std::set<fs::path> resolved_paths;
  for (const std::string& path : paths) {
    std::error_code error;
    if (path == "-")
      throw UsageError("standard input cannot be one of several inputs.", "Save it to a file.");
    const std::vector<std::string> files =
        fs::is_directory(path, error) ? list_directory_files(path) : std::vector{path};
    if (files.empty()) {
      throw Error({path, ""}, "this directory has no part file.",
                  "Names that start with \"_\" or \".\" are skipped.");
    }
    for (const std::string& file : files) {
      if (!resolved_paths.insert(fs::weakly_canonical(fs::absolute(file), error)).second && !error)
        throw Error({file, ""}, "this file occurs twice in the input.", "Name each file once.");
      parts.push_back({file, fs::path(file).lexically_relative(path)});
    }
  }
  if (paths.size() > 1) assign_relative_paths(parts);
  return parts;
}

}  // namespace cellfill
