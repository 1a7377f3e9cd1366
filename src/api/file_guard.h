#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <sys/stat.h>

#include "cellfill/cellfill.h"
#include "file/files.h"

namespace cellfill {

// Whether two output paths denote one file or descriptor.
bool is_same_output(const std::string& a, const std::string& b);

// The files and directories that `input` names. Empty for a table in memory.
std::vector<std::string> list_input_paths(const Input& input);

// The files that a run reads, and the checks that keep its outputs from damaging or exposing them.
// Paths are compared by the file that they denote, through links and open descriptors.
class CELLFILL_API FileGuard {
 public:
  struct Output {
    std::string option;  // Its name in messages.
    std::string path;    // Empty if the output is not requested.
    bool may_replace_table = false;
  };

  FileGuard() = default;
  // Records the version of the table, so construct it before the table is read.
  FileGuard(const Input& table, const FillOptions& options);

  // Protects one more file, or every file in a directory. `role` describes it in messages.
  void add_input(const std::string& role, const std::string& path);
  // Protects the inputs of `other` too, and applies its access limit.
  void add_inputs(const FileGuard& other);
  // Restricts outputs to the users who can read `path`.
  void limit_access_to_readers(const std::string& path);

  // Throws UsageError if an output would overwrite an input, another output, or the file to which
  // standard output or standard error is redirected, or if it would become part of a data set.
  void check_outputs(std::span<const Output> outputs) const;
  // Throws Error if a file of the table was modified, replaced, added or removed since its version
  // was recorded.
  void check_table_unchanged() const;
  // Accepts the current version of the table, after the run itself has replaced it.
  void record_table_version();

  [[nodiscard]] bool is_table(const std::string& output_path) const;
  [[nodiscard]] const AccessLimit& get_access_limit() const { return access_limit_; }

 private:
  struct ProtectedPath {
    std::string role;
    std::string path;  // Absolute, or "-" for standard input.
  };

  void restrict_access(const AccessLimit& limit);

  void check_directory_overlap(const Output& output) const;
  [[nodiscard]] std::map<std::string, struct stat> read_table_versions() const;

  std::vector<std::string> table_paths_;               // Absolute, or "-".
  std::map<std::string, struct stat> table_versions_;  // By the path of each regular file.
  std::vector<ProtectedPath> inputs_;
  AccessLimit access_limit_;
};

}  // namespace cellfill
