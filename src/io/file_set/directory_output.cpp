#include "io/file_set/directory_output.h"

#include <algorithm>
#include <cstdio>
#include <ranges>
#include <tuple>

#include <fcntl.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "file/descriptor.h"
#include "io/file_set/listing.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;

class DirectoryOutput final : public TableOutput {
 public:
  DirectoryOutput(std::string path, DirectoryContent content, const AccessLimit& limit)
      : name_(std::move(path)),
        content_(std::move(content)),
        files_(std::from_range, content_.relative_paths),
        limit_(limit) {
    translate_errors([&] {
      target_ = (fs::weakly_canonical(fs::absolute(name_)) / "").parent_path();
      check_target();
      previous_entries_ = list_previous_entries();
    });
  }
  DirectoryOutput(const DirectoryOutput&) = delete;
  DirectoryOutput& operator=(const DirectoryOutput&) = delete;
  ~DirectoryOutput() override {
    std::error_code error;
    if (!staging_parent_.empty() && !is_committed_) fs::remove_all(staging_parent_, error);
  }

  [[nodiscard]] OutputTraits get_traits() const override { return content_.traits; }

  void write_table(const TablePatch& patch) override {
    adds_columns_ = !patch.added_columns.empty();
    translate_errors([&] {
      // The parent is private, so nothing is readable before it has its final permissions.
      std::string parent = target_.parent_path() / ".cellfill-XXXXXX";
      check_call(mkdtemp(parent.data()) != nullptr);
      staging_parent_ = parent;
      staging_ = staging_parent_ / "table";
      for (std::size_t index = 0; index < content_.relative_paths.size(); ++index)
        stage_file(index, patch);
    });
  }

  void finish() override {
    translate_errors([&] {
      previous_entries_ = list_previous_entries();
      for (const fs::path& entry : previous_entries_) carry_over_entry(entry);
      if (content_.has_success_marker && !fs::exists(fs::symlink_status(staging_ / "_SUCCESS")))
        OutputFile(staging_ / "_SUCCESS", limit_).commit();
      finish_directory("");
      for (const auto& entry : fs::recursive_directory_iterator(staging_)) {
        if (fs::is_directory(entry.symlink_status()))
          finish_directory(entry.path().lexically_relative(staging_));
      }
    });
  }

  void commit(Summary& summary) override {
    // A plain rename replaces at most an empty directory.
    const unsigned flags = previous_entries_.empty() ? 0 : RENAME_EXCHANGE;
    if (renameat2(AT_FDCWD, staging_.c_str(), AT_FDCWD, target_.c_str(), flags) != 0) {
      throw Error({name_, ""},
                  "cannot be replaced in one step: " + std::generic_category().message(errno) + '.',
                  "It was not changed. Name a directory that does not exist yet.");
    }
    is_committed_ = true;
    // Only the listed entries are removed, so a file that was created since then survives.
    std::error_code error;
    for (const fs::path& entry : previous_entries_ | std::views::reverse)
      fs::remove(staging_ / entry, error);
    fs::remove(staging_, error);
    if (!fs::remove(staging_parent_, error))
      summary.notes.push_back("Files of the replaced directory remain in " + staging_.string() +
                              '.');
    if (has_dropped_metadata_)
      summary.notes.emplace_back(
          "Removed Parquet summary files that described the replaced files.");
  }

 private:
  static void check_call(bool is_successful) {
    if (!is_successful) throw std::system_error(errno, std::generic_category());
  }

  void translate_errors(const std::function<void()>& step) const try {
    step();
  } catch (const std::system_error& error) {
    throw Error({name_, ""}, "cannot be written: " + error.code().message() + '.',
                "Nothing was changed. Its parent directory must be writable and have free space.");
  }

  void check_target() const {
    reject_logged_table(target_);
    check_call(access(target_.parent_path().c_str(), W_OK) == 0);
    struct stat status{};
    if (stat(target_.c_str(), &status) != 0) return;
    if (!S_ISDIR(status.st_mode))
      throw std::system_error(std::make_error_code(std::errc::not_a_directory));
    check_call(access(target_.c_str(), W_OK) == 0);
    if (struct stat parent{};
        stat(target_.parent_path().c_str(), &parent) == 0 && parent.st_dev != status.st_dev) {
      throw UsageError({name_, ""}, "this is a mount point, which cannot be replaced in one step.",
                       "Name a subdirectory of it.");
    }
    if (is_within_directory(".", target_)) {
      throw UsageError({name_, ""},
                       cite_option("--output") + " would replace the working directory.",
                       "Name a new directory, or run from outside this one.");
    }
  }

  // The relative paths of the entries of the existing directory. A parent precedes its children.
  [[nodiscard]] std::vector<fs::path> list_previous_entries() const {
    std::vector<fs::path> entries;
    if (!fs::exists(target_)) return entries;
    for (const auto& entry : fs::recursive_directory_iterator(target_)) {
      const fs::path& path = entries.emplace_back(entry.path().lexically_relative(target_));
      const bool is_directory = fs::is_directory(entry.symlink_status());
      if (files_.contains(path)) check_call(access(entry.path().c_str(), W_OK) == 0);
      if (files_.contains(path) ? !is_directory
                                : is_directory || std::ranges::any_of(path, is_skipped_name))
        continue;
      throw UsageError({name_, ""},
                       "this directory contains " + path.string() +
                           ", which is not a file of the output. Nothing was changed.",
                       "Name a new or empty directory, or remove that file.");
    }
    return entries;
  }

  void stage_file(std::size_t index, const TablePatch& patch) {
    const fs::path& path = content_.relative_paths[index];
    const fs::path staged_path = staging_ / path;
    fs::create_directories(staged_path.parent_path());
    try {
      OutputFile file(staged_path);
      content_.write_file(index, patch, file);
      file.commit();
    } catch (const Error& error) {
      if (error.place().file != staged_path.native()) throw;
      throw Error({name_ / path, ""}, error.finding(), error.remedy());
    }
    set_access(path);
  }

  // Whether the previous entry `path` describes the bytes or the schema of a replaced file.
  [[nodiscard]] bool is_stale_sidecar(const fs::path& path) const {
    const std::string name = path.filename();
    if (name.starts_with('.') && path.extension() == ".crc") {
      const fs::path subject = path.parent_path() / path.stem().string().substr(1);
      return files_.contains(subject) || is_stale_sidecar(subject);
    }
    return std::ranges::none_of(path.parent_path(), is_skipped_name) &&
           (name == "_metadata" || (name == "_common_metadata" && adds_columns_));
  }

  void carry_over_entry(const fs::path& path) {
    const fs::file_status status = fs::symlink_status(target_ / path);
    if (files_.contains(path)) return;
    if (fs::is_directory(status)) {
      fs::create_directory(staging_ / path);
    } else if (fs::is_regular_file(status) && is_stale_sidecar(path)) {
      has_dropped_metadata_ |= path.extension() != ".crc";
    } else if (link((target_ / path).c_str(), (staging_ / path).c_str()) != 0) {
      fs::copy(target_ / path, staging_ / path, fs::copy_options::copy_symlinks);
    }
  }

  // Gives a staged entry the owner and the mode of the entry that it replaces, up to `limit_`.
  void set_access(const fs::path& path) const {
    const fs::path staged_path = staging_ / path;
    struct stat status{};
    std::optional<unsigned> group_id = limit_.group_id;
    if (stat((target_ / path).c_str(), &status) == 0) {
      std::ignore = chown(staged_path.c_str(), status.st_uid, -1);  // Only root may.
      group_id = group_id.value_or(status.st_gid);
    } else {
      check_call(stat(staged_path.c_str(), &status) == 0);
    }
    mode_t mode = status.st_mode & (limit_.mode_mask | S_ISGID | S_ISVTX);
    // If the intended group cannot be set, the actual group gets no more than other users do.
    if (group_id && chown(staged_path.c_str(), -1, *group_id) != 0)
      mode &= ~070U | ((mode & 07U) << 3);
    chmod(staged_path.c_str(), mode);
  }

  void finish_directory(const fs::path& path) const {
    set_access(path);
    const Descriptor directory(open((staging_ / path).c_str(), O_RDONLY | O_CLOEXEC));
    check_call(directory.is_open() && (fsync(directory.get()) == 0 || errno == EINVAL));
  }

  std::string name_;
  DirectoryContent content_;
  std::set<fs::path> files_;
  AccessLimit limit_;
  fs::path target_;
  fs::path staging_parent_;
  fs::path staging_;  // After commit(), it is the replaced directory.
  std::vector<fs::path> previous_entries_;
  bool adds_columns_ = false;
  bool has_dropped_metadata_ = false;
  bool is_committed_ = false;
};

}  // namespace

bool is_directory_path(const std::string& path) {
  std::error_code error;
  return path.ends_with('/') || (path != "-" && fs::is_directory(path, error));
}

std::unique_ptr<TableOutput> create_directory_output(const std::string& path,
                                                     DirectoryContent content,
                                                     const AccessLimit& limit) {
  return std::make_unique<DirectoryOutput>(path, std::move(content), limit);
}

}  // namespace cellfill
