#include "file/files.h"

#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include <fcntl.h>

#include "base/url.h"
#include "cellfill/error.h"
#include "file/codecs.h"
#include "file/descriptor.h"
#include "file/snapshot.h"

namespace cellfill {
namespace {

constexpr std::size_t kReadChunkBytes = 1 << 17;

[[noreturn]] void throw_read_error() {
  throw Error("cannot be read: " + std::generic_category().message(errno) + '.',
              "Check the name and the permissions.");
}

struct stat get_status(const Descriptor& file) {
  struct stat status{};
  if (!file.is_open() || fstat(file.get(), &status) != 0) throw_read_error();
  if (S_ISDIR(status.st_mode)) throw Error("this is a directory.", "Name a file in it.");
  return status;
}

Bytes take_snapshot(const Descriptor& file) {
  const struct stat status = get_status(file);
  const bool is_regular = S_ISREG(status.st_mode);
  SnapshotBuilder snapshot(is_regular ? status.st_size : 0);
  std::string chunk(kReadChunkBytes, '\0');
  while (const ssize_t count = read(file.get(), chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_read_error();
    if (!is_regular) check_stream_size(snapshot.size() + count);
    snapshot.append({chunk.data(), static_cast<std::size_t>(count)});
  }
  if (is_regular && !is_same_version(status, get_status(file)))
    throw Error("it changed while it was being read.", "Run again when nothing writes to it.");
  return std::move(snapshot).finish();
}

}  // namespace

std::string format_path_for_display(const std::string& path) {
  return path == "-" ? "standard input" : remove_password(path);
}

Bytes make_bytes(std::string text) {
  const auto owner =
      std::make_shared<std::pair<std::string, std::string_view>>(std::move(text), "");
  owner->second = owner->first;
  return {owner, &owner->second};
}

LoadedFile load_named_file(const std::string& path) try {
  const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return decompress_file(take_snapshot(file), path);
} catch (const Error& error) {
  throw error.in_file(format_path_for_display(path));
}

Bytes load_file(const std::string& path) { return load_named_file(path).bytes; }

std::string read_file(const std::string& path) { return std::string(*load_file(path)); }

Bytes map_file(const std::string& path) try {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return map_descriptor(file.get(), get_status(file).st_size);
} catch (const Error& error) {
  throw error.in_file(path);
}

}  // namespace cellfill
