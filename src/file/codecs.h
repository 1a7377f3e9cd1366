#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "file/files.h"

struct archive;

// Whole-file compression: gzip, Zstandard, bzip2, xz, and a zip archive of one file.
namespace cellfill {

// Returns `path` without a final .gz, .zst, .bz2, .xz or .zip, in any letter case.
std::string remove_compression_suffix(const std::string& path);

// Throws Error if `byte_count` exceeds the limit for a stream or for decompressed data.
void check_stream_size(std::size_t byte_count);

// Detects the codec by the first bytes. Uncompressed data and workbooks are returned as they are.
// Throws Error for corrupt data, a zip archive of several files, or an exceeded limit.
LoadedFile decompress_file(Bytes bytes, const std::string& path);

// Encodes a stream, deterministically, with the codec that the suffix of `path` names.
class Compressor {
 public:
  explicit Compressor(const std::string& path);
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor();

  // Both return the encoded bytes that became available.
  std::string compress_chunk(std::string_view bytes);
  std::string finish_stream();

 private:
  void check_status(std::ptrdiff_t status) const;

  std::string path_;
  std::string encoded_;
  std::unique_ptr<archive, int (*)(archive*)> writer_;
};

}  // namespace cellfill
