#include "io/text_file.h"

#include <algorithm>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "file/encoding.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kTextChunkBytes = 1 << 18;

// The first kTextChunkBytes of `text`, and the rest of the UTF-8 sequence in which they end.
std::string_view get_first_chunk(std::string_view text) {
  std::size_t size = std::min(text.size(), kTextChunkBytes);
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  return text.substr(0, size);
}

}  // namespace

TextFile::TextFile(Bytes bytes, const std::string& encoding)
    : text_(std::move(bytes)), encoding_(detect_bom_encoding(*text_)) {
  if (encoding_.empty()) encoding_ = encoding;
  if (encoding_ == "UTF-8") encoding_.clear();
  if (!encoding_.empty()) text_ = make_bytes(convert_encoding(*text_, encoding_, "UTF-8"));
  for (std::size_t offset = 0; offset < text_->size();) {
    const std::string_view chunk = get_first_chunk(text_->substr(offset));
    check_text(offset, chunk);
    record_read(chunk.size());
    offset += chunk.size();
  }
}

void TextFile::check_text(std::size_t offset, std::string_view chunk) const {
  const std::size_t malformed_offset = find_invalid_utf8(chunk);
  if (const std::size_t nul_offset = chunk.substr(0, malformed_offset).find('\0');
      nul_offset != std::string::npos) {
    throw Error({"", format_line_location(offset + nul_offset)},
                "it contains a NUL byte, so it is not UTF-8 text.",
                "If it is UTF-16, add " + cite_option("--encoding") +
                    " utf-16le or utf-16be. Otherwise it is binary or "
                    "corrupt: export the table again.");
  }
  if (malformed_offset != std::string::npos) {
    throw Error({"", format_line_location(offset + malformed_offset)}, "this is not UTF-8 text.",
                "Name its encoding, as in " + cite_option("--encoding") +
                    " windows-1252, or save it as UTF-8.");
  }
}

bool TextFile::can_encode(std::string_view text) const {
  // A lenient conversion substitutes or drops what it cannot represent.
  return encoding_.empty() || convert_encoding(convert_encoding(text, "UTF-8", encoding_, true),
                                               encoding_, "UTF-8", true) == text;
}

std::string TextFile::format_line_location(std::size_t offset) const {
  constexpr std::size_t kBlockBytes = 1024;
  const std::string_view text = *text_;
  const auto count_breaks = [&](std::size_t begin, std::size_t end) {
    std::size_t count = 0;
    for (std::size_t i = begin; i < end; ++i)
      count += text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n")) ? 1 : 0;
    return count;
  };
  offset = std::min(offset, text.size());
  const std::size_t block = offset / kBlockBytes;
  const std::scoped_lock lock(line_index_->mutex);
  std::vector<std::size_t>& counts = line_index_->break_counts;
  while (counts.size() <= block) {
    const std::size_t end = counts.size() * kBlockBytes;
    counts.push_back(counts.back() + count_breaks(end - kBlockBytes, end));
  }
  return "line " + std::to_string(counts[block] + count_breaks(block * kBlockBytes, offset) + 1);
}

void TextFile::write_text(std::string_view text, OutputFile& out) const {
  if (!encoding_.empty()) {
    out.write(convert_encoding(text, "UTF-8", encoding_));
    return;
  }
  while (!text.empty()) {
    const std::string_view chunk = get_first_chunk(text);
    out.write(chunk);
    record_read(chunk.size());
    text.remove_prefix(chunk.size());
  }
}

}  // namespace cellfill
