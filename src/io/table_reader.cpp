#include "io/table_reader.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/option_text.h"
#include "base/parallel.h"
#include "cellfill/error.h"
#include "io/sections.h"
#include "table/schema_inference.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

void read_block_groups(std::span<const std::size_t> rows, std::size_t column_count,
                       const std::function<CellBlock(std::span<const std::size_t>)>& read_block,
                       const std::function<void(std::span<const CellBlock>)>& visit) {
  constexpr std::size_t blocks_per_group = 16;
  const std::size_t block = std::clamp<std::size_t>((1 << 14) / (column_count + 1), 4, 2048);
  while (!rows.empty()) {
    const auto group_rows = rows.first(std::min(rows.size(), blocks_per_group * block));
    std::vector<CellBlock> blocks((group_rows.size() + block - 1) / block);
    parallel_chunks(group_rows.size(), block, [&](std::size_t begin, std::size_t end) {
      blocks[begin / block] = read_block(group_rows.subspan(begin, end - begin));
    });
    visit(blocks);
    rows = rows.subspan(group_rows.size());
  }
}

}  // namespace

std::size_t TableReader::get_row_number(std::size_t row) const {
  return row + (std::ranges::upper_bound(empty_rows_, row) - empty_rows_.begin());
}

void TableReader::for_each_block(std::span<const std::size_t> rows,
                                 std::span<const std::size_t> columns,
                                 const std::function<void(std::span<const CellBlock>)>& visit,
                                 bool masks_excluded) const {
  const auto read_block = [&](std::span<const std::size_t> block_rows) {
    CellBlock block = read_cells(block_rows, columns);
    if (masks_excluded) mask_excluded_cells(block, block_rows, columns);
    return block;
  };
  read_block_groups(rows, columns.size(), read_block, visit);
}

RawTable TableReader::read_table(std::span<const std::size_t> rows,
                                 std::span<const std::size_t> columns) const {
  RawTable table{.decimal_hint = decimal_hint_};
  for (const std::size_t column : columns) table.names.push_back(names_[column]);
  for (const std::size_t row : rows) table.row_numbers.push_back(get_row_number(row));
  std::vector<RawColumnBuilder> builders(columns.size());
  const auto add_blocks = [&](std::span<const CellBlock> blocks) {
    parallel_for(columns.size(), [&](std::size_t c) {
      for (const CellBlock& block : blocks) {
        const std::size_t count = block.texts.size() / columns.size();
        for (const std::string_view text : std::span(block.texts).subspan(c * count, count))
          builders[c].add(text);
      }
    });
  };
  const bool uses_keys = excluded_cells_.empty();  // kReadOnlyCellSentinel may be a valid key.
  if (uses_keys) {
    read_block_groups(
        rows, columns.size(), [&](auto block_rows) { return read_keys(block_rows, columns); },
        add_blocks);
  } else {
    for_each_block(rows, columns, add_blocks);
  }
  table.columns.resize(columns.size());
  parallel_for(columns.size(), [&](std::size_t c) {
    table.columns[c] = std::move(builders[c]).finish();
    if (uses_keys) convert_keys_to_texts(columns[c], table.columns[c]);
  });
  return table;
}

std::size_t TableReader::read_header(
    std::span<const Line> lines, std::optional<bool> has_header,
    const std::function<std::string(std::size_t)>& format_location) {
  if (std::ranges::none_of(lines, count_filled_cells))
    throw Error("the table is empty.", "It needs at least a header.");
  const std::size_t header = find_header(lines);
  if (!has_header.has_value() && is_data_row(lines[header])) {
    has_header = false;
    notes_.emplace_back(
        "The first row looks like data, so columns are named 1, 2, 3... If it is a header, add " +
        cite_option("--header") + '.');
  }
  if (has_header == false) {
    for (const Line& line : lines) {
      while (names_.size() < line.size()) names_.push_back(std::to_string(names_.size() + 1));
    }
    return 0;
  }
  if (std::ranges::any_of(lines.first(header), count_filled_cells)) {
    notes_.push_back(fmt::format("The header is on {}. What stands above it is not taken as data.",
                                 format_location(header)));
  }
  names_ = make_names_unique(lines[header]);
  if (starts_with_units(lines.subspan(header + 1))) {
    notes_.push_back(
        fmt::format("The units on {} are not taken as data.", format_location(header + 1)));
    empty_rows_.push_back(0);
  }
  return header + 1;
}

void TableReader::exclude_cell(std::size_t row, std::size_t column) {
  excluded_cells_.resize(names_.size());
  std::vector<bool>& flags = excluded_cells_[column];
  flags.resize(std::max(flags.size(), row + 1));
  flags[row] = true;
}

bool TableReader::is_excluded(std::size_t row, std::size_t column) const {
  return !excluded_cells_.empty() && row < excluded_cells_[column].size() &&
         excluded_cells_[column][row];
}

void TableReader::mask_excluded_cells(CellBlock& block, std::span<const std::size_t> rows,
                                      std::span<const std::size_t> columns) const {
  for (std::size_t c = 0; c < columns.size() && !excluded_cells_.empty(); ++c) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (is_excluded(rows[i], columns[c]))
        block.texts[(c * rows.size()) + i] = kReadOnlyCellSentinel;
    }
  }
}

std::vector<RowRole> TableReader::exclude_structure(
    std::size_t data_row_count, const TableOptions& options, std::vector<RowRole> roles,
    std::vector<std::pair<std::size_t, std::size_t>> summed_tokens) {
  roles.resize(get_row_count());
  if (get_row_count() * names_.size() <= kMaxSectionSearchCellCount) {
    const CellBlock block =
        read_cells(make_index_range(get_row_count()), make_index_range(names_.size()));
    SectionLayout layout = find_sections(block.texts, std::move(roles), empty_rows_, decimal_hint_);
    roles = std::move(layout.roles);
    summed_tokens.append_range(layout.summed_tokens);
  }
  roles.resize(data_row_count);
  for (std::size_t row = 0; row < data_row_count; ++row) {
    for (std::size_t column = 0; roles[row] != RowRole::record && column < names_.size(); ++column)
      exclude_cell(row, column);
  }
  if (const auto record_count = std::ranges::count(roles, RowRole::record);
      record_count < std::ssize(roles)) {
    notes_.push_back(fmt::format(
        "Section headings ({}) and subtotal rows ({}) are not taken as data.",
        std::ranges::count(roles, RowRole::heading), std::ranges::count(roles, RowRole::subtotal)));
  }

  std::size_t token_count = 0;
  std::string example;
  for (const auto& [row, column] : summed_tokens) {
    if (row >= data_row_count || is_excluded(row, column)) continue;
    const CellBlock block = read_cells({&row, 1}, {&column, 1});
    Field field{.name = names_[column]};
    add_missing_tokens(field, options);
    if (field.is_missing(block.texts[0])) continue;
    exclude_cell(row, column);
    if (token_count++ == 0) example = quote_text(trim(block.texts[0]));
  }
  if (token_count > 0) {
    notes_.push_back(fmt::format(
        "Cells such as {0} that a total counts as zero are not filled: {1}. If their values "
        "exist, add {2} {0}.",
        example, token_count, cite_option("--missing")));
  }
  return roles;
}

std::vector<std::string> make_names_unique(std::vector<std::string> names) {
  std::set<std::string> used_names;
  std::map<std::string, int> repeat_counts;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string base_name(trim(names[i]));
    if (base_name.empty()) base_name = fmt::format("column {}", i + 1);
    names[i] = base_name;
    while (!used_names.insert(names[i]).second)
      names[i] = fmt::format("{} ({})", base_name, ++repeat_counts[base_name] + 1);
  }
  return names;
}

}  // namespace cellfill
