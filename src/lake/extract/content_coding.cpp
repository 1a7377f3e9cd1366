#include "lake/extract/content_coding.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <ranges>
#include <vector>

#include <brotli/decode.h>
#include <fmt/format.h>

#include "file/libz.h"
#include "file/libzstd.h"
#include "file/plugin.h"
#include "lake/extract/byte_stream.h"
#include "text/unicode.h"

namespace cellfill {

CELLFILL_IMPORT(brotli, BrotliDecoderCreateInstance);
CELLFILL_IMPORT(brotli, BrotliDecoderDecompressStream);
CELLFILL_IMPORT(brotli, BrotliDecoderDestroyInstance);

namespace {

// A body may decompress to kMinDecodedBytes plus kMaxCompressionRatio times its size.
constexpr std::size_t kMinDecodedBytes = 16UZ << 20;
constexpr std::size_t kMaxCodingCount = 4;
constexpr std::string_view kGzipMagic = "\x1f\x8b";

// Collects a decoder's output one block at a time, and enforces the size limit.
class DecodedBuffer {
 public:
  explicit DecodedBuffer(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  void append_block(std::size_t byte_count) {
    if (bytes.size() + byte_count > max_bytes_)
      throw Error(fmt::format("the decoded HTTP body exceeds the limit of {} bytes.", max_bytes_),
                  "");
    bytes.append(reinterpret_cast<const char*>(block.data()), byte_count);
  }

  std::array<std::uint8_t, 1 << 14> block{};
  std::string bytes;

 private:
  std::size_t max_bytes_;
};

// The decompressors return nullopt for corrupt or truncated input.

std::optional<std::string> decompress_zlib(std::string_view input, std::size_t max_bytes,
                                           int window_bits) {
  z_stream stream{};
  if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  DecodedBuffer output(max_bytes);
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_out = output.block.data();
    stream.avail_out = static_cast<uInt>(output.block.size());
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return std::nullopt;
    output.append_block(output.block.size() - stream.avail_out);
    // A gzip stream may consist of several members.
    if (status == Z_STREAM_END &&
        input.substr(input.size() - stream.avail_in).starts_with(kGzipMagic))
      status = inflateReset(&stream);
  }
  return std::move(output.bytes);
}

std::optional<std::string> decompress_zstd(std::string_view input, std::size_t max_bytes) {
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                        ZSTD_freeDCtx);
  ZSTD_inBuffer source{input.data(), input.size(), 0};
  DecodedBuffer output(max_bytes);
  for (std::size_t status = 1; status != 0 || source.pos < source.size;) {
    ZSTD_outBuffer destination{output.block.data(), output.block.size(), 0};
    status = ZSTD_decompressStream(context.get(), &destination, &source);
    const bool is_truncated = status != 0 && source.pos == source.size && destination.pos == 0;
    if (ZSTD_isError(status) != 0 || is_truncated) return std::nullopt;
    output.append_block(destination.pos);
  }
  return std::move(output.bytes);
}

std::optional<std::string> decompress_brotli(std::string_view input, std::size_t max_bytes) {
  const std::unique_ptr<BrotliDecoderState, void (*)(BrotliDecoderState*)> state(
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), BrotliDecoderDestroyInstance);
  const auto* next_in = reinterpret_cast<const std::uint8_t*>(input.data());
  std::size_t available_in = input.size();
  DecodedBuffer output(max_bytes);
  BrotliDecoderResult status = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
  while (status == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT) {
    std::uint8_t* next_out = output.block.data();
    std::size_t available_out = output.block.size();
    status = BrotliDecoderDecompressStream(state.get(), &available_in, &next_in, &available_out,
                                           &next_out, nullptr);
    output.append_block(output.block.size() - available_out);
  }
  if (status != BROTLI_DECODER_RESULT_SUCCESS) return std::nullopt;
  return std::move(output.bytes);
}

// Returns a body that has no chunk headers unchanged.
std::string join_chunks(std::string_view body) {
  std::string joined;
  for (std::size_t size = 0;; body.remove_prefix(std::min(body.size(), size + 2))) {
    const std::size_t line_end = body.find('\n');
    if (line_end == std::string_view::npos ||
        std::from_chars(body.begin(), body.begin() + line_end, size, 16).ec != std::errc()) {
      return joined + std::string(body);
    }
    body.remove_prefix(line_end + 1);
    size = std::min(size, body.size());
    if (size == 0) return joined;
    joined += body.substr(0, size);
  }
}

std::string decode_coding(std::string body, const std::string& coding, std::size_t max_bytes) {
  if (coding == "chunked") return join_chunks(body);
  std::optional<std::string> decoded;
  bool is_supported = true;
  if (coding == "gzip" || coding == "x-gzip" || coding == "deflate") {
    // The first call accepts a gzip or zlib header. Some servers send deflate without a header.
    decoded = decompress_zlib(body, max_bytes, MAX_WBITS + 32);
    if (!decoded && coding == "deflate") decoded = decompress_zlib(body, max_bytes, -MAX_WBITS);
  } else if (coding == "br") {
    decoded = decompress_brotli(body, max_bytes);
  } else if (coding == "zstd") {
    decoded = decompress_zstd(body, max_bytes);
  } else {
    is_supported = false;
  }
  if (decoded) return *std::move(decoded);
  // Some crawlers store the decoded body and keep the header.
  if (body.empty() || trim(body).starts_with('<') || body.starts_with("\uFEFF")) return body;
  throw Error(
      fmt::format("the HTTP body has content coding \"{}\", {}.", truncate_for_display(coding),
                  is_supported ? "and is corrupt or truncated" : "which is unsupported"),
      "");
}

}  // namespace

std::string decode_http_body(std::string body, std::string_view codings) {
  const std::size_t max_bytes =
      std::min(kMaxDocumentBytes, kMinDecodedBytes + (kMaxCompressionRatio * body.size()));
  std::vector<std::string> names;
  for (const auto token : std::views::split(codings, ',')) {
    std::string name = normalize_text(std::string_view(token));
    if (!name.empty() && name != "identity") names.push_back(std::move(name));
  }
  if (names.size() > kMaxCodingCount) {
    throw Error(
        fmt::format("HTTP coding count {} exceeds the limit of {}.", names.size(), kMaxCodingCount),
        "");
  }
  for (const std::string& name : std::views::reverse(names))
    body = decode_coding(std::move(body), name, max_bytes);
  // A page may be gzip-compressed without a header that declares it.
  return body.starts_with(kGzipMagic) ? decode_coding(std::move(body), "gzip", max_bytes)
                                      : std::move(body);
}

}  // namespace cellfill
