#include "io/parquet/parquet.h"

#include "cellfill/error.h"
#include "file/plugin.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

const ParquetCodec* installed_codec = nullptr;

const ParquetCodec& get_codec() {
  if (installed_codec != nullptr) return *installed_codec;
  return *reinterpret_cast<const ParquetCodec* (*)()>(
      load_plugin_symbol("parquet", "cellfill_parquet_codec"))();
}

}  // namespace

void set_parquet_codec(const ParquetCodec& codec) { installed_codec = &codec; }

std::shared_ptr<const Batches> open_parquet(const Bytes& file) { return get_codec().open(file); }

void write_parquet(const BatchSource& source, const Bytes& original_file, OutputFile& out) {
  consume_stream(source,
                 [&](ArrowArrayStream* stream) { get_codec().write(stream, original_file, out); });
}

void throw_parquet_error(const std::string& message) {
  throw Error("this is not a whole Parquet table: " + truncate_for_display(message, 200),
              "Copy or write the file again.");
}

}  // namespace cellfill
