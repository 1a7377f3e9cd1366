#include "api/file_guard.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include <fmt/format.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "file/descriptor.h"
#include "io/file_set/listing.h"
#include "io/sql/connection.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;
using Status = std::optional<struct stat>;

// The status of a regular file, or nothing. "-" means `descriptor`.
Status get_file_status(const std::string& path, int descriptor) {
  struct stat status{};
  const int result = path == "-" ? fstat(descriptor, &status) : stat(path.c_str(), &status);
  return result == 0 && S_ISREG(status.st_mode) ? Status(status) : std::nullopt;
}

bool is_same_file(const Status& a, const Status& b) { return a && b && is_same_inode(*a, *b); }

std::string make_absolute(const std::string& path) {
  return path.empty() || path == "-" ? path : fs::absolute(path).string();
}

bool is_existing_directory(const std::string& path) {
  std::error_code error;
  return path != "-" && fs::is_directory(path, error);
}

// Empty if the directory cannot be listed. Its reader reports why, where the run records errors.
std::vector<std::string> list_readable_files(const std::string& directory) try {
  return list_directory_files(directory);
} catch (const Error&) {
  return {};
}

// Whether `file` is the input `path`, or a file below it.
bool contains_file(const std::string& path, const Status& file) {
  std::error_code error;
  if (!fs::is_directory(path, error))
    return is_same_file(get_file_status(path, STDIN_FILENO), file);
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (is_same_file(get_file_status(entry->path(), STDIN_FILENO), file)) return true;
  }
  return false;
}

[[noreturn]] void throw_overwrite_error(const FileGuard::Output& output, const std::string& role) {
  throw UsageError({output.path == "-" ? "standard output" : output.path, ""},
                   fmt::format("{} would overwrite {}.", output.option, role),
                   "Name another file.");
}

}  // namespace

bool is_same_output(const std::string& a, const std::string& b) {
  if (is_same_file(get_file_status(a, STDOUT_FILENO), get_file_status(b, STDOUT_FILENO)))
    return true;
  if (find_output_descriptor(a) || find_output_descriptor(b))
    return find_output_descriptor(a) == find_output_descriptor(b);
  std::error_code error;
  const fs::path path = fs::weakly_canonical(fs::absolute(a), error);
  return !error && path == fs::weakly_canonical(fs::absolute(b), error) &&
         !fs::is_character_file(path, error);
}

std::vector<std::string> list_input_paths(const Input& input) {
  std::vector<std::string> paths = input.other_paths;
  if (!input.path.empty()) paths.insert(paths.begin(), input.path);
  return paths;
}

FileGuard::FileGuard(const Input& table, const FillOptions& options) {
  for (const std::string& path : list_input_paths(table)) {
    // A database's own transactions deal with other writers.
    if (!is_database(path)) table_paths_.push_back(make_absolute(path));
    limit_access_to_readers(path);
    add_input("the input table", path);
    if (!is_existing_directory(path)) continue;
    for (const std::string& file : list_readable_files(path)) {
      fs::path entry = path;
      for (const fs::path& name : fs::path(file).lexically_relative(path))
        limit_access_to_readers(entry /= name);
    }
  }
  record_table_version();
  for (const std::string& lake : options.lookup.lakes)
    add_input("a file of " + cite_option("--lake") + " " + format_path_for_display(lake), lake);
  add_input("the " + cite_option("--trust") + " file", options.lookup.trust);
  if (get_file_status(options.llm.model, -1))
    add_input("the " + cite_option("--llm") + " file", options.llm.model);
  add_input("the " + cite_option("--decisions") + " file", options.decisions);
  add_input("the " + cite_option("--config") + " file", options.config);
  add_input("the certificates file", options.llm.certificates);
}

void FileGuard::add_input(const std::string& role, const std::string& path) {
  if (!path.empty()) inputs_.push_back({role, make_absolute(path)});
}

void FileGuard::add_inputs(const FileGuard& other) {
  inputs_.append_range(other.inputs_);
  restrict_access(other.access_limit_);
}

void FileGuard::limit_access_to_readers(const std::string& path) {
  Status status = get_file_status(path, STDIN_FILENO);
  if (struct stat other{}; path != "-" && stat(path.c_str(), &other) == 0 && S_ISDIR(other.st_mode))
    status = other;
  if (!status) return;
  const bool is_group_readable = (status->st_mode & S_IRGRP) != 0;
  const bool is_world_readable = (status->st_mode & S_IROTH) != 0;
  AccessLimit limit{.mode_mask =
                        0700U | (is_group_readable ? 070U : 0U) | (is_world_readable ? 07U : 0U)};
  if (is_group_readable && !is_world_readable) limit.group_id = status->st_gid;
  restrict_access(limit);
}

void FileGuard::restrict_access(const AccessLimit& limit) {
  access_limit_.mode_mask &= limit.mode_mask;
  if (!access_limit_.group_id) access_limit_.group_id = limit.group_id;
  if (limit.group_id && limit.group_id != access_limit_.group_id) access_limit_.mode_mask &= 0707;
}

bool FileGuard::is_table(const std::string& output_path) const {
  if (table_paths_.size() != 1) return false;
  if (std::error_code error; is_existing_directory(output_path))
    return fs::equivalent(table_paths_.front(), output_path, error);
  return is_same_file(get_file_status(table_paths_.front(), STDIN_FILENO),
                      get_file_status(output_path, STDOUT_FILENO));
}

void FileGuard::check_directory_overlap(const Output& output) const {
  if (find_output_descriptor(output.path)) return;
  const bool is_in_place = output.may_replace_table && is_table(output.path);
  for (const std::string& table_path : table_paths_) {
    if (is_in_place || !is_existing_directory(table_path) ||
        !is_within_directory(output.path, table_path))
      continue;
    const fs::path relative_path = fs::relative(fs::absolute(output.path), table_path);
    if (relative_path != "." && std::ranges::any_of(relative_path, is_skipped_name)) continue;
    throw UsageError(
        {output.path, ""},
        output.option + " is inside the input directory, so it would become part of the table.",
        "Name a path outside it.");
  }
  if (!output.may_replace_table || !is_existing_directory(output.path)) return;
  for (const ProtectedPath& input : inputs_) {
    if (input.path == "-" || (is_in_place && is_table(input.path))) continue;
    const bool is_table_path = std::ranges::contains(table_paths_, input.path);
    std::error_code error;
    if (is_within_directory(input.path, output.path) ||
        (!is_table_path && is_within_directory(output.path, input.path) &&
         !fs::is_empty(output.path, error))) {
      throw UsageError(
          {output.path, ""},
          fmt::format("{} would replace a directory that contains {}.", output.option, input.role),
          "Name another directory. To fill a directory in place, name it as the input too.");
    }
  }
  // A part file may be a symbolic link into the output directory.
  for (const std::string& path : table_versions_ | std::views::keys) {
    if (!is_in_place && path != "-" && is_within_directory(path, output.path))
      throw_overwrite_error(output, "the input table");
  }
}

void FileGuard::check_outputs(std::span<const Output> outputs) const {
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Output& output = outputs[index];
    if (output.path.empty()) continue;
    if (is_database(output.path)) {
      if (output.may_replace_table) continue;  // It is updated or refused, and never replaced.
      throw_overwrite_error(output, "a database");
    }
    for (const Output& other : outputs.first(index)) {
      if (!other.path.empty() && is_same_output(output.path, other.path))
        throw_overwrite_error(output, "the file of " + other.option);
      if (std::error_code error; other.may_replace_table && !fs::is_other(other.path, error) &&
                                 !find_output_descriptor(other.path) &&
                                 !find_output_descriptor(output.path) &&
                                 is_within_directory(output.path, other.path)) {
        throw UsageError({output.path, ""},
                         fmt::format("{} is inside the directory of {}, which is replaced whole.",
                                     output.option, other.option),
                         "Name a path outside it.");
      }
    }
    check_directory_overlap(output);
    const Status status = get_file_status(output.path, STDOUT_FILENO);
    if (!status) continue;
    const bool is_stream = find_output_descriptor(output.path).has_value();
    for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
      if (!is_stream && is_same_file(status, get_file_status("-", descriptor)))
        throw_overwrite_error(output, "the file to which a standard stream is redirected");
    }
    // The shell creates an empty file for a redirection, which has nothing to lose.
    if (is_stream ? status->st_size == 0 : output.may_replace_table && is_table(output.path))
      continue;
    for (const ProtectedPath& input : inputs_) {
      if (contains_file(input.path, status)) throw_overwrite_error(output, input.role);
    }
  }
}

std::map<std::string, struct stat> FileGuard::read_table_versions() const {
  std::map<std::string, struct stat> versions;
  for (const std::string& path : table_paths_) {
    for (const std::string& file :
         is_existing_directory(path) ? list_readable_files(path) : std::vector{path}) {
      if (const Status status = get_file_status(file, STDIN_FILENO)) versions[file] = *status;
    }
  }
  return versions;
}

void FileGuard::check_table_unchanged() const {
  const auto throw_change_error = [&](const std::string& path) {
    // The caller names the input, unless it has several files.
    throw Error({table_paths_ == std::vector{path} ? "" : path, ""},
                "it changed during the run, so no file was written or replaced.",
                "Run again when nothing writes to it.");
  };
  const auto versions = read_table_versions();
  for (const auto& [path, status] : versions) {
    const auto recorded = table_versions_.find(path);
    if (recorded == table_versions_.end() || !is_same_version(status, recorded->second))
      throw_change_error(path);
  }
  for (const std::string& path : table_versions_ | std::views::keys) {
    if (!versions.contains(path) && !std::ranges::contains(table_paths_, path))
      throw_change_error(path);
  }
}

void FileGuard::record_table_version() { table_versions_ = read_table_versions(); }

}  // namespace cellfill
