#include <algorithm>

#include "base/numeric.h"
#include "lake/extract/relations.h"
#include "table/number_format.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxSheetHeaderRowCount = 6;

enum class RowKind : std::uint8_t { blank, single_value, labels, numeric };

bool is_numeric_cell(const std::string& cell) {
  return std::ranges::any_of(std::string_view(".,"), [&](char decimal_mark) {
    const auto number = scan_number(cell, decimal_mark);
    return number && (number->prefix.empty() || !is_ascii_letter(number->prefix[0])) &&
           number->prefix.size() <= 3 && number->suffix.size() <= 1;
  });
}

RowKind classify_row(const Line& line) {
  const auto first = std::ranges::find_if_not(line, &std::string::empty);
  if (first == line.end()) return RowKind::blank;
  if (std::all_of(first, line.end(),
                  [&](const std::string& cell) { return cell.empty() || cell == *first; }))
    return RowKind::single_value;
  const auto is_year = [](const std::string& cell) {
    return cell.size() == 4 && (cell.starts_with("19") || cell.starts_with("20"));
  };
  const auto numeric_count = std::ranges::count_if(line, is_numeric_cell);
  const bool is_year_header =
      numeric_count > 1 && numeric_count == std::ranges::count_if(line, is_year);
  return numeric_count == 0 || is_year_header ? RowKind::labels : RowKind::numeric;
}

struct Block {
  std::string title;
  std::vector<std::size_t> header_rows;
  std::vector<std::size_t> body_rows;
};

// A block starts at a label row after separator rows, unless that row continues a text table.
std::vector<Block> find_blocks(const Sheet& sheet) {
  std::vector<RowKind> row_kinds;
  for (const Line& line : sheet.rows) row_kinds.push_back(classify_row(line));
  std::vector<Block> blocks;
  std::string title;
  std::size_t separator_row_count = 0;  // Blank and title rows since the last table row.
  for (std::size_t row = 0; row < row_kinds.size(); ++row) {
    if (row_kinds[row] == RowKind::blank || row_kinds[row] == RowKind::single_value) {
      if (row_kinds[row] == RowKind::single_value && title.size() < 300) {
        title += (title.empty() ? "" : " ") +
                 *std::ranges::find_if_not(sheet.rows[row], &std::string::empty);
      }
      ++separator_row_count;
      continue;
    }
    const bool follows_body = !blocks.empty() && !blocks.back().body_rows.empty();
    const bool starts_block =
        follows_body && row_kinds[row] == RowKind::labels &&
        separator_row_count >=
            (row_kinds[blocks.back().body_rows.back()] == RowKind::numeric ? 1 : 2);
    if (blocks.empty() || starts_block) blocks.push_back({.title = title});
    Block& block = blocks.back();
    const auto lookahead = std::span(row_kinds).subspan(
        row, std::min(kMaxSheetHeaderRowCount, row_kinds.size() - row));
    const bool is_header =
        block.body_rows.empty() && row_kinds[row] == RowKind::labels &&
        (block.header_rows.empty() || (block.header_rows.size() < kMaxSheetHeaderRowCount &&
                                       std::ranges::contains(lookahead, RowKind::numeric)));
    (is_header ? block.header_rows : block.body_rows).push_back(row);
    separator_row_count = 0;
    title.clear();
  }
  return blocks;
}

Relation extract_block_relation(const Sheet& sheet, const Block& block,
                                std::span<const std::size_t> columns) {
  const auto select_cells = [&](std::size_t row) {
    Line line;
    for (const std::size_t c : columns)
      line.push_back(c < sheet.rows[row].size() ? sheet.rows[row][c] : "");
    return line;
  };
  std::vector<Line> header_rows;
  for (const std::size_t row : block.header_rows) {
    Line& line = header_rows.emplace_back(select_cells(row));
    // An unmerged label in an upper header row also applies to the blank cells to its right.
    for (std::size_t c = 2; c < line.size() && row != block.header_rows.back(); ++c) {
      if (line[c].empty()) line[c] = line[c - 1];
    }
  }
  Relation relation{.location = sheet.name,
                    .title = truncate_for_display(block.title, 300),
                    .local = true,
                    .header = join_header_rows(header_rows, columns.size())};
  for (const std::size_t row : block.body_rows) {
    if (Line line = select_cells(row); count_filled_cells(line) > 1) {
      relation.rows.push_back(std::move(line));
      relation.row_numbers.push_back(static_cast<std::uint32_t>(row + 1));
    }
  }
  return relation;
}

// Splits `block` at each empty column that is followed by a text column.
void split_block_by_columns(const Sheet& sheet, const Block& block,
                            std::vector<Relation>& relations) {
  std::vector<std::size_t> nonempty_counts;
  std::vector<std::size_t> text_counts;
  for (const std::size_t row : block.body_rows) {
    const Line& line = sheet.rows[row];
    nonempty_counts.resize(std::max(nonempty_counts.size(), line.size()));
    text_counts.resize(nonempty_counts.size());
    for (std::size_t c = 0; c < line.size(); ++c) {
      nonempty_counts[c] += line[c].empty() ? 0 : 1;
      text_counts[c] += line[c].size() > 2 && !is_numeric_cell(line[c]) ? 1 : 0;
    }
  }
  const auto is_separator_column = [&](std::size_t c) {
    return nonempty_counts[c] == 0 &&
           (block.header_rows.empty() || c >= sheet.rows[block.header_rows.back()].size() ||
            sheet.rows[block.header_rows.back()][c].empty());
  };
  std::vector<std::size_t> columns;
  for (std::size_t c = 0; c < nonempty_counts.size(); ++c) {
    if (nonempty_counts[c] == 0) continue;
    if (columns.size() > 1 && is_separator_column(c - 1) &&
        divide_or_zero(text_counts[c], nonempty_counts[c]) > 0.8 &&
        c + 1 < nonempty_counts.size() && nonempty_counts[c + 1] > 0) {
      relations.push_back(extract_block_relation(sheet, block, columns));
      columns.clear();
    }
    columns.push_back(c);
  }
  relations.push_back(extract_block_relation(sheet, block, columns));
}

}  // namespace

std::vector<Relation> extract_sheet_relations(Sheet sheet) {
  sheet.expand_merged_ranges();
  for (Line& line : sheet.rows) {
    for (std::string& cell : line) cell = std::string(trim(cell));
  }
  std::vector<Relation> relations;
  for (const Block& block : find_blocks(sheet)) split_block_by_columns(sheet, block, relations);
  return relations;
}

}  // namespace cellfill
