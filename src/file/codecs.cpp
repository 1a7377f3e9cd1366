#include "file/codecs.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "file/libarchive.h"
#include "file/libz.h"
#include "file/snapshot.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

using namespace std::string_view_literals;
using Archive = std::unique_ptr<archive, int (*)(archive*)>;

constexpr std::size_t kChunkBytes = 1 << 18;
constexpr std::size_t kMaxStreamBytes = 16UZ << 30;
constexpr std::size_t kMaxCompressionRatio = 500;  // Real tables reach about 20.
constexpr std::size_t kRatioExemptBytes = 256UZ << 20;

struct Codec {
  std::string_view suffix;
  int filter;
  int format = ARCHIVE_FORMAT_RAW;
};

constexpr auto kCodecs = std::to_array<Codec>({{".gz", ARCHIVE_FILTER_GZIP},
                                               {".zst", ARCHIVE_FILTER_ZSTD},
                                               {".bz2", ARCHIVE_FILTER_BZIP2},
                                               {".xz", ARCHIVE_FILTER_XZ},
                                               {".zip", ARCHIVE_FILTER_NONE, ARCHIVE_FORMAT_ZIP}});

const Codec* find_codec(const std::string& path) {
  const std::string suffix = normalize_text(std::filesystem::path(path).extension().string());
  const auto* codec = std::ranges::find(kCodecs, suffix, &Codec::suffix);
  return codec == kCodecs.end() ? nullptr : codec;
}

[[noreturn]] void throw_corrupt_data(const char* detail) {
  throw Error(fmt::format("the compressed data is corrupt, truncated or encrypted ({}).",
                          trim(detail == nullptr ? "unexpected end of data" : detail)),
              "Copy or download the file again, or decompress it first.");
}

void append_checked(SnapshotBuilder& output, std::string_view chunk, std::size_t consumed_bytes) {
  const std::size_t byte_count = output.size() + chunk.size();
  check_stream_size(byte_count);
  if (byte_count > std::max(kRatioExemptBytes, kMaxCompressionRatio * consumed_bytes)) {
    throw Error(fmt::format("it decompresses to more than {} times its size: {} bytes from {}.",
                            kMaxCompressionRatio, byte_count, consumed_bytes),
                "If it is a table, decompress it first.");
  }
  output.append(chunk);
}

// Uses zlib, because libarchive's gzip reader does not verify the CRC.
Bytes decompress_gzip(std::string_view input) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  SnapshotBuilder output;
  std::string chunk(kChunkBytes, '\0');
  for (std::size_t offset = 0;;) {
    const std::size_t available = std::min(input.size() - offset, kChunkBytes);
    stream.next_in = reinterpret_cast<const Bytef*>(input.data() + offset);
    stream.avail_in = available;
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) throw_corrupt_data(stream.msg);
    offset += available - stream.avail_in;
    append_checked(output, {chunk.data(), chunk.size() - stream.avail_out}, offset);
    if (status != Z_STREAM_END) continue;
    if (input.find_first_not_of('\0', offset) == std::string_view::npos) break;
    inflateReset(&stream);  // Another member follows.
  }
  return std::move(output).finish();
}

Archive open_archive(std::string_view input, bool is_zip) {
  Archive reader(archive_read_new(), archive_read_free);
  if (is_zip) {
    archive_read_support_format_zip_seekable(reader.get());
  } else {
    for (const auto enable : {archive_read_support_filter_zstd, archive_read_support_filter_bzip2,
                              archive_read_support_filter_xz, archive_read_support_format_raw,
                              archive_read_support_format_empty}) {
      enable(reader.get());
    }
  }
  if (archive_read_open_memory2(reader.get(), input.data(), input.size(), kChunkBytes) !=
      ARCHIVE_OK) {
    throw_corrupt_data(archive_error_string(reader.get()));
  }
  return reader;
}

// Advances to the next regular file that is not macOS metadata, and returns its name.
std::optional<std::string> read_next_entry(archive* reader) {
  for (archive_entry* entry = nullptr;;) {
    const int status = archive_read_next_header(reader, &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status < ARCHIVE_WARN) throw_corrupt_data(archive_error_string(reader));
    const char* pathname = archive_entry_pathname(entry);  // Null if the locale cannot encode it.
    std::string name = pathname == nullptr ? "" : pathname;
    if (archive_entry_filetype(entry) == AE_IFREG && !name.starts_with("__MACOSX/") &&
        !name.ends_with(".DS_Store")) {
      return name;
    }
  }
}

LoadedFile extract_first_entry(std::string_view input, bool is_zip) {
  const Archive reader = open_archive(input, is_zip);
  const std::optional<std::string> name = read_next_entry(reader.get());
  SnapshotBuilder output;
  std::string chunk(kChunkBytes, '\0');
  while (name) {
    const la_ssize_t count = archive_read_data(reader.get(), chunk.data(), chunk.size());
    if (count < 0) throw_corrupt_data(archive_error_string(reader.get()));
    if (count == 0) break;
    append_checked(output, {chunk.data(), static_cast<std::size_t>(count)},
                   archive_filter_bytes(reader.get(), -1));
  }
  return {std::move(output).finish(), name.value_or("")};
}

// Whether a zip archive is an xlsx or ods package. Throws Error if it has several other files.
bool is_workbook_package(std::string_view input) {
  const Archive reader = open_archive(input, true);
  std::vector<std::string> names;
  while (const auto name = read_next_entry(reader.get())) {
    if (*name == "[Content_Types].xml" || *name == "_rels/.rels" || *name == "mimetype")
      return true;
    names.push_back(*name);
  }
  if (names.size() > 1) {
    throw Error(
        fmt::format("this zip archive contains {} files, such as \"{}\" and \"{}\".", names.size(),
                    truncate_for_display(names[0]), truncate_for_display(names[1])),
        "Extract the table, or pipe it in: unzip -p ARCHIVE NAME | cellfill fill -");
  }
  return false;
}

}  // namespace

std::string remove_compression_suffix(const std::string& path) {
  const Codec* codec = find_codec(path);
  return codec == nullptr ? path : path.substr(0, path.size() - codec->suffix.size());
}

void check_stream_size(std::size_t byte_count) {
  if (byte_count > kMaxStreamBytes) {
    throw Error("it exceeds the limit of 16 GiB for a stream or decompressed data.",
                "Save it as an uncompressed file, or split it.");
  }
}

LoadedFile decompress_file(Bytes bytes, const std::string& path) {
  LoadedFile file{std::move(bytes), remove_compression_suffix(path)};
  const std::string_view input = *file.bytes;
  const bool is_bzip2 = input.starts_with("BZh") && input.size() > 10 &&
                        (input.substr(4, 6) == "1AY&SY" || input[4] == '\x17');
  // pzstd starts with a skippable frame.
  const bool is_zstd = input.starts_with("\x28\xb5\x2f\xfd") || input.starts_with("P*M\x18");
  if (input.starts_with("\x1f\x8b")) {
    file.bytes = decompress_gzip(input);
  } else if (is_bzip2 || is_zstd || input.starts_with("\3757zXZ\0"sv)) {
    file.bytes = extract_first_entry(input, false).bytes;
  } else if (input.starts_with("PK\3\4") && !normalize_text(path).ends_with(".xlsx") &&
             !is_workbook_package(input)) {
    LoadedFile entry = extract_first_entry(input, true);
    file.bytes = std::move(entry.bytes);
    if (std::filesystem::path(entry.name).has_extension()) file.name = entry.name;
  }
  return file;
}

Compressor::Compressor(const std::string& path)
    : path_(path), writer_(archive_write_new(), archive_write_free) {
  const Codec& codec = *find_codec(path);
  archive* writer = writer_.get();
  check_status(archive_write_add_filter(writer, codec.filter));
  check_status(archive_write_set_format(writer, codec.format));
  if (codec.filter == ARCHIVE_FILTER_GZIP)
    check_status(archive_write_set_options(writer, "gzip:!timestamp"));
  check_status(archive_write_set_bytes_per_block(writer, 0));  // No padding.
  const auto append = [](archive* /*writer*/, void* output, const void* bytes, std::size_t count) {
    static_cast<std::string*>(output)->append(static_cast<const char*>(bytes), count);
    return static_cast<la_ssize_t>(count);
  };
  check_status(archive_write_open(writer, &encoded_, nullptr, append, nullptr));
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_copy_pathname(entry.get(), std::filesystem::path(path).stem().c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  check_status(archive_write_header(writer, entry.get()));
}

Compressor::~Compressor() = default;

std::string Compressor::compress_chunk(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), kChunkBytes);
    check_status(archive_write_data(writer_.get(), bytes.data(), count));
    bytes.remove_prefix(count);
  }
  return std::exchange(encoded_, {});
}

std::string Compressor::finish_stream() {
  check_status(archive_write_close(writer_.get()));
  return std::exchange(encoded_, {});
}

void Compressor::check_status(std::ptrdiff_t status) const {
  if (status >= ARCHIVE_WARN) return;
  const char* detail = archive_error_string(writer_.get());
  throw Error(
      {path_, ""},
      fmt::format("cannot be compressed: {}.", detail == nullptr ? "unknown error" : detail),
      "Write it without the compression suffix.");
}

}  // namespace cellfill
