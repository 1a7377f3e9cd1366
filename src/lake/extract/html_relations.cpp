#include <algorithm>

#include "lake/classify/classifier.h"
#include "lake/extract/html_tables.h"
#include "lake/extract/relations.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxHtmlHeaderRowCount = 4;
constexpr std::size_t kMaxCellLength = 1000;
// The threshold is high: a false negative loses values, and a false positive only uses storage.
constexpr double kMinDiscardProbability = 0.8;

bool is_full_width_row(const HtmlGrid& grid, std::size_t row) {
  return grid.rows[row].front() == grid.rows[row].back();
}

bool is_header_row(const HtmlGrid& grid, std::size_t row) {
  return row < grid.header_row_count || std::ranges::all_of(
                                            grid.rows[row],
                                            [&](std::uint32_t cell) {
                                              return grid.cells[cell].flags[HtmlGrid::kHeader] ||
                                                     grid.cells[cell].text.empty();
                                            });
}

Line get_row_texts(const HtmlGrid& grid, std::size_t row) {
  Line line;
  for (const std::uint32_t cell : grid.rows[row]) {
    const std::string& text = grid.cells[cell].text;
    line.push_back(text.size() > kMaxCellLength ? truncate_for_display(text, kMaxCellLength / 4)
                                                : text);
  }
  return line;
}

Relation convert_relational_table(const HtmlGrid& grid) {
  Relation relation;
  std::size_t row = 0;
  for (; row < grid.rows.size() && is_full_width_row(grid, row); ++row)
    relation.title = grid.get_cell(row, 0).text;
  std::vector<Line> header_rows;
  for (; row + 1 < grid.rows.size() && header_rows.size() < kMaxHtmlHeaderRowCount; ++row) {
    const bool continues_header =
        !header_rows.empty() && grid.rows[row][0] == grid.rows[row - 1][0];
    Line line = get_row_texts(grid, row);
    if (!is_header_row(grid, row) && !continues_header &&
        (!header_rows.empty() || is_data_row(line)))
      break;
    if (!is_full_width_row(grid, row)) header_rows.push_back(std::move(line));
  }
  relation.header = join_header_rows(header_rows, grid.get_column_count());
  for (; row < grid.rows.size(); ++row) {
    Line line = get_row_texts(grid, row);
    if (is_full_width_row(grid, row) || std::ranges::contains(header_rows, line)) continue;
    relation.rows.push_back(std::move(line));
    relation.row_numbers.push_back(static_cast<std::uint32_t>(row + 1));
  }
  return relation;
}

Relation convert_entity_table(const HtmlGrid& grid, const std::string& page_title) {
  std::string subject = grid.caption;
  if (subject.empty() && is_full_width_row(grid, 0)) subject = grid.get_cell(0, 0).text;
  if (subject.empty()) subject = grid.heading;
  if (subject.empty())
    subject = page_title.substr(0, std::min(page_title.find(" - "), page_title.find(" | ")));
  std::vector<Line> lines;
  for (std::size_t row = 0; row < grid.rows.size(); ++row)
    lines.push_back(get_row_texts(grid, row));
  return build_entity_relation(subject.substr(0, subject.find('\n')), lines);
}

}  // namespace

std::vector<Relation> extract_html_relations(std::string_view bytes, const std::string& charset,
                                             const std::string& fallback_encoding) {
  const HtmlPage page = parse_html(bytes, charset, fallback_encoding);
  std::vector<Relation> relations;
  for (std::size_t t = 0; t < page.tables.size(); ++t) {
    const HtmlGrid& grid = page.tables[t];
    if (grid.rows.size() < 2 || grid.get_column_count() < 2) continue;
    const ClassProbabilities probabilities = classify_table(grid);
    if (probabilities[kLayout] + probabilities[kOther] >= kMinDiscardProbability) continue;
    // A two-column table may describe one entity or many. If the class is uncertain, emit both.
    const double entity_probability =
        probabilities[kEntity] /
        (probabilities[kEntity] + probabilities[kRelational] + probabilities[kMatrix]);
    for (const bool is_entity : {false, true}) {
      if (is_entity ? entity_probability < 0.4 : entity_probability > 0.9) continue;
      Relation& relation = relations.emplace_back(is_entity ? convert_entity_table(grid, page.title)
                                                            : convert_relational_table(grid));
      if (!grid.caption.empty() || relation.title.empty())
        relation.title = grid.caption.empty() ? grid.heading : grid.caption;
      relation.location = "table " + std::to_string(t + 1);
      relation.context = trim(page.title + '\n' + grid.preceding_text);
    }
  }
  return relations;
}

}  // namespace cellfill
