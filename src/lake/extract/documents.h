#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lake/relation.h"

namespace cellfill {

// One page, data file or web table, extracted from any archive but not yet parsed.
struct LakeDocument {
  enum class Format : std::uint8_t {
    html,
    web_json,
    csv,
    json_lines,
    parquet,
    xlsx,
    xls,
    ods,
    database_table,
    corrupt
  };
  Format format;
  std::string address;
  std::string bytes;      // The error message if `format` is `corrupt`.
  std::string charset{};  // The charset label of the HTTP Content-Type.
  std::string codings{};  // The HTTP codings of `bytes`, in the form that decode_http_body takes.
  std::vector<Relation> relations{};  // Of a `database_table`, which is parsed as it is read.
};

// Calls `visit` for each document in the file at `path`, descending into archives, WARC files and
// JSON Lines. Skips unsupported formats. A corrupt file yields a `corrupt` document, not an Error.
void for_each_document(const std::string& path, const std::function<void(LakeDocument)>& visit);

// Extracts the tables of `document`. `fallback_encoding` applies to text that declares no encoding
// and is not UTF-8. Throws Error if the document is corrupt.
std::vector<Relation> extract_relations(LakeDocument document,
                                        const std::string& fallback_encoding = "");

}  // namespace cellfill
