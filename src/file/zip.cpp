#include "file/zip.h"

#include <array>
#include <utility>

#include <fmt/format.h>
#include <zip.h>

#include "cellfill/error.h"
#include "file/libz.h"
#include "file/plugin.h"
#include "text/unicode.h"

namespace cellfill {

CELLFILL_IMPORT(zip, zip_close);
CELLFILL_IMPORT(zip, zip_discard);
CELLFILL_IMPORT(zip, zip_fclose);
CELLFILL_IMPORT(zip, zip_file_add);
CELLFILL_IMPORT(zip, zip_file_set_dostime);
CELLFILL_IMPORT(zip, zip_fopen);
CELLFILL_IMPORT(zip, zip_fread);
CELLFILL_IMPORT(zip, zip_get_name);
CELLFILL_IMPORT(zip, zip_name_locate);
CELLFILL_IMPORT(zip, zip_open_from_source);
CELLFILL_IMPORT(zip, zip_set_file_compression);
CELLFILL_IMPORT(zip, zip_source_buffer_create);
CELLFILL_IMPORT(zip, zip_source_close);
CELLFILL_IMPORT(zip, zip_source_free);
CELLFILL_IMPORT(zip, zip_source_keep);
CELLFILL_IMPORT(zip, zip_source_layered_create);
CELLFILL_IMPORT(zip, zip_source_open);
CELLFILL_IMPORT(zip, zip_source_pass_to_lower_layer);
CELLFILL_IMPORT(zip, zip_source_read);
CELLFILL_IMPORT(zip, zip_source_stat);
CELLFILL_IMPORT(zip, zip_stat);

namespace {

constexpr zip_uint64_t kMaxPartBytes = zip_uint64_t{1} << 30;
constexpr std::size_t kZipChunkBytes = 1 << 16;

[[noreturn]] void throw_corrupt_file() {
  throw Error("this is not a whole workbook, or it is locked with a password.",
              "Open it and save it again as xlsx.");
}

zip_source_t* create_source(const std::string& bytes) {
  return zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
}

}  // namespace

DeflatedPart::DeflatedPart()
    : stream_(new z_stream{}, [](z_stream* stream) {
        deflateEnd(stream);
        delete stream;
      }) {
  if (deflateInit2(stream_.get(), 6, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
}

void DeflatedPart::compress(std::string_view text, int flush_mode) {
  stream_->next_in = reinterpret_cast<const Bytef*>(text.data());
  stream_->avail_in = text.size();
  if (!text.empty()) checksum_ = crc32_z(checksum_, stream_->next_in, text.size());
  text_size_ += text.size();
  std::array<char, kZipChunkBytes> buffer;
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_->avail_out = buffer.size();
    deflate(stream_.get(), flush_mode);
    bytes_.append(buffer.data(), buffer.size() - stream_->avail_out);
  } while (stream_->avail_out == 0);
}

void DeflatedPart::append(std::string_view text) { compress(text, Z_NO_FLUSH); }

void DeflatedPart::finish(std::string_view prefix) {
  compress("", Z_FINISH);
  // A flushed deflate stream ends on a byte boundary, so another stream can continue it.
  DeflatedPart head;
  head.compress(prefix, Z_SYNC_FLUSH);
  bytes_.insert(0, head.bytes_);
  checksum_ = crc32_combine(head.checksum_, checksum_, static_cast<z_off_t>(text_size_));
  text_size_ += prefix.size();
}

Zip::Zip(std::string bytes)
    : bytes_(std::make_unique<const std::string>(std::move(bytes))),
      archive_(nullptr, zip_discard) {
  zip_source_t* source = create_source(*bytes_);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  throw_corrupt_file();
}

std::size_t Zip::get_part_size(const std::string& name) const {
  zip_stat_t stat;
  if (zip_stat(archive_.get(), name.c_str(), ZIP_FL_NOCASE, &stat) != 0) return 0;
  if (stat.size > kMaxPartBytes) {
    throw Error(fmt::format("part {} decompresses to {} bytes, which is more than 1 GiB.",
                            truncate_for_display(name), stat.size),
                "Save the sheet as CSV.");
  }
  return stat.size;
}

Zip::ChunkReader Zip::open_part(const std::string& name) const {
  std::size_t remaining_size = get_part_size(name);
  if (remaining_size == 0) return [](std::string&) { return false; };
  zip_file_t* handle = zip_fopen(archive_.get(), name.c_str(), ZIP_FL_NOCASE);
  if (handle == nullptr) throw_corrupt_file();
  return [file = std::shared_ptr<zip_file_t>(handle, zip_fclose),
          remaining_size](std::string& buffer) mutable {
    std::array<char, kZipChunkBytes> chunk;
    // The read that reaches the end verifies the checksum.
    const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size());
    if (count < 0 || std::cmp_greater(count, remaining_size) || (count == 0 && remaining_size > 0))
      throw_corrupt_file();
    remaining_size -= count;
    buffer.append(chunk.data(), count);
    return count > 0;
  };
}

std::string Zip::replace_parts(const std::map<std::string, std::string>& parts,
                               std::map<std::string, DeflatedPart> deflated_parts) const {
  for (const auto& [name, text] : parts) deflated_parts[name].finish(text);
  // Declares the bytes of a DeflatedPart as compressed, so that libzip copies them.
  const auto describe_part = [](zip_source_t* lower_source, void* state, void* data,
                                zip_uint64_t size, zip_source_cmd_t command) -> zip_int64_t {
    if (command != ZIP_SOURCE_STAT)
      return zip_source_pass_to_lower_layer(lower_source, data, size, command);
    const auto& part = *static_cast<const DeflatedPart*>(state);
    auto& stat = *static_cast<zip_stat_t*>(data);
    stat.size = part.text_size_;
    stat.comp_size = part.bytes_.size();
    stat.comp_method = ZIP_CM_DEFLATE;
    stat.crc = part.checksum_;
    stat.valid |= ZIP_STAT_SIZE | ZIP_STAT_COMP_SIZE | ZIP_STAT_COMP_METHOD | ZIP_STAT_CRC;
    return sizeof stat;
  };
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> source(create_source(*bytes_),
                                                                      zip_source_free);
  zip_source_keep(source.get());
  zip_t* archive = zip_open_from_source(source.get(), 0, nullptr);
  for (auto& [name, part] : deflated_parts) {
    // Part names are case-insensitive, so an existing entry keeps its name.
    const zip_int64_t existing_index = zip_name_locate(archive, name.c_str(), ZIP_FL_NOCASE);
    const std::string entry_name =
        existing_index < 0 ? name : zip_get_name(archive, existing_index, 0);
    const zip_int64_t index = zip_file_add(
        archive, entry_name.c_str(),
        zip_source_layered_create(create_source(part.bytes_), describe_part, &part, nullptr),
        ZIP_FL_OVERWRITE);
    if (index < 0) {
      zip_discard(archive);
      throw_corrupt_file();
    }
    zip_set_file_compression(archive, index, ZIP_CM_DEFLATE, 0);
    zip_file_set_dostime(archive, index, 0, 33, 0);  // 1980-01-01, for reproducible output.
  }
  if (zip_close(archive) != 0) {
    zip_discard(archive);
    throw_corrupt_file();
  }
  zip_stat_t stat;
  if (zip_source_stat(source.get(), &stat) != 0 || zip_source_open(source.get()) != 0)
    throw_corrupt_file();
  std::string output(stat.size, '\0');
  zip_source_read(source.get(), output.data(), output.size());
  zip_source_close(source.get());
  return output;
}

}  // namespace cellfill
