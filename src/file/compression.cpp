#include "file/compression.h"

#include <memory>

#include "file/libzstd.h"

namespace cellfill {

std::string compress(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(
      ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(
      ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size()));
  return frame;
}

std::optional<std::string> decompress(std::string_view frame) {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  constexpr std::size_t max_compression_ratio = 1
                                                << 16;  // Exceeds the maximum ratio of the format.
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size / max_compression_ratio > frame.size() || size > (8UZ << 30)) return std::nullopt;
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), size, frame.data(), frame.size()) != size)
    return std::nullopt;
  return bytes;
}

}  // namespace cellfill
