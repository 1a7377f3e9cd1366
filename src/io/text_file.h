#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "file/files.h"
#include "file/snapshot.h"

namespace cellfill {

inline constexpr std::size_t kMaxRecordBytes = 64UZ << 20;

// Decodes a file to UTF-8, and encodes output in the file's encoding.
class TextFile {
 public:
  // A byte order mark overrides `encoding`. Throws Error, with the line, if the bytes do not
  // decode.
  TextFile(Bytes bytes, const std::string& encoding);

  [[nodiscard]] std::string_view get_text() const { return *text_; }
  [[nodiscard]] std::size_t get_start_offset() const {
    return text_->starts_with("\uFEFF") ? 3 : 0;
  }
  // Returns "line 7". A line ends with LF, CRLF or CR. It takes constant time if an earlier call
  // had a greater `offset`, so any sequence of calls scans the text once. Threads may share it.
  [[nodiscard]] std::string format_line_location(std::size_t offset) const;
  // Whether the file's encoding can represent the UTF-8 `text`.
  [[nodiscard]] bool can_encode(std::string_view text) const;
  void write_text(std::string_view text, OutputFile& out) const;

  // A scan of the text reports its progress here, so that a large file does not stay resident.
  void record_read(std::size_t byte_count) const { page_releaser_.record_read(text_, byte_count); }

 private:
  void check_text(std::size_t offset, std::string_view chunk) const;

  struct LineIndex {
    std::mutex mutex;
    std::vector<std::size_t> break_counts{0};  // Before each block of the text, computed on demand.
  };

  std::unique_ptr<LineIndex> line_index_ = std::make_unique<LineIndex>();
  Bytes text_;
  PageReleaser page_releaser_;
  std::string encoding_;  // Empty for UTF-8.
};

}  // namespace cellfill
