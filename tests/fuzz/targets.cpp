// libFuzzer targets for the parsers of this project. FUZZ_TARGET names one; ./dev fuzz runs them.

#include <cstdlib>
#include <map>

#include "base/parallel.h"
#include "cellfill/cellfill.h"
#include "file/compression.h"
#include "io/csv/csv_format.h"
#include "io/jsonl/jsonl_format.h"
#include "io/jsonl/jsonl_writer.h"
#include "io/xlsx/sheet_editor.h"
#include "io/xlsx/xlsx_format.h"
#include "lake/extract/relations.h"
#include "lake/extract/warc.h"
#include "lake/index/shard.h"
#include "sources/lookup/cell_parser.h"
#include "table/schema_inference.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Reads every cell, infers the types, and writes the table with one fill, in its own format and in
// another.
void exercise_reader(const TableReader& reader) {
  if (reader.get_row_count() * reader.get_column_names().size() > 100000) return;
  const RawTable raw = reader.read_table(make_index_range(reader.get_row_count()),
                                         make_index_range(reader.get_column_names().size()));
  TablePatch patch{.schema = infer_schema(raw, {}, raw.names).schema};
  for (std::size_t c = 0; c < raw.columns.size(); ++c) {
    const Field& field = patch.schema[c];
    for (const std::string& text : raw.columns[c].texts) {
      if (const double number = field.parse(text); std::isfinite(number))
        std::ignore = field.round_to_format(number);
    }
  }
  bool has_pending_cell = reader.get_row_count() > 0;
  patch.take_cells = [&](std::size_t /*end*/) {
    return std::vector<CellPatch>(std::exchange(has_pending_cell, false) ? 1 : 0,
                                  {0, 0, false, kNaN, "x"});
  };
  OutputFile out("/dev/null");
  patch.column_order = make_index_range(patch.schema.size());
  reader.create_preserving_writer()->write_table(patch, out);
  create_jsonl_converter(reader)->write_table(patch, out);
}

void index_relations(const std::vector<Relation>& relations) {
  for (const Relation& relation : relations) {
    if (relation.rows.empty() || relation.header.size() < 2) continue;
    std::ignore = PackedTable(relation);
    std::ignore = CellParser(relation, 1, {}).get_number(relation.rows[0][1]);
  }
}

// The parts are separated by form feeds, because a zip's checksums would reject nearly every
// mutation.
void fuzz_workbook(std::string_view bytes) {
  static const Zip blank(create_blank_workbook());
  std::map<std::string, std::string> parts;
  for (const char* name : {"xl/worksheets/sheet1.xml", "xl/styles.xml", "xl/workbook.xml"}) {
    if (bytes.empty()) break;
    const std::string& part = parts[name] = bytes.substr(0, bytes.find('\f'));
    bytes.remove_prefix(std::min(bytes.size(), part.size() + 1));
  }
  if (parts.empty()) return;
  const Bytes file = make_bytes(blank.replace_parts(parts));
  const Workbook workbook{std::string(*file)};
  const Sheet sheet = workbook.read_sheet(workbook.get_sheets()[0]);
  if (sheet.cells + sheet.rows.size() > 20000) return;  // Legal, and only slow.
  index_relations(extract_sheet_relations(sheet));
  exercise_reader(*open_xlsx(file, {}));
}

// A crawl's records, or else one page.
void fuzz_web(std::string_view bytes) {
  if (!bytes.starts_with("WARC")) return index_relations(extract_html_relations(bytes, ""));
  ByteStream stream([&](char* destination, std::size_t max_count) {
    const std::size_t count = bytes.copy(destination, max_count);
    bytes.remove_prefix(count);
    return count;
  });
  for_each_warc_page(
      stream, [](LakeDocument page) { index_relations(extract_relations(std::move(page))); });
}

// The stored formats. A shard's table is compressed here, so that its checksum is valid.
void fuzz_stored(std::string_view bytes) {
  if (bytes.starts_with("cellfill")) return void(Model::from_bytes(bytes));
  if (bytes.starts_with('{')) return void(to_text(parse_explanation(bytes)));
  std::string file(bytes);
  if (!bytes.starts_with("cfshard")) {
    PackedTable table(Relation{.header = {"a"}});
    table.bytes = compress(bytes);
    ShardWriter writer;
    writer.add(table);
    file = writer.finish();
  }
  const Shard shard(file, nullptr, "");
  std::ignore = shard.find_postings(0);
  for (std::size_t table = 0; table < shard.size(); ++table) std::ignore = shard.load_table(table);
}

void fuzz_json(std::string_view bytes) {
  if (bytes.starts_with("{\"relation")) return index_relations(extract_web_json_relations(bytes));
  exercise_reader(*open_json_lines(make_bytes(std::string(bytes)), {}));
}

void fuzz_csv(std::string_view bytes) {
  exercise_reader(*open_csv(make_bytes(std::string(bytes)), {}));
}

}  // namespace
}  // namespace cellfill

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cellfill;
  static const std::map<std::string_view, void (*)(std::string_view)> targets{
      {"csv", fuzz_csv},
      {"json", fuzz_json},
      {"workbook", fuzz_workbook},
      {"web", fuzz_web},
      {"stored", fuzz_stored}};
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const auto target = targets.at(name == nullptr ? "csv" : name);
  try {
    run_with_threads(1, [&] { target({reinterpret_cast<const char*>(data), size}); });
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
