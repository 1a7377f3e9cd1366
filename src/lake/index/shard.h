#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lake/relation.h"

// A shard is one immutable file that contains tables and their inverted index. docs/formats.md has
// its layout.
namespace cellfill {

// The indexes share one sorted array, under different hashes. A `source` term is the path of a
// table's file, or of any directory above it.
enum class Term : std::uint8_t { entity, attribute, metadata, source };
std::uint64_t compute_term_key(Term kind, std::uint64_t hash);

// The column ID of an entity that occurs in the header row.
inline constexpr std::uint32_t kHeaderRowColumnId = 255;

// The length of the prefix of a header, title or context whose words are indexed.
inline constexpr std::size_t kMaxIndexedTextBytes = 200;

// A serialized table with its postings. Instances may be constructed concurrently.
struct PackedTable {
  explicit PackedTable(const Relation& relation);

  std::string bytes;
  std::uint64_t fingerprint = 0;  // Equal for copies of one table.
  std::vector<std::uint64_t> postings;
};

class ShardWriter {
 public:
  void add(const PackedTable& table);
  [[nodiscard]] std::size_t size() const { return directory_.size() / 2; }
  [[nodiscard]] bool is_full() const;
  // Returns the file's bytes, and starts a new shard.
  std::string finish();

 private:
  friend class Shard;

  std::string tables_;
  std::vector<std::uint64_t> directory_;
  std::vector<std::uint64_t> postings_;
};

// Thread-safe. Throws Error, which includes `name`, if the bytes are corrupt.
class Shard {
 public:
  // `owner` keeps the bytes alive. They must be 8-byte aligned.
  Shard(std::string_view bytes, std::shared_ptr<const void> owner, std::string name);

  struct Posting {
    std::uint32_t table;
    std::uint32_t column;
  };

  [[nodiscard]] std::size_t size() const { return directory_.size() / 2; }
  [[nodiscard]] std::string_view get_bytes() const { return bytes_; }
  // Returns the postings of `term`. Its 38-bit hash can collide with that of another term.
  [[nodiscard]] std::vector<Posting> find_postings(std::uint64_t term) const;
  [[nodiscard]] std::uint64_t get_fingerprint(std::size_t table) const {
    return directory_[(2 * table) + 1];
  }
  [[nodiscard]] Relation load_table(std::size_t table) const;

  // Returns the bytes of a shard without `tables`, which is sorted. Decompresses nothing.
  [[nodiscard]] std::string copy_without_tables(std::span<const std::size_t> tables) const;

 private:
  [[nodiscard]] std::string_view get_table_bytes(std::size_t table) const;
  [[noreturn]] void throw_corrupt_shard() const;

  std::shared_ptr<const void> owner_;
  std::string name_;
  std::string_view bytes_;
  std::span<const std::uint64_t> directory_;  // End offset and fingerprint per table.
  std::span<const std::uint64_t> postings_;
  std::string_view tables_;
};

}  // namespace cellfill
