#include "io/formats.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "file/codecs.h"
#include "file/encoding.h"
#include "io/csv/csv_format.h"
#include "io/csv/csv_writer.h"
#include "io/file_set/directory_output.h"
#include "io/file_set/file_set.h"
#include "io/jsonl/jsonl_format.h"
#include "io/jsonl/jsonl_writer.h"
#include "io/parquet/parquet_format.h"
#include "io/sql/connection.h"
#include "io/xlsx/xlsx_format.h"
#include "io/xlsx/xlsx_writer.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

using namespace std::string_view_literals;

struct FormatSpec {
  std::array<std::string_view, 2> extensions;  // The usual one, and optionally another.
  std::unique_ptr<TableReader> (*open_reader)(Bytes, const TableOptions&);
  // Writes a table of any other format in this one.
  std::unique_ptr<TableWriter> (*create_converter)(const TableReader&);
  std::string_view magic;    // The first bytes of a binary format.
  std::string_view trailer;  // Its last bytes, which are required if the extension is not its own.
  bool has_sheets = false;
};

// The registry. A new format needs its own directory and one entry here.
constexpr auto kFormats = std::to_array<FormatSpec>({
    {{".csv"}, open_csv, create_csv_converter},
    {{".tsv", ".tab"}, open_csv, create_tsv_converter},
    {{".jsonl", ".ndjson"}, open_json_lines, create_jsonl_converter},
    {{".xlsx"}, open_xlsx, create_xlsx_converter, "PK\3\4", "", true},
    {{".parquet", ".pq"}, open_parquet_file, create_parquet_converter, "PAR1", "PAR1"},
});

// Returns null if no format has the extension.
const FormatSpec* find_format(std::string_view extension) {
  const auto* format = std::ranges::find_if(kFormats, [&](const FormatSpec& spec) {
    return std::ranges::contains(spec.extensions, extension);
  });
  return extension.empty() || format == kFormats.end() ? nullptr : format;
}

// The magic bytes of a format that is recognized but not read.
struct Signature {
  std::size_t offset;
  std::string_view magic;
  std::string_view description;
  std::string_view remedy = "Export the table as CSV or Parquet.";
};

constexpr std::string_view kExtractRemedy = "Extract the table from it first.";
constexpr auto kUnsupportedFormats = std::to_array<Signature>({
    {0, "\xd0\xcf\x11\xe0", "an xls workbook, or one that is locked with a password",
     "Save it as xlsx, without a password."},
    {30, "mimetypeapplication/vnd.oasis", "an ods workbook", "Save it as xlsx."},
    {0, "SQLite format 3\0"sv, "a SQLite database that is compressed or piped",
     "Name the uncompressed file."},
    {8, "DUCK\x40\0"sv, "a DuckDB database"},
    {4, "Standard Jet DB\0"sv, "an Access database"},
    {4, "Standard ACE DB\0"sv, "an Access database"},
    {0, "PGDMP\1", "a PostgreSQL database dump"},
    {0, "ARROW1\0"sv, "a Feather (Arrow IPC) file"},
    {0, "FEA1\0"sv, "a Feather file"},
    {0, "\xff\xff\xff\xff", "an Arrow IPC stream"},
    {0, "Obj\1", "an Avro file"},
    {0, "\x89HDF", "an HDF5 file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x80\4\x95", "a Python pickle"},
    {0, "\x80\5\x95", "a Python pickle"},
    {0, "X\n\0\0\0"sv, "an R data file"},
    {0, "RDX3\nX\n", "an R data file"},
    {0, "$FL2@(#)", "an SPSS file"},
    {0, "<stata_dta>", "a Stata file"},
    {0, "%PDF-", "a PDF document"},
    {257, "ustar\0"sv, "a tar archive", kExtractRemedy},
    {257, "ustar  \0"sv, "a tar archive", kExtractRemedy},
    {0, "7z\xbc\xaf", "a 7z archive", kExtractRemedy},
    {0, "Rar!\x1a", "a RAR archive", kExtractRemedy},
    {0, "\4\x22\x4d\x18", "an LZ4 file", kExtractRemedy},
});

void reject_unsupported_format(std::string_view bytes) {
  for (const Signature& signature : kUnsupportedFormats) {
    if (bytes.size() > signature.offset &&
        bytes.substr(signature.offset).starts_with(signature.magic)) {
      throw Error(fmt::format("this is {}, which cellfill does not read.", signature.description),
                  std::string(signature.remedy));
    }
  }
}

std::string get_extension(const std::string& path) {
  return std::filesystem::path(normalize_text(remove_compression_suffix(path))).extension();
}

// Whether `bytes` start as a JSON object, or an array of objects or arrays, does.
bool starts_as_json(std::string_view bytes) {
  const std::string encoding = detect_bom_encoding(bytes);
  std::string prefix(bytes.substr(0, 256));
  if (!encoding.empty()) prefix = convert_encoding(prefix, encoding, "UTF-8", true).erase(0, 3);
  std::erase_if(prefix, [](char c) { return " \t\r\n"sv.contains(c); });
  return prefix.starts_with("{\"") || prefix.starts_with("[{") || prefix.starts_with("[[") ||
         prefix.starts_with("{}{") || prefix == "[]";
}

// Selects by magic bytes, then by extension, and then between JSON and CSV by content.
const FormatSpec& detect_format(std::string_view bytes, const std::string& extension) {
  const FormatSpec* named_format = find_format(extension);
  for (const FormatSpec& format : kFormats) {
    if (!format.magic.empty() && bytes.starts_with(format.magic) &&
        (bytes.ends_with(format.trailer) || &format == named_format))
      return format;
  }
  if (named_format == nullptr)
    return *find_format(extension == ".json" || starts_as_json(bytes) ? ".jsonl" : ".csv");
  if (named_format->magic.empty()) return *named_format;
  throw Error(fmt::format("its content does not match the extension {}.", extension),
              "If it is CSV, rename it to .csv.");
}

class FileOutput final : public TableOutput {
 public:
  FileOutput(std::unique_ptr<TableWriter> writer, const std::string& path, const AccessLimit& limit)
      : writer_(std::move(writer)), file_(path, limit) {}

  [[nodiscard]] OutputTraits get_traits() const override { return writer_->get_traits(); }
  void write_table(const TablePatch& patch) override { writer_->write_table(patch, file_); }
  void finish() override { file_.finish(); }
  void commit(Summary& /*summary*/) override { file_.commit(); }

 private:
  std::unique_ptr<TableWriter> writer_;
  OutputFile file_;
};

// One input file is a data set too, because a shell pattern may match only one.
std::unique_ptr<TableOutput> create_one_file_directory(const TableReader& reader,
                                                       const std::filesystem::path& input_path,
                                                       const std::string& output_path,
                                                       const AccessLimit& limit) {
  if (std::error_code error; !std::filesystem::is_regular_file(input_path, error)) {
    throw UsageError({output_path, ""},
                     "a directory gets one file for each input file, so it cannot take a stream, a "
                     "table in memory or the long table of " +
                         cite_option("--imputations") + '.',
                     "Name one file, such as filled.parquet.");
  }
  const std::shared_ptr<const TableWriter> writer = reader.create_preserving_writer();
  const auto write_part = [writer](std::size_t, const TablePatch& patch, OutputFile& file) {
    writer->write_table(patch, file);
  };
  return create_directory_output(
      output_path, {{input_path.filename()}, write_part, writer->get_traits()}, limit);
}

}  // namespace

std::unique_ptr<TableReader> open_table_file(const std::string& path, const TableOptions& options) {
  if (path != "-" && std::filesystem::is_directory(path)) return open_file_set({&path, 1}, options);
  return open_loaded_table(load_named_file(path), options, path);
}

std::unique_ptr<TableReader> open_loaded_table(const LoadedFile& file, const TableOptions& options,
                                               const std::string& path) {
  const auto& [bytes, name] = file;
  const std::string extension = get_extension(name);
  reject_unsupported_format(*bytes);
  if (extension == ".ods")
    throw Error("this is an ods workbook, which cellfill does not read.", "Save it as xlsx.");
  const FormatSpec& format = detect_format(*bytes, extension);
  if (!options.sheet.empty() && !format.has_sheets)
    throw UsageError({path, ""}, cite_option("--sheet") + " is for workbooks.", "Leave it out.");
  return format.open_reader(bytes, options);
}

std::unique_ptr<TableWriter> create_writer(const TableReader& reader, const std::string& input_path,
                                           const std::string& output_path) {
  const std::string extension = get_extension(output_path);
  const std::string_view native_extension = reader.get_traits().extension;
  if (output_path != "-" && (extension.empty() || extension == get_extension(input_path)))
    return reader.create_preserving_writer();
  if (output_path == "-" || extension == ".txt") {
    const bool is_delimited =
        native_extension == ".csv" || native_extension == ".tsv" || native_extension == ".txt";
    return is_delimited ? reader.create_preserving_writer() : create_csv_converter(reader);
  }
  if (const FormatSpec* format = find_format(extension)) {
    return format == find_format(native_extension) ? reader.create_preserving_writer()
                                                   : format->create_converter(reader);
  }
  std::error_code error;
  if (extension == native_extension || std::filesystem::is_other(output_path, error))
    return reader.create_preserving_writer();
  std::vector<std::string_view> extensions;
  for (const FormatSpec& format : kFormats) extensions.push_back(format.extensions[0]);
  throw UsageError(
      {output_path, ""},
      fmt::format("the extension {} names no format that is written for this input.",
                  truncate_for_display(extension)),
      fmt::format("Use {} or {}. To compress, append .gz, .zst, .bz2, .xz or .zip.",
                  fmt::join(extensions.begin(), extensions.end() - 1, ", "), extensions.back()));
}

std::unique_ptr<TableOutput> create_table_output(const TableReader& reader,
                                                 const std::string& input_path,
                                                 const std::string& output_path,
                                                 const AccessLimit& limit) {
  if (is_database(output_path) && !is_database(input_path)) {
    throw UsageError({output_path, ""},
                     "a database is an output only for a single fill of one of its own tables.",
                     "Name a file with " + cite_option("--output") + '.');
  }
  if (auto output = reader.create_native_output(output_path, limit)) return output;
  if (is_directory_path(output_path))
    return create_one_file_directory(reader, input_path, output_path, limit);
  // The extension of a directory does not denote the format of its files.
  const std::string file_path = is_directory_path(input_path) ? "" : input_path;
  return std::make_unique<FileOutput>(create_writer(reader, file_path, output_path), output_path,
                                      limit);
}

}  // namespace cellfill
