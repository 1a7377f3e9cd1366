#pragma once

#include "cellfill/export.h"
#include "file/files.h"
#include "io/arrow/structs.h"

namespace cellfill {

// Parquet's library is large and slow to load, so this interface hides it. It is a plug-in for
// the command line and C++, and pyarrow for Python. Both calls throw Error.
class CELLFILL_API ParquetCodec {
 public:
  virtual ~ParquetCodec() = default;
  // A batch for each row group. Page checksums are verified. INT96 timestamps are read as
  // microseconds, or as nanoseconds if a value needs them.
  [[nodiscard]] virtual std::shared_ptr<const Batches> open(const Bytes& file) const = 0;
  // Writes a row group for each batch, with page checksums. If `original_file` is set, it is the
  // file that the table came from, and its column types, codecs and footer keys are preserved.
  virtual void write(ArrowArrayStream* table, const Bytes& original_file,
                     OutputFile& out) const = 0;
};

// Replaces the plug-in. Call it before any read or write. `codec` must have static lifetime.
CELLFILL_API void set_parquet_codec(const ParquetCodec& codec);

std::shared_ptr<const Batches> open_parquet(const Bytes& file);
void write_parquet(const BatchSource& source, const Bytes& original_file, OutputFile& out);

// Reports a codec's failure as an Error.
[[noreturn]] CELLFILL_API void throw_parquet_error(const std::string& message);

}  // namespace cellfill
