#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct zip;
struct z_stream_s;  // NOLINT(readability-identifier-naming)

namespace cellfill {

// A zip entry that is compressed as it is written, so that its text is never in memory at once.
class DeflatedPart {
 public:
  DeflatedPart();

  void append(std::string_view text);
  // Ends the entry, and inserts `prefix` before all appended text.
  void finish(std::string_view prefix);

 private:
  friend class Zip;
  void compress(std::string_view text, int flush_mode);

  std::shared_ptr<z_stream_s> stream_;
  std::string bytes_;
  std::uint64_t text_size_ = 0;
  std::uint32_t checksum_ = 0;
};

// A zip file in memory, for one thread at a time. Throws Error if it is corrupt, or if a part
// decompresses to more than 1 GiB.
class Zip {
 public:
  // Appends the next chunk of a part to its argument. Returns false at the end of the part.
  using ChunkReader = std::function<bool(std::string&)>;

  explicit Zip(std::string bytes);

  // The decompressed size in bytes. An absent part is empty.
  [[nodiscard]] std::size_t get_part_size(const std::string& name) const;
  // The reader must not outlive this object.
  [[nodiscard]] ChunkReader open_part(const std::string& name) const;
  // Returns the file with the given parts replaced. The others keep their compressed bytes.
  [[nodiscard]] std::string replace_parts(
      const std::map<std::string, std::string>& parts,
      std::map<std::string, DeflatedPart> deflated_parts = {}) const;

 private:
  std::unique_ptr<const std::string> bytes_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace cellfill
