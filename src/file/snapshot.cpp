#include "file/snapshot.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>

#include "cellfill/error.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxMemoryBytes = 64UZ << 20;
constexpr std::size_t kPageReleaseBytes = 32UZ << 20;

struct MappingDeleter {
  void* start;

  void operator()(const std::string_view* bytes) const {
    munmap(start, bytes->size() + 1);
    delete bytes;
  }
};

}  // namespace

Bytes map_descriptor(int descriptor, std::size_t byte_count) {
  // One more byte, because mmap rejects a length of 0.
  void* start = mmap(nullptr, byte_count + 1, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) {
    throw Error("cannot be mapped into memory: " + std::generic_category().message(errno) + '.',
                "Raise the memory limit, or split the file.");
  }
  return {new std::string_view(static_cast<const char*>(start), byte_count), MappingDeleter{start}};
}

void PageReleaser::record_read(const Bytes& bytes, std::size_t byte_count) const {
  const auto* mapping = std::get_deleter<MappingDeleter>(bytes);
  if (mapping != nullptr &&
      (total_byte_count_->fetch_add(byte_count) % kPageReleaseBytes) + byte_count >=
          kPageReleaseBytes)
    madvise(mapping->start, bytes->size(), MADV_DONTNEED);
}

SnapshotBuilder::SnapshotBuilder(std::size_t expected_bytes) {
  if (expected_bytes > kMaxMemoryBytes) spill_to_file();
  if (!file_.is_open()) memory_.reserve(expected_bytes);
}

void SnapshotBuilder::spill_to_file() {
  can_spill_ = false;
  std::error_code error;
  file_.reset(open(std::filesystem::temp_directory_path(error).c_str(),
                   O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file_.is_open() && write_all(file_.get(), memory_)) {
    std::string().swap(memory_);
  } else {
    file_.reset();
  }
}

void SnapshotBuilder::append(std::string_view bytes) {
  if (can_spill_ && byte_count_ + bytes.size() > kMaxMemoryBytes) spill_to_file();
  if (file_.is_open() && !write_all(file_.get(), bytes)) {
    memory_ = *map_descriptor(file_.get(), byte_count_);
    file_.reset();
  }
  if (!file_.is_open()) memory_ += bytes;
  byte_count_ += bytes.size();
}

Bytes SnapshotBuilder::finish() && {
  return file_.is_open() ? map_descriptor(file_.get(), byte_count_)
                         : make_bytes(std::move(memory_));
}

}  // namespace cellfill
