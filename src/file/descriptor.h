#pragma once

#include <cerrno>
#include <string_view>

#include <sys/stat.h>
#include <unistd.h>

// Helpers for POSIX file descriptors.
namespace cellfill {

// Closes a descriptor on destruction. A negative value means none.
class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  [[nodiscard]] int get() const { return value_; }
  [[nodiscard]] bool is_open() const { return value_ >= 0; }
  void reset(int value = -1) {
    if (is_open()) close(value_);
    value_ = value;
  }

 private:
  int value_;
};

// Returns false, with errno set, unless all of `bytes` were written.
inline bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

inline bool is_same_inode(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// Whether two statuses show the same file with no write between them.
inline bool is_same_version(const struct stat& a, const struct stat& b) {
  return is_same_inode(a, b) && a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec &&
         a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

}  // namespace cellfill
