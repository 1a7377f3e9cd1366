#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cellfill/export.h"

namespace cellfill {

// The name of a path in a message: "-" is standard input.
std::string format_path_for_display(const std::string& path);

using Bytes = std::shared_ptr<const std::string_view>;  // Owns the memory that it views.
Bytes make_bytes(std::string text);

struct LoadedFile {
  Bytes bytes;
  std::string name;  // The path without its compression suffix, or the name of the zip entry.
};

// A private, decompressed copy of a file, or of standard input for "-". Later changes to the file
// do not affect it. Throws Error, also if the file changes while it is being copied.
LoadedFile load_named_file(const std::string& path);
Bytes load_file(const std::string& path);
std::string read_file(const std::string& path);

// Maps a file without copying it. Only for files that are never modified in place, because
// truncation raises SIGBUS. Throws Error.
Bytes map_file(const std::string& path);

// Writes `bytes` through an OutputFile.
void write_file(const std::string& path, std::string_view bytes);

// The users who may access an output: those who may read the input that it derives from.
struct AccessLimit {
  unsigned mode_mask = 0777;
  std::optional<unsigned> group_id;  // The group to which the group bits of `mode_mask` refer.
};

// The open descriptor that an output path denotes, as "-", /dev/stdout and /dev/fd/3 do.
std::optional<int> find_output_descriptor(const std::string& path);

class Compressor;

// A file that appears whole, on commit(), or not at all. An existing file keeps its permissions, up
// to `limit`, and a symbolic link stays one. A compression suffix selects that codec. An empty path
// or "-" means standard output; a descriptor, device or pipe is streamed to. Throws Error.
class CELLFILL_API OutputFile {
 public:
  explicit OutputFile(const std::string& path, const AccessLimit& limit = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] const std::string& get_name() const { return name_; }
  void write(std::string_view bytes);
  // Flushes and syncs. After it, commit() is only a rename, so that several files can all be made
  // durable before any replaces an older one.
  void finish();
  void commit();

 private:
  void open_temporary_file(const AccessLimit& limit);
  void write_encoded(std::string_view bytes);
  void flush_buffer();
  [[noreturn]] void throw_write_error(int code) const;

  std::string name_;
  std::filesystem::path target_path_;     // Empty for a stream.
  std::filesystem::path temporary_path_;  // Empty while the temporary file is unnamed.
  int descriptor_ = -1;
  bool is_finished_ = false;
  std::string buffer_;
  std::unique_ptr<Compressor> compressor_;  // Null without a compression suffix.
};

}  // namespace cellfill
