#include <fmt/format.h>
#include <simdjson.h>

#include "base/numeric.h"
#include "cellfill/error.h"
#include "lake/extract/byte_stream.h"
#include "lake/extract/relations.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Returns `value` without outer white space, or an empty string if it is not a JSON string.
std::string get_string(simdjson::simdjson_result<simdjson::dom::element> value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? std::string(trim(text)) : "";
}

std::vector<Line> transpose_rows(std::vector<Line> rows) {
  std::vector<Line> columns(rows[0].size());
  for (Line& row : rows) {
    for (std::size_t c = 0; c < row.size(); ++c) columns[c].push_back(std::move(row[c]));
  }
  return columns;
}

// Builds a relation from the rectangular `rows` of a web table and the header fields in `json`.
// "headerPosition" reflects only the page's <th> tags, while "hasHeader" and "headerRowIndex"
// also reflect the cells' content.
Relation build_web_relation(simdjson::dom::element json, std::vector<Line> rows) {
  const std::string position = get_string(json["headerPosition"]);
  const std::string orientation = get_string(json["tableOrientation"]);
  const bool is_vertical =
      orientation.empty() ? position == "FIRST_COLUMN" : orientation == "VERTICAL";
  if (is_vertical) rows = transpose_rows(std::move(rows));

  bool has_header = false;
  if (json["hasHeader"].get(has_header) != simdjson::SUCCESS) has_header = position != "NONE";
  has_header |= position == "MIXED" || position == (is_vertical ? "FIRST_COLUMN" : "FIRST_ROW");
  Relation relation{.header = Line(rows[0].size())};
  if (has_header) {
    std::uint64_t header_index = 0;
    if (json["headerRowIndex"].get(header_index) != simdjson::SUCCESS ||
        header_index >= rows.size() - 1)
      header_index = 0;
    relation.header = std::move(rows[header_index]);
    rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(header_index) + 1);
  }
  relation.rows = std::move(rows);
  return relation;
}

}  // namespace

std::vector<Relation> extract_web_json_relations(std::string_view bytes) {
  // The corpora contain bytes in legacy encodings. They become U+FFFD, so the table still parses.
  const std::string text = find_invalid_utf8(bytes) == std::string_view::npos
                               ? std::string(bytes)
                               : encode_utf8(decode_utf8(bytes));
  thread_local simdjson::dom::parser parser;
  simdjson::dom::element json;
  simdjson::dom::array columns;
  if (parser.parse(text).get(json) != simdjson::SUCCESS ||
      json["relation"].get(columns) != simdjson::SUCCESS) {
    throw Error("the document is not a JSON web table with a \"relation\" array.", "");
  }
  Sheet grid;
  std::size_t width = 0;
  for (const simdjson::dom::element column : columns) {
    simdjson::dom::array cells;
    if (column.get(cells) != simdjson::SUCCESS)
      throw Error("\"relation\" is not an array of columns.", "");
    std::size_t row = 0;
    for (const simdjson::dom::element cell : cells)
      grid.at({row++, width}) =
          cell.is_number() ? simdjson::minify(cell) : get_string(simdjson::dom::element(cell));
    ++width;
  }
  const std::string type = get_string(json["tableType"]);
  if (grid.rows.size() < 2 || width < 2 || type == "LAYOUT") return {};
  for (std::size_t row = 0; row < grid.rows.size(); ++row) grid.at({row, width - 1});

  const std::string page_title = get_string(json["pageTitle"]);
  // An entity table with two rows and more columns has its attribute names in the first row.
  if (type == "ENTITY" && grid.rows.size() == 2 && width > 2 &&
      get_string(json["headerPosition"]) == "FIRST_ROW")
    grid.rows = transpose_rows(std::move(grid.rows));
  Relation relation = type == "ENTITY" ? build_entity_relation(page_title, grid.rows)
                                       : build_web_relation(json, std::move(grid.rows));
  relation.address = get_string(json["url"]);
  relation.title = get_string(json["title"]);
  relation.context =
      trim(page_title + '\n' + truncate_for_display(get_string(json["textBeforeTable"]), 300));
  if (std::uint64_t number = 0; json["tableNum"].get(number) == simdjson::SUCCESS)
    relation.location = "table " + std::to_string(number);
  return {std::move(relation)};
}

std::vector<Relation> extract_table_relations(const TableReader& reader) {
  std::vector<std::size_t> columns = make_index_range(reader.get_column_names().size());
  std::erase_if(columns, [&](std::size_t c) { return !reader.is_column_usable(c); });
  if (reader.get_row_count() * columns.size() > kMaxLakeTableCellCount)
    throw Error(fmt::format("cell count {} exceeds the limit of {}.",
                            reader.get_row_count() * columns.size(), kMaxLakeTableCellCount),
                "");
  const RawTable table = reader.read_table(make_index_range(reader.get_row_count()), columns);
  std::vector<Relation> relations{{.local = true, .header = table.names}};
  for (std::size_t row = 0; row < reader.get_row_count(); ++row) {
    Line& line = relations[0].rows.emplace_back();
    for (const RawColumn& column : table.columns)
      line.emplace_back(trim(unescape_string(column.texts[column.ids[row]])));
    relations[0].row_numbers.push_back(static_cast<std::uint32_t>(table.row_numbers[row] + 1));
  }
  return relations;
}

}  // namespace cellfill
