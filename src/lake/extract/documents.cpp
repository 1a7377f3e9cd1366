#include "lake/extract/documents.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <memory>

#include "base/url.h"
#include "file/libarchive.h"
#include "io/arrow/arrow_table.h"
#include "io/csv/csv_format.h"
#include "io/jsonl/jsonl_format.h"
#include "io/parquet/parquet.h"
#include "io/sql/database_reader.h"
#include "io/xlsx/workbook.h"
#include "lake/extract/charset.h"
#include "lake/extract/content_coding.h"
#include "lake/extract/relations.h"
#include "lake/extract/warc.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

using DocumentFormat = LakeDocument::Format;
using Visitor = std::function<void(LakeDocument)>;

constexpr int kMaxArchiveDepth = 4;

constexpr std::size_t kBaseDecompressedBytes = 512UZ << 20;

// Reads one layer of compression, of archiving, or of both.
class ArchiveReader {
 public:
  ArchiveReader(ByteStream& source, std::size_t& remaining_bytes)
      : source_(source),
        remaining_bytes_(remaining_bytes),
        archive_(archive_read_new(), archive_read_free) {
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_format_tar,
                               archive_read_support_format_zip, archive_read_support_format_raw,
                               archive_read_support_format_empty}) {
      support(archive_.get());
    }
    const auto read = [](archive* /*archive*/, void* self, const void** bytes) -> la_ssize_t {
      try {
        ArchiveReader& reader = *static_cast<ArchiveReader*>(self);
        *bytes = (reader.chunk_ = reader.source_.read_bytes(1 << 16)).data();
        return std::ssize(reader.chunk_);
      } catch (const Error&) {
        return -1;
      }
    };
    check_status(archive_read_open(archive_.get(), this, nullptr, read, nullptr));
  }

  // Advances to the next entry. `name` is empty if the input is compressed but not an archive.
  bool read_next_entry(std::string& name) {
    archive_entry* entry = nullptr;
    if (check_status(archive_read_next_header(archive_.get(), &entry)) == ARCHIVE_EOF) return false;
    const char* path = archive_entry_pathname_utf8(entry);
    if (path == nullptr) path = archive_entry_pathname(entry);
    name =
        archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW ? "" : (path == nullptr ? "?" : path);
    return true;
  }

  ByteStream open_entry() {
    return ByteStream([this](char* destination, std::size_t max_count) {
      const auto count = static_cast<std::size_t>(std::max<la_ssize_t>(
          0, check_status(archive_read_data(archive_.get(), destination, max_count))));
      if (count > remaining_bytes_)
        throw Error("the compression ratio exceeds the limit of 1,000.", "");
      remaining_bytes_ -= count;
      return count;
    });
  }

 private:
  static la_ssize_t check_status(la_ssize_t status) {
    if (status < ARCHIVE_WARN) throw Error("the compressed data is corrupt or truncated.", "");
    return status;
  }

  ByteStream& source_;
  std::size_t& remaining_bytes_;
  std::string chunk_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

class DocumentTraversal {
 public:
  DocumentTraversal(const Visitor& visit, std::size_t size)
      : visit_(visit), remaining_bytes_(kBaseDecompressedBytes + (kMaxCompressionRatio * size)) {}

  // The extension of `name` selects the format of `stream`.
  void traverse_file(ByteStream stream, const std::string& address,
                     const std::filesystem::path& name, int depth) {
    try {
      read_by_extension(stream, address, name, depth);
    } catch (const Error& error) {
      visit_({DocumentFormat::corrupt, address, error.finding()});
    }
  }

 private:
  void read_by_extension(ByteStream& stream, const std::string& address,
                         const std::filesystem::path& name, int depth) {
    static const std::map<std::string, DocumentFormat> formats{
        {".html", DocumentFormat::html},  {".htm", DocumentFormat::html},
        {".xhtml", DocumentFormat::html}, {".csv", DocumentFormat::csv},
        {".tsv", DocumentFormat::csv},    {".xlsx", DocumentFormat::xlsx},
        {".xlsm", DocumentFormat::xlsx},  {".xls", DocumentFormat::xls},
        {".ods", DocumentFormat::ods},    {".parquet", DocumentFormat::parquet}};
    const std::string extension = normalize_text(name.extension().string());
    if (name.filename().string().starts_with("._") || name.filename().string().starts_with("~$"))
      return;
    if (const auto format = formats.find(extension); format != formats.end()) {
      visit_({format->second, address, stream.read_bytes()});
    } else if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") {
      read_json(stream, address);
    } else if (extension == ".warc") {
      for_each_warc_page(stream, visit_);
    } else if (extension == ".gz" || extension == ".tgz" || extension == ".tar" ||
               extension == ".zip") {
      if (depth == kMaxArchiveDepth)
        throw Error("the archive nesting depth exceeds the limit of 4.", "");
      ArchiveReader reader(stream, remaining_bytes_);
      for (std::string entry_name; reader.read_next_entry(entry_name);) {
        if (entry_name.empty() && extension != ".gz")
          throw Error("the file is not an archive.", "");
        traverse_file(
            reader.open_entry(), entry_name.empty() ? address : address + '/' + entry_name,
            entry_name.empty() ? name.stem() : std::filesystem::path(entry_name), depth + 1);
      }
    }
  }

  // Reads one web table per line, one web table that spans all lines, or a JSON Lines table.
  void read_json(ByteStream& stream, const std::string& address) {
    for (std::size_t line_number = 1; !stream.is_at_end(); ++line_number) {
      std::string line = stream.read_line();
      if (line_number == 1 && !trim(line).ends_with('}')) line += stream.read_bytes();
      if (line_number == 1 && !stream.is_at_end() && !line.contains("\"relation\""))
        return visit_({DocumentFormat::json_lines, address, line + stream.read_bytes()});
      if (trim(line).empty()) continue;
      visit_({DocumentFormat::web_json,
              line_number == 1 && stream.is_at_end() ? address
                                                     : address + ':' + std::to_string(line_number),
              std::move(line)});
    }
  }

  const Visitor& visit_;
  std::size_t remaining_bytes_;
};

std::vector<Relation> extract_workbook_relations(const LakeDocument& document) {
  std::vector<Relation> relations;
  const auto add = [&](Sheet sheet) {
    std::ranges::move(extract_sheet_relations(std::move(sheet)), std::back_inserter(relations));
  };
  if (document.format == DocumentFormat::xlsx) {
    const Workbook workbook(document.bytes);
    for (const Workbook::Entry& entry : workbook.get_sheets()) add(workbook.read_sheet(entry));
  } else {
    for (Sheet& sheet : read_xls_or_ods(document.bytes, document.format == DocumentFormat::ods))
      add(std::move(sheet));
  }
  return relations;
}

// An unreadable file is one corrupt document, but a server that cannot be reached is an error.
void for_each_database_document(const std::string& location, const Visitor& visit) {
  const std::string address = remove_password(location);
  std::vector<LakeDocument> documents;
  try {
    for_each_database_table(
        location, kMaxLakeTableCellCount, [&](const auto& name, const auto& open_table) {
          try {
            std::vector<Relation> relations = extract_table_relations(*open_table());
            relations[0].location = name;
            documents.push_back({.format = DocumentFormat::database_table,
                                 .address = address,
                                 .relations = std::move(relations)});
          } catch (const Error& error) {
            documents.push_back({DocumentFormat::corrupt, address + ", " + name, error.finding()});
          }
        });
  } catch (const Error& error) {
    if (is_url(location)) throw error.in_file(address);
    documents.push_back({DocumentFormat::corrupt, address, error.finding()});
  }
  for (LakeDocument& document : documents) visit(std::move(document));
}

}  // namespace

void for_each_document(const std::string& path, const Visitor& visit) {
  if (is_database(path)) return for_each_database_document(path, visit);
  std::ifstream file(path, std::ios::binary);
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  const auto read = [&](char* destination, std::size_t max_count) {
    if (!file.is_open() || file.read(destination, static_cast<std::streamsize>(max_count)).bad())
      throw Error("the file cannot be read.", "");
    return static_cast<std::size_t>(file.gcount());
  };
  DocumentTraversal(visit, error ? 0 : size).traverse_file(ByteStream(read), path, path, 0);
}

std::vector<Relation> extract_relations(LakeDocument document,
                                        const std::string& fallback_encoding) {
  std::vector<Relation> relations;
  const auto read_text_table = [&](const auto& open_table) {
    TableOptions options;
    options.encoding = select_encoding(document.bytes, fallback_encoding);
    return extract_table_relations(*open_table(make_bytes(std::move(document.bytes)), options));
  };
  switch (document.format) {
    case DocumentFormat::corrupt:
      throw Error(document.bytes, "");
    case DocumentFormat::html:
      relations =
          extract_html_relations(decode_http_body(std::move(document.bytes), document.codings),
                                 document.charset, fallback_encoding);
      break;
    case DocumentFormat::database_table:
      relations = std::move(document.relations);
      break;
    case DocumentFormat::web_json:
      relations = extract_web_json_relations(document.bytes);
      break;
    case DocumentFormat::csv:
      relations = read_text_table(open_csv);
      break;
    case DocumentFormat::json_lines:
      relations = read_text_table(open_json_lines);
      break;
    case DocumentFormat::parquet:
      relations = extract_table_relations(
          ArrowReader(open_parquet(make_bytes(std::move(document.bytes))), nullptr));
      break;
    default:
      relations = extract_workbook_relations(document);
  }
  std::erase_if(relations, [](const Relation& relation) {
    return relation.rows.empty() || relation.header.size() < 2;
  });
  for (Relation& relation : relations) {
    if (relation.address.empty()) relation.address = document.address;
  }
  return relations;
}

}  // namespace cellfill
