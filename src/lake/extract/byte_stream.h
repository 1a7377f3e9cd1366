#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "cellfill/error.h"

namespace cellfill {

inline constexpr std::size_t kMaxDocumentBytes = 256UZ << 20;
// Real crawls decompress to less than 20 times their size.
inline constexpr std::size_t kMaxCompressionRatio = 1000;

// A buffered reader over a read function. Throws Error if one read exceeds kMaxDocumentBytes.
class ByteStream {
 public:
  using ReadFunction = std::function<std::size_t(
      char* destination,
      std::size_t max_count)>;  // Returns the byte count, which is 0 at the end of the input.

  explicit ByteStream(ReadFunction read) : read_(std::move(read)) {}

  [[nodiscard]] bool is_at_end() { return offset_ == buffer_.size() && !refill_buffer(); }

  // Returns fewer than `count` bytes at the end of the input.
  std::string read_bytes(std::size_t count = SIZE_MAX) {
    std::string bytes;
    while (bytes.size() < count && !is_at_end()) append_buffered(bytes, count - bytes.size());
    return bytes;
  }

  void skip_bytes(std::size_t count) {
    while (count > 0 && !is_at_end()) {
      const std::size_t step = std::min(count, buffer_.size() - offset_);
      offset_ += step;
      count -= step;
    }
  }

  // Returns the next line, including its line break.
  std::string read_line() {
    std::string bytes;
    while (!bytes.ends_with('\n') && !is_at_end())
      append_buffered(bytes, std::min(buffer_.find('\n', offset_), buffer_.size()) - offset_ + 1);
    return bytes;
  }

 private:
  bool refill_buffer() {
    buffer_.resize(1 << 16);
    buffer_.resize(read_(buffer_.data(), buffer_.size()));
    offset_ = 0;
    return !buffer_.empty();
  }

  void append_buffered(std::string& bytes, std::size_t max_count) {
    const std::size_t count = std::min(max_count, buffer_.size() - offset_);
    if (bytes.size() + count > kMaxDocumentBytes)
      throw Error("the decompressed document exceeds the limit of 256 MiB.",
                  "Split it into smaller files.");
    bytes.append(buffer_, offset_, count);
    offset_ += count;
  }

  ReadFunction read_;
  std::string buffer_;
  std::size_t offset_ = 0;
};

}  // namespace cellfill
