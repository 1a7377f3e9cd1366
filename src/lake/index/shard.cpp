#include "lake/index/shard.h"

#include <array>
#include <bit>
#include <charconv>
#include <filesystem>
#include <optional>

#include "base/hash.h"
#include "base/numeric.h"
#include "cellfill/error.h"
#include "file/compression.h"
#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kMagic = 0x3164726168736663;  // "cfshard1"
// A posting is 38 bits of the term, 18 of the table and 8 of the column.
constexpr int kColumnBits = 8;
constexpr std::uint64_t kLocationMask = (1 << 26) - 1;
constexpr std::size_t kMaxTableCount = 1 << 18;
constexpr std::size_t kMaxShardBytes = 192UZ << 20;
constexpr std::size_t kMaxEntityLength = 120;  // Bytes.

// Returns whether `column` contains names or integer codes, as opposed to measurements.
bool is_entity_column(const Relation& relation, std::size_t column) {
  std::size_t nonempty_count = 0;
  std::size_t name_count = 0;
  std::size_t code_count = 0;
  for (const Line& row :
       std::span(relation.rows).first(std::min<std::size_t>(relation.rows.size(), 200))) {
    const std::string& cell = row[column];
    const auto digits = static_cast<std::size_t>(std::ranges::count_if(cell, is_digit));
    const auto letters = static_cast<std::size_t>(
        std::ranges::count_if(cell, [](char c) { return is_ascii_letter(c) || c < 0; }));
    nonempty_count += cell.empty() ? 0 : 1;
    name_count += letters > 0 && (!is_digit(cell[0]) || letters > digits || column == 0) ? 1 : 0;
    code_count += digits > 0 && cell.find_first_of(".,") == std::string::npos ? 1 : 0;
  }
  return 2 * name_count > nonempty_count ||
         (relation.local && column < 3 && code_count == nonempty_count);
}

// Appends `text` up to its first NUL, and a NUL terminator.
void append_field(std::string& out, std::string_view text) {
  (out += text.substr(0, text.find('\0'))) += '\0';
}

template <typename T>
std::string_view get_byte_view(const T& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

}  // namespace

std::uint64_t compute_term_key(Term kind, std::uint64_t hash) {
  return combine_hashes(static_cast<std::uint64_t>(kind), hash) & ~kLocationMask;
}

PackedTable::PackedTable(const Relation& relation) {
  const auto add_entity = [&](std::string_view cell, std::size_t column) {
    cell = cell.substr(0, cell.find('\n'));
    if (cell.size() > kMaxEntityLength) return;
    if (const std::uint64_t key = hash_entity_name(cell); key != 0)
      postings.push_back(compute_term_key(Term::entity, key) | column);
  };
  const auto add_words = [&](Term kind, std::string_view text) {
    for (const std::string& term : extract_header_terms(text.substr(0, kMaxIndexedTextBytes)))
      postings.push_back(compute_term_key(kind, hash_text(term)));
  };
  std::string serialized;
  for (const std::string& text :
       {relation.address, relation.location, relation.title, relation.context,
        std::string(relation.local ? "1" : "0"), std::to_string(relation.header.size()),
        std::to_string(relation.rows.size())}) {
    append_field(serialized, text);
  }
  for (std::size_t row = 0; row < relation.rows.size(); ++row)
    append_field(serialized, std::to_string(relation.get_row_number(row)));
  const std::size_t content_offset = serialized.size();
  const bool is_single_entity = relation.rows.size() == 1 && relation.header[0] == "name";
  for (std::size_t c = 0; c < relation.header.size(); ++c) {
    append_field(serialized, relation.header[c]);
    add_words(Term::attribute, relation.header[c]);
    if (c > 0 && !is_single_entity) add_entity(relation.header[c], kHeaderRowColumnId);
    const bool is_indexed =
        c < (is_single_entity ? 1 : kHeaderRowColumnId) && is_entity_column(relation, c);
    for (const Line& row : relation.rows) {
      append_field(serialized, row[c]);
      if (is_indexed) add_entity(row[c], c);
    }
  }
  add_words(Term::metadata, relation.title);
  add_words(Term::metadata, relation.context);
  add_words(Term::metadata, relation.address.substr(relation.address.rfind('/') + 1));
  fingerprint = hash_text(std::string_view(serialized).substr(content_offset));
  for (std::filesystem::path path : relation.source_paths) {
    append_field(serialized, path.native());
    for (;; path = path.parent_path()) {
      postings.push_back(compute_term_key(Term::source, hash_text(path.native())));
      if (!path.has_relative_path()) break;
    }
  }
  std::ranges::sort(postings);
  postings.erase(std::ranges::unique(postings).begin(), postings.end());
  bytes = compress(serialized);
}

void ShardWriter::add(const PackedTable& table) {
  for (const std::uint64_t posting : table.postings)
    postings_.push_back(posting | (size() << kColumnBits));
  tables_ += table.bytes;
  directory_.insert(directory_.end(), {tables_.size(), table.fingerprint});
}

bool ShardWriter::is_full() const {
  return size() == kMaxTableCount ||
         tables_.size() + get_byte_view(postings_).size() > kMaxShardBytes;
}

std::string ShardWriter::finish() {
  std::ranges::sort(postings_);
  std::string out(get_byte_view(
      std::array<std::uint64_t, 4>{kMagic, size(), postings_.size(), tables_.size()}));
  out.reserve(out.size() + get_byte_view(directory_).size() + get_byte_view(postings_).size() +
              tables_.size());
  ((out += get_byte_view(directory_)) += get_byte_view(postings_)) += tables_;
  *this = {};
  return out;
}

Shard::Shard(std::string_view bytes, std::shared_ptr<const void> owner, std::string name)
    : owner_(std::move(owner)), name_(std::move(name)), bytes_(bytes) {
  const std::span words(reinterpret_cast<const std::uint64_t*>(bytes.data()), bytes.size() / 8);
  if (words.size() < 4 || words[0] != kMagic ||
      std::max({words[1], words[2], words[3]}) > bytes.size() ||
      (8 * (4 + (2 * words[1]) + words[2])) + words[3] != bytes.size()) {
    throw_corrupt_shard();
  }
  directory_ = words.subspan(4, 2 * words[1]);
  postings_ = words.subspan(4 + directory_.size(), words[2]);
  tables_ = bytes.substr(bytes.size() - words[3]);
}

void Shard::throw_corrupt_shard() const {
  throw Error({name_, ""}, "the lake shard is corrupt or truncated.", "Build the lake again.");
}

std::vector<Shard::Posting> Shard::find_postings(std::uint64_t term) const {
  std::vector<Posting> matches;
  for (auto posting = std::lower_bound(postings_.begin(), postings_.end(), term);
       posting != postings_.end() && (*posting & ~kLocationMask) == term; ++posting) {
    matches.push_back({static_cast<std::uint32_t>((*posting & kLocationMask) >> kColumnBits),
                       static_cast<std::uint32_t>(*posting & kHeaderRowColumnId)});
    if (matches.back().table >= size()) throw_corrupt_shard();
  }
  return matches;
}

std::string_view Shard::get_table_bytes(std::size_t table) const {
  const std::uint64_t begin = table == 0 ? 0 : directory_[2 * (table - 1)];
  if (begin > tables_.size()) throw_corrupt_shard();
  return tables_.substr(begin, directory_[2 * table] - begin);
}

std::string Shard::copy_without_tables(std::span<const std::size_t> tables) const {
  ShardWriter writer;
  std::vector<std::optional<std::uint64_t>> new_indexes(size());
  for (std::size_t table = 0; table < size(); ++table) {
    if (std::ranges::binary_search(tables, table)) continue;
    new_indexes[table] = writer.size();
    writer.tables_ += get_table_bytes(table);
    writer.directory_.insert(writer.directory_.end(),
                             {writer.tables_.size(), get_fingerprint(table)});
  }
  constexpr std::uint64_t table_mask = kLocationMask >> kColumnBits << kColumnBits;
  for (const std::uint64_t posting : postings_) {
    const std::size_t table = (posting & table_mask) >> kColumnBits;
    if (table >= size()) throw_corrupt_shard();
    if (const auto index = new_indexes[table])
      writer.postings_.push_back((posting & ~table_mask) | (*index << kColumnBits));
  }
  return writer.finish();
}

Relation Shard::load_table(std::size_t table) const {
  const auto serialized = decompress(get_table_bytes(table));
  if (!serialized) throw_corrupt_shard();
  std::string_view rest = *serialized;
  const auto read_text = [&] {
    const std::size_t end = rest.find('\0');
    if (end == std::string_view::npos) throw_corrupt_shard();
    return std::string(std::exchange(rest, rest.substr(end + 1)).substr(0, end));
  };
  const auto read_number = [&] {
    return static_cast<std::uint32_t>(std::strtoul(read_text().c_str(), nullptr, 10));
  };
  Relation relation{.address = read_text(),
                    .location = read_text(),
                    .title = read_text(),
                    .context = read_text(),
                    .local = read_number() == 1};
  const std::size_t width = read_number();
  const std::size_t height = read_number();
  if (width * (height + 1) > rest.size() || width == 0) throw_corrupt_shard();
  for (std::size_t row = 0; row < height; ++row) relation.row_numbers.push_back(read_number());
  relation.rows.assign(height, Line(width));
  for (std::size_t c = 0; c < width; ++c) {
    relation.header.push_back(read_text());
    for (Line& row : relation.rows) row[c] = read_text();
  }
  while (!rest.empty()) relation.source_paths.push_back(read_text());
  return relation;
}

}  // namespace cellfill
