#include "io/xlsx/sheet_formulas.h"

#include <algorithm>
#include <set>

#include "base/numeric.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Bounds the passes over a row, each of which follows one more reference to a later column.
constexpr int kMaxPropagationPassCount = 8;
// Fewer blanks than these are more likely omissions than a convention.
constexpr std::size_t kMinZeroBlankCount = 3;
constexpr double kMinZeroBlankFraction = 0.25;

bool is_sum_of_other_rows(const FormulaInputs& inputs, CellAddress address) {
  const auto is_in_other_rows = [&](const CellRange& range) {
    return range.first.column == address.column && range.last.column == address.column &&
           (range.last.row < address.row || range.first.row > address.row);
  };
  return (inputs.calls_sum ? !inputs.ranges.empty()
                           : inputs.is_addition && inputs.ranges.size() > 1) &&
         std::ranges::all_of(inputs.ranges, is_in_other_rows);
}

}  // namespace

SheetFormulas::SheetFormulas(const Worksheet& sheet, std::span<const std::size_t> rows,
                             std::size_t first_column, std::span<const std::string> names)
    : sheet_(sheet),
      rows_(rows),
      first_column_(first_column),
      column_count_(names.size()),
      is_subtotal_(rows.size()) {
  for (std::size_t column = 0; column < names.size(); ++column)
    columns_by_name_[names[column]] = first_column + column;
  for (std::size_t sheet_row = 0; sheet_row < sheet.get_row_count(); ++sheet_row) {
    for (const Worksheet::Cell& cell : sheet.get_row(sheet_row)) {
      if (!cell.has_formula) continue;
      const CellAddress address{sheet_row, cell.column};
      const FormulaInputs inputs = get_inputs(address);
      if (inputs.calls_sum) summed_ranges_.append_range(inputs.ranges);
      if (!is_sum_of_other_rows(inputs, address)) continue;
      if (const auto row = find_row(sheet_row)) is_subtotal_[*row] = true;
    }
  }
  // Where most rows have such a formula, it is a recurrence and the rows are records.
  if (2 * std::ranges::count(is_subtotal_, true) > std::ssize(rows) + 1)
    is_subtotal_.assign(rows.size(), false);
  std::ranges::sort(summed_ranges_, {}, &CellRange::first);
}

FormulaInputs SheetFormulas::get_inputs(CellAddress address) const {
  FormulaInputs inputs =
      find_formula_inputs(sheet_.find_formula(address).value_or(Worksheet::Formula()), address);
  for (const std::string& name : inputs.column_names) {
    if (const auto entry = columns_by_name_.find(name); entry != columns_by_name_.end())
      inputs.ranges.push_back({{address.row, entry->second}, {address.row, entry->second}});
  }
  return inputs;
}

std::optional<std::size_t> SheetFormulas::find_row(std::size_t sheet_row) const {
  const auto entry = std::ranges::lower_bound(rows_, sheet_row);
  if (entry == rows_.end() || *entry != sheet_row) return std::nullopt;
  return entry - rows_.begin();
}

bool SheetFormulas::is_missing(CellAddress address) const {
  if (address.column - first_column_ >= column_count_) return false;
  const Worksheet::Cell* cell = sheet_.find_cell(address);
  return cell == nullptr || (!cell->has_formula && is_missing_text(sheet_.get_text(*cell)));
}

std::vector<SheetFormulas::CellIndex> SheetFormulas::find_summed_tokens() const {
  std::vector<CellIndex> tokens;
  std::vector<std::size_t> end_rows(column_count_);  // Of the ranges that have started, by column.
  auto range = summed_ranges_.begin();
  for (std::size_t row = 0; row < rows_.size() && !summed_ranges_.empty(); ++row) {
    for (; range != summed_ranges_.end() && range->first.row <= rows_[row]; ++range) {
      for (std::size_t column = std::max(range->first.column, first_column_);
           column <= range->last.column && column - first_column_ < column_count_; ++column) {
        std::size_t& end_row = end_rows[column - first_column_];
        end_row = std::max(end_row, range->last.row + 1);
      }
    }
    for (const Worksheet::Cell& cell : sheet_.get_row(rows_[row])) {
      const std::size_t column = cell.column - first_column_;
      // A sum does not skip the error #N/A, so that one is a missing cell.
      if (column < column_count_ && rows_[row] < end_rows[column] && !cell.is_error &&
          !cell.has_formula && is_default_missing_token(sheet_.get_text(cell)))
        tokens.emplace_back(row, column);
    }
  }
  return tokens;
}

std::vector<std::size_t> SheetFormulas::find_unknown_results(std::size_t row) const {
  const std::size_t sheet_row = rows_[row];
  std::vector<std::pair<std::size_t, FormulaInputs>> formulas;
  for (const Worksheet::Cell& cell : sheet_.get_row(sheet_row)) {
    if (cell.has_formula && cell.column - first_column_ < column_count_)
      formulas.emplace_back(cell.column, get_inputs({sheet_row, cell.column}));
  }
  if (formulas.empty()) return {};
  std::set<std::size_t> unknown_columns;
  for (std::size_t column = first_column_; column < first_column_ + column_count_; ++column) {
    if (is_missing({sheet_row, column})) unknown_columns.insert(column);
  }
  const auto is_unknown = [&](const CellRange& range) {
    if (range.first.row > sheet_row || range.last.row < sheet_row) {
      return range.first == range.last && find_row(range.first.row) && is_missing(range.first);
    }
    const auto column = unknown_columns.lower_bound(range.first.column);
    return column != unknown_columns.end() && *column <= range.last.column;
  };
  std::vector<std::size_t> results;
  for (int pass = 0; pass < kMaxPropagationPassCount; ++pass) {
    const std::size_t previous_count = results.size();
    for (const auto& [column, inputs] : formulas) {
      if (std::ranges::any_of(inputs.ranges, is_unknown) && unknown_columns.insert(column).second)
        results.push_back(column - first_column_);
    }
    if (results.size() == previous_count) break;
  }
  return results;
}

void SheetFormulas::index_formula_columns(std::span<const RowRole> roles) {
  roles_ = roles;
  formula_columns_.resize(column_count_);
  std::uint32_t section_id = 0;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const bool is_record = roles[row] == RowRole::record;
    if (!is_record || (row > 0 && rows_[row] != rows_[row - 1] + 1)) ++section_id;
    section_ids_.push_back(section_id);
    if (is_record) count_used_blanks(rows_[row]);
    for (const Worksheet::Cell& cell : sheet_.get_row(rows_[row])) {
      const CellAddress address{rows_[row], cell.column};
      if (!is_record || cell.column - first_column_ >= column_count_ ||
          (!cell.has_formula && is_missing_text(sheet_.get_text(cell))))
        continue;
      FormulaColumn& column = formula_columns_[cell.column - first_column_];
      ++column.value_count;
      column.has_zero |= sheet_.get_text(cell) == "0";
      if (cell.has_formula && get_inputs(address).has_references) column.rows.push_back(row);
    }
  }
}

void SheetFormulas::count_used_blanks(std::size_t sheet_row) {
  std::set<std::size_t> columns;
  for (const Worksheet::Cell& cell : sheet_.get_row(sheet_row)) {
    if (!cell.has_formula || parse_plain<double>(sheet_.get_text(cell)).value_or(0) == 0) continue;
    for (const auto& [first, last] : get_inputs({sheet_row, cell.column}).ranges) {
      if (first == last && first.row == sheet_row && sheet_.find_cell(first) == nullptr &&
          first.column - first_column_ < column_count_)
        columns.insert(first.column - first_column_);
    }
  }
  for (const std::size_t column : columns) ++formula_columns_[column].used_blank_count;
}

bool SheetFormulas::is_blank_zero(std::size_t column) const {
  const FormulaColumn& counts = formula_columns_[column];
  return !counts.has_zero && counts.used_blank_count >= kMinZeroBlankCount &&
         divide_or_zero(counts.used_blank_count, counts.used_blank_count + counts.value_count) >
             kMinZeroBlankFraction;
}

std::string SheetFormulas::copy_to_row(std::size_t source_row, std::size_t row,
                                       std::size_t column) const {
  const CellAddress source{rows_[source_row], first_column_ + column};
  const CellAddress target{rows_[row], source.column};
  const auto formula = sheet_.find_formula(source);
  if (!formula || formula->is_array) return {};
  // A reference to another record, as in a running balance, must not move to a header or subtotal.
  const auto is_record = [&](const CellRange& range) {
    const auto index = find_row(range.first.row);
    return index && roles_[*index] == RowRole::record;
  };
  for (const auto& [before, after] :
       std::views::zip(get_inputs(source).ranges, find_formula_inputs(*formula, target).ranges)) {
    if (is_record(before) && !is_record(after)) return {};
  }
  return copy_formula(*formula, target).value_or("");
}

std::optional<ColumnFormula> SheetFormulas::find_column_formula(std::size_t row,
                                                                std::size_t column) const {
  const std::vector<std::uint32_t>& formula_rows = formula_columns_[column].rows;
  const std::size_t value_count = formula_columns_[column].value_count;
  if (formula_rows.size() < 2 || 2 * formula_rows.size() <= value_count) return std::nullopt;
  const std::ptrdiff_t below = std::ranges::lower_bound(formula_rows, row) - formula_rows.begin();
  const auto is_valid = [&](std::ptrdiff_t index) {
    return index >= 0 && index < std::ssize(formula_rows);
  };
  const auto get_copy = [&](std::ptrdiff_t index) {
    return is_valid(index) ? copy_to_row(formula_rows[index], row, column) : "";
  };
  const auto is_in_section = [&](std::ptrdiff_t index) {
    return is_valid(index) && section_ids_[formula_rows[index]] == section_ids_[row];
  };
  // The nearest formula on each side is a candidate if one of its neighbors repeats it.
  ColumnFormula result;
  for (const std::ptrdiff_t index : {below - 1, below}) {
    if (!is_in_section(index) && is_in_section((2 * below) - 1 - index)) continue;
    std::string text = get_copy(index);
    if (text.empty() || text == result.text ||
        (text != get_copy(index - 1) && text != get_copy(index + 1)))
      continue;
    if (!result.text.empty()) return ColumnFormula();
    result = {
        .text = std::move(text),
        .source_row = formula_rows[index],
        .source_cell = format_cell_address({rows_[formula_rows[index]], first_column_ + column}),
        .confidence = divide_or_zero(formula_rows.size() + 1, value_count + 2)};
  }
  return result;
}

}  // namespace cellfill
