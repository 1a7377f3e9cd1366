#include "io/long_table.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/numeric.h"
#include "io/arrow/arrow_table.h"
#include "io/arrow/stacked_batches.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kKeyCount = kLongTableKeyNames.size();
// R reads an empty field as missing only in a numeric column.
constexpr std::string_view kRMissingText = "NA";

// Rows of empty fields count, so that `.id` is the row's number in pandas and R.
std::size_t count_numbered_rows(const TableReader& input) {
  return input.get_row_number(input.get_row_count());
}

// The number of data rows before the row with `row_number`.
std::size_t count_data_rows(const TableReader& input, std::size_t row_number) {
  const auto rows = std::views::iota(0UZ, input.get_row_count());
  return std::ranges::lower_bound(rows, row_number, {},
                                  std::bind_front(&TableReader::get_row_number, &input)) -
         rows.begin();
}

// Repeats the rows of an input that has no Arrow types, after the key columns.
class StackedReader final : public TableReader {
 public:
  StackedReader(const TableReader& input, std::size_t copy_count)
      : input_(input), copy_count_(copy_count) {
    for (const std::string_view name : kLongTableKeyNames) names_.emplace_back(name);
    names_.append_range(input.get_column_names());
  }

  [[nodiscard]] FormatTraits get_traits() const override { return input_.get_traits(); }
  [[nodiscard]] std::size_t get_row_count() const override {
    return copy_count_ * count_numbered_rows(input_);
  }
  [[nodiscard]] PhysicalType get_physical_type(std::size_t column) const override {
    return column < kKeyCount ? PhysicalType::integer
                              : input_.get_physical_type(column - kKeyCount);
  }

  [[nodiscard]] CellBlock read_cells(std::span<const std::size_t> rows,
                                     std::span<const std::size_t> columns) const override {
    const std::size_t row_count = count_numbered_rows(input_);
    std::vector<std::size_t> input_rows;
    std::vector<bool> is_data_row;
    for (const std::size_t row : rows) {
      const std::size_t input_row = count_data_rows(input_, row % row_count);
      is_data_row.push_back(input_.get_row_number(input_row) == row % row_count);
      if (is_data_row.back()) input_rows.push_back(input_row);
    }
    std::vector<std::size_t> input_columns;
    for (const std::size_t column : columns) {
      if (column >= kKeyCount) input_columns.push_back(column - kKeyCount);
    }
    CellBlock block = input_.read_cells(input_rows, input_columns);
    const std::vector<std::string_view> input_texts = std::exchange(block.texts, {});
    auto input_text = input_texts.begin();
    block.texts.reserve(rows.size() * columns.size());
    for (const std::size_t column : columns) {
      for (const auto [row, has_cells] : std::views::zip(rows, is_data_row)) {
        if (column >= kKeyCount) {
          block.texts.push_back(has_cells ? *input_text++ : std::string_view());
          continue;
        }
        const std::size_t key = column == 0 ? row / row_count : (row % row_count) + 1;
        block.texts.push_back(block.store_text(std::to_string(key)));
      }
    }
    return block;
  }

  [[nodiscard]] std::unique_ptr<TableWriter> create_preserving_writer() const override {
    return create_converter(*this);
  }
  [[nodiscard]] std::unique_ptr<TableWriter> create_converter(
      const TableReader& source) const override {
    return input_.create_converter(source);
  }

 private:
  const TableReader& input_;
  std::size_t copy_count_;
};

}  // namespace

LongTable::LongTable(const TableReader& input, const Schema& schema, std::size_t imputation_count)
    : input_(input) {
  scan_text_columns(input, schema);
  if (const auto* arrow_input = dynamic_cast<const ArrowReader*>(&input)) {
    const auto token_columns = token_cells_ | std::views::values;
    reader_ =
        std::make_unique<ArrowReader>(stack_batches(*arrow_input, imputation_count + 1,
                                                    {token_columns.begin(), token_columns.end()}),
                                      arrow_input->get_file());
  } else {
    reader_ = std::make_unique<StackedReader>(input, imputation_count + 1);
  }
}

void LongTable::scan_text_columns(const TableReader& input, const Schema& schema) {
  null_texts_.assign(schema.size(), std::string(kRMissingText));
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < input.get_column_names().size(); ++column) {
    const PhysicalType storage = input.get_physical_type(column);
    const bool is_number = storage == PhysicalType::integer || storage == PhysicalType::number;
    if (is_number) null_texts_[column].clear();
    // A typed column of a sheet or of JSON may still contain tokens.
    if (storage == PhysicalType::text ||
        (storage != PhysicalType::nested && !input.get_traits().has_arrow_types))
      columns.push_back(column);
  }
  if (columns.empty()) return;
  std::vector<bool> has_non_number(columns.size());
  std::vector<bool> has_na_value(columns.size());
  std::size_t row = 0;
  const auto scan_block = [&](const CellBlock& block) {
    const std::size_t row_count = block.texts.size() / columns.size();
    for (std::size_t i = 0; i < row_count; ++i, ++row) {
      for (std::size_t c = 0; c < columns.size(); ++c) {
        const std::string_view text = block.texts[(c * row_count) + i];
        if (text.empty() || text == kReadOnlyCellSentinel) continue;
        if (schema[columns[c]].is_missing(text)) {
          token_cells_.emplace_back(row, columns[c]);
        } else if (!parse_plain<double>(trim(text))) {
          has_non_number[c] = true;
          if (text == kRMissingText) has_na_value[c] = true;
        }
      }
    }
  };
  input.for_each_block(make_index_range(input.get_row_count()), columns,
                       [&](auto blocks) { std::ranges::for_each(blocks, scan_block); });
  // Where "NA" is a value, a null must stay distinct from it.
  for (std::size_t c = 0; c < columns.size(); ++c)
    null_texts_[columns[c]] = has_non_number[c] && !has_na_value[c] ? kRMissingText : "";
}

std::vector<CellPatch> LongTable::add_null_cells(std::vector<CellPatch> draws,
                                                 std::size_t begin_row, std::size_t end_row) const {
  std::vector<CellPatch> nulls;
  for (auto token = std::ranges::lower_bound(token_cells_, std::pair(begin_row, 0U));
       token != token_cells_.end() && token->first < end_row; ++token) {
    nulls.push_back({.row = token->first,
                     .column = token->second,
                     .is_seen_value = false,
                     .number = kNaN,
                     .is_highlighted = false});
  }
  if (nulls.empty()) return draws;
  std::vector<CellPatch> cells;
  const auto get_location = [](const CellPatch& cell) { return std::pair(cell.row, cell.column); };
  std::ranges::set_union(draws, nulls, std::back_inserter(cells), {}, get_location, get_location);
  return cells;
}

TablePatch LongTable::create_patch(const TablePatch& input_patch, DrawSource take_draws) const {
  TablePatch patch{.added_columns = input_patch.added_columns,
                   .column_order = make_index_range(kKeyCount + input_patch.schema.size())};
  patch.schema.resize(kKeyCount, {.kind = LogicalType::integer, .storage = PhysicalType::integer});
  patch.schema.append_range(input_patch.schema);
  patch.null_texts.resize(kKeyCount);
  patch.null_texts.append_range(null_texts_);
  for (const std::size_t column : input_patch.fillable_columns)
    patch.fillable_columns.insert(kKeyCount + column);
  patch.take_cells = [this, take_draws = std::move(take_draws),
                      next_row = 0UZ](std::size_t end_row) mutable {
    std::vector<CellPatch> cells;
    const std::size_t row_count = count_numbered_rows(input_);
    while (next_row < end_row) {
      const std::size_t copy_index = next_row / row_count;
      const std::size_t offset = copy_index * row_count;
      const std::size_t input_begin_row = count_data_rows(input_, next_row - offset);
      next_row = std::min(end_row, offset + row_count);
      const std::size_t input_end_row = count_data_rows(input_, next_row - offset);
      std::vector<CellPatch> draws;
      if (copy_index > 0) draws = take_draws(copy_index - 1, input_end_row);
      for (CellPatch& cell : add_null_cells(std::move(draws), input_begin_row, input_end_row)) {
        cell.row = offset + input_.get_row_number(cell.row);
        cell.column += kKeyCount;
        cells.push_back(std::move(cell));
      }
    }
    return cells;
  };
  return patch;
}

}  // namespace cellfill
