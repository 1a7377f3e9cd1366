#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>

#include "cellfill/error.h"
#include "file/codecs.h"
#include "file/descriptor.h"
#include "file/files.h"

namespace cellfill {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBufferBytes = 1 << 17;
constexpr int kMaxSymlinkDepth = 40;  // The kernel's limit.

fs::path make_temporary_path(const fs::path& target_path) {
  return target_path.parent_path() / fmt::format(".cellfill-{:08x}.tmp", std::random_device()());
}

}  // namespace

std::optional<int> find_output_descriptor(const std::string& path) {
  if (path.empty() || path == "-") return STDOUT_FILENO;
  std::error_code error;
  fs::path link = fs::absolute(path, error);
  for (int depth = 0; depth < kMaxSymlinkDepth && fs::is_symlink(link, error); ++depth) {
    if (fs::equivalent(link.parent_path(), "/proc/self/fd", error))
      return std::stoi(link.filename().string());
    link = link.parent_path() / fs::read_symlink(link, error);
  }
  return std::nullopt;
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

OutputFile::OutputFile(const std::string& path, const AccessLimit& limit)
    : name_(path.empty() || path == "-" ? "standard output" : path) {
  if (remove_compression_suffix(path) != path) compressor_ = std::make_unique<Compressor>(path);
  std::error_code error;
  if (const auto descriptor = find_output_descriptor(path)) {
    descriptor_ = fcntl(*descriptor, F_DUPFD_CLOEXEC, 0);
  } else if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    target_path_ = fs::weakly_canonical(fs::absolute(path), error);
    if (error) throw_write_error(error.value());
    open_temporary_file(limit);
  }
  if (descriptor_ < 0) throw_write_error(errno);
}

void OutputFile::open_temporary_file(const AccessLimit& limit) {
  struct stat previous{};
  const bool exists = stat(target_path_.c_str(), &previous) == 0;
  if (exists && access(target_path_.c_str(), W_OK) != 0) throw_write_error(errno);
  const mode_t mode = (exists ? previous.st_mode & 0777 : 0666) & limit.mode_mask;
  // An unnamed file leaves nothing behind if the process is killed.
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor_ = open(target_path_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor_ < 0) {
    temporary_path_ = make_temporary_path(target_path_);
    descriptor_ = open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  }
  if (descriptor_ < 0) return;
  std::optional<unsigned> group_id = limit.group_id;
  if (exists) {
    std::ignore = fchown(descriptor_, previous.st_uid, -1);  // Only root may; failure is harmless.
    fchmod(descriptor_, mode);
    group_id = group_id.value_or(previous.st_gid);
  }
  // If the intended group cannot be set, the actual group gets no more than other users do.
  if (struct stat status{};
      group_id && fchown(descriptor_, -1, *group_id) != 0 && fstat(descriptor_, &status) == 0) {
    fchmod(descriptor_, status.st_mode & (0707 | ((status.st_mode & 07) << 3)));
  }
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kBufferBytes) flush_buffer();
  for (; bytes.size() >= kBufferBytes; bytes.remove_prefix(kBufferBytes))
    write_encoded(bytes.substr(0, kBufferBytes));
  buffer_ += bytes;
}

void OutputFile::write_encoded(std::string_view bytes) {
  const bool is_written = compressor_ ? write_all(descriptor_, compressor_->compress_chunk(bytes))
                                      : write_all(descriptor_, bytes);
  if (!is_written) throw_write_error(errno);
}

void OutputFile::flush_buffer() {
  write_encoded(buffer_);
  buffer_.clear();
}

void OutputFile::finish() {
  if (std::exchange(is_finished_, true)) return;
  flush_buffer();
  if (compressor_ && !write_all(descriptor_, compressor_->finish_stream()))
    throw_write_error(errno);
  if (!target_path_.empty() && fsync(descriptor_) != 0) throw_write_error(errno);
}

void OutputFile::commit() {
  finish();
  if (target_path_.empty()) return;
  if (temporary_path_.empty()) {
    temporary_path_ = make_temporary_path(target_path_);
    const std::string link = fmt::format("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, link.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      throw_write_error(errno);
  }
  if (rename(temporary_path_.c_str(), target_path_.c_str()) != 0) throw_write_error(errno);
  temporary_path_.clear();
}

void OutputFile::throw_write_error(int code) const {
  throw Error({name_, ""},
              fmt::format("cannot be written: {}.", std::generic_category().message(code)),
              "Nothing was changed. Choose a writable directory that has free space.");
}

}  // namespace cellfill
