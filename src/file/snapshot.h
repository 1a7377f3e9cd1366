#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>

#include "file/descriptor.h"
#include "file/files.h"

namespace cellfill {

// Maps the first `byte_count` bytes of an open file. Throws Error.
Bytes map_descriptor(int descriptor, std::size_t byte_count);

// Bounds the resident pages of a mapped file that is scanned, by unmapping them after every 32 MiB
// of reads. They stay in the page cache, and a later read maps them again. Threads may share it.
class PageReleaser {
 public:
  // Does nothing unless `bytes` is from map_descriptor().
  void record_read(const Bytes& bytes, std::size_t byte_count) const;

 private:
  std::unique_ptr<std::atomic<std::size_t>> total_byte_count_ =
      std::make_unique<std::atomic<std::size_t>>();
};

// Collects a private copy of an input. Above 64 MiB it moves to an unnamed file in TMPDIR, whose
// pages the kernel can evict and no other process can truncate. If TMPDIR is full or read-only, the
// copy stays in memory.
class SnapshotBuilder {
 public:
  explicit SnapshotBuilder(std::size_t expected_bytes = 0);

  void append(std::string_view bytes);
  [[nodiscard]] std::size_t size() const { return byte_count_; }
  Bytes finish() &&;

 private:
  void spill_to_file();

  std::string memory_;
  Descriptor file_;
  std::size_t byte_count_ = 0;
  bool can_spill_ = true;
};

}  // namespace cellfill
