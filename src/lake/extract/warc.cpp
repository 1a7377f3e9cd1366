#include "lake/extract/warc.h"

#include <charconv>
#include <map>

#include "lake/extract/charset.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxHeaderCount = 200;
constexpr std::size_t kMaxCodingListLength = 1000;

using Headers = std::map<std::string, std::string>;  // Keyed by lower-case field name.

// Reads header fields up to a blank line, and adds their size to `byte_count`.
Headers read_headers(ByteStream& stream, std::size_t& byte_count) {
  Headers headers;
  for (std::string line; byte_count += (line = stream.read_line()).size(), !trim(line).empty();) {
    const std::size_t colon = std::min(line.find(':'), line.size() - 1);
    if (headers.size() >= kMaxHeaderCount) continue;
    const std::string name = normalize_text(line.substr(0, colon));
    const std::string_view value = trim(std::string_view(line).substr(colon + 1));
    // Repeated Content-Encoding or Transfer-Encoding fields form one list.
    if (std::string& field = headers[name];
        name.ends_with("-encoding") && field.size() < kMaxCodingListLength) {
      (field += ',') += value;
    } else {
      field = value;
    }
  }
  return headers;
}

}  // namespace

void for_each_warc_page(ByteStream& stream, const std::function<void(LakeDocument)>& visit) {
  while (!stream.is_at_end()) {
    const std::string version = stream.read_line();
    if (trim(version).empty()) continue;
    std::size_t header_bytes = 0;
    Headers record = read_headers(stream, header_bytes);
    const std::string& length_field = record["content-length"];
    std::size_t length = 0;
    if (!version.starts_with("WARC/") ||
        std::from_chars(length_field.data(), length_field.data() + length_field.size(), length)
                .ec != std::errc()) {
      throw Error("a WARC record is corrupt, and the following records were not read.", "");
    }
    header_bytes = 0;
    Headers http = record["content-type"].starts_with("application/http") && length > 0
                       ? read_headers(stream, header_bytes)
                       : record;
    length -= std::min(length, header_bytes);
    const bool is_payload = record["warc-type"] == "response" || record["warc-type"] == "resource";
    if (!is_payload || !normalize_text(http["content-type"]).contains("html") ||
        length > kMaxDocumentBytes) {
      stream.skip_bytes(length);
      continue;
    }
    std::string body = stream.read_bytes(length);
    if (body.size() < length) throw Error("the last WARC record is truncated.", "");

    std::string address = record["warc-target-uri"];
    std::erase_if(address, [](char c) { return c == '<' || c == '>'; });
    visit({LakeDocument::Format::html, address, std::move(body),
           parse_parameter(http["content-type"], "charset"),
           http["content-encoding"] + http["transfer-encoding"]});
  }
}

}  // namespace cellfill
