#include "io/xlsx/xlsx_format.h"

#include <algorithm>
#include <mutex>

#include <fmt/format.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "io/xlsx/sheet_formulas.h"
#include "io/xlsx/xlsx_writer.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Returns whether each cell style has a bold font, by style index.
std::vector<bool> find_bold_styles(const Workbook& workbook) {
  const pugi::xml_document styles = load_xml(workbook.get_zip(), workbook.get_styles_part());
  const auto fonts = find_children(find_child(styles.document_element(), "fonts"), "font");
  std::vector<bool> is_bold;
  for (const pugi::xml_node format :
       find_children(find_child(styles.document_element(), "cellXfs"), "xf")) {
    const std::size_t font_index = format.attribute("fontId").as_uint();
    const pugi::xml_node bold =
        font_index < fonts.size() ? find_child(fonts[font_index], "b") : pugi::xml_node();
    is_bold.push_back(!bold.empty() && bold.attribute("val").as_bool(true));
  }
  return is_bold;
}

// Finds the range that contains a cell in logarithmic time. The ranges must not overlap.
class RangeIndex {
 public:
  RangeIndex() = default;
  RangeIndex(std::vector<CellRange> ranges, std::size_t column_count)
      : ranges_(std::move(ranges)), indexes_by_column_(column_count) {
    std::ranges::sort(ranges_, {}, &CellRange::first);
    std::size_t entry_count = 0;
    for (std::uint32_t index = 0; index < ranges_.size(); ++index) {
      const auto& [first, last] = ranges_[index];
      for (std::size_t column = first.column; column <= last.column && column < column_count;
           ++column) {
        check_sheet_limits({0, column}, ++entry_count);
        indexes_by_column_[column].push_back(index);
      }
    }
  }

  [[nodiscard]] const CellRange* find_range(CellAddress address) const {
    if (address.column >= indexes_by_column_.size()) return nullptr;
    const auto& indexes = indexes_by_column_[address.column];
    const auto next = std::ranges::upper_bound(
        indexes, address.row, {}, [&](std::uint32_t index) { return ranges_[index].first.row; });
    if (next == indexes.begin()) return nullptr;
    const CellRange& range = ranges_[*std::prev(next)];
    return address.row <= range.last.row ? &range : nullptr;
  }

 private:
  std::vector<CellRange> ranges_;
  std::vector<std::vector<std::uint32_t>> indexes_by_column_;  // In row order.
};

class XlsxReader final : public TableReader {
 public:
  XlsxReader(Bytes bytes, const TableOptions& options)
      : bytes_(std::move(bytes)),
        workbook_(std::string(*bytes_)),
        sheet_(select_sheet(options.sheet)) {
    find_columns();
    index_ranges();
    find_data_rows(find_header_row(options.header));
    formulas_ = std::make_unique<SheetFormulas>(sheet_, rows_, first_column_, names_);
    roles_ = exclude_structure(rows_.size(), options, find_declared_roles(),
                               formulas_->find_summed_tokens());
    formulas_->index_formula_columns(roles_);
    exclude_unknown_results();
    infer_column_styles();
  }

  [[nodiscard]] FormatTraits get_traits() const override { return {.extension = ".xlsx"}; }
  [[nodiscard]] std::size_t get_row_count() const override { return rows_.size(); }
  [[nodiscard]] PhysicalType get_physical_type(std::size_t column) const override {
    return column_styles_[column].storage.value_or(PhysicalType::unknown);
  }
  [[nodiscard]] bool can_store_value(const CellPatch& cell) const override {
    if (cell.column >= names_.size()) return true;
    const CellAddress address{rows_[cell.row], first_column_ + cell.column};
    return find_merge_origin(address) == address && !is_computed(address) &&
           get_unmerged_text(address) != kReadOnlyCellSentinel;
  }
  [[nodiscard]] std::optional<ColumnFormula> find_column_formula(
      std::size_t row, std::size_t column) const override {
    return column < names_.size() ? formulas_->find_column_formula(row, column) : std::nullopt;
  }
  [[nodiscard]] bool is_blank_zero(std::size_t column) const override {
    return column < names_.size() && formulas_->is_blank_zero(column);
  }

  [[nodiscard]] std::string format_cell_location(std::size_t row,
                                                 std::size_t column) const override {
    return format_cell_address({rows_[row], column < names_.size()
                                                ? first_column_ + column
                                                : end_column_ + column - names_.size()});
  }

  [[nodiscard]] CellBlock read_cells(std::span<const std::size_t> rows,
                                     std::span<const std::size_t> columns) const override {
    CellBlock block;
    block.texts.reserve(rows.size() * columns.size());
    for (const std::size_t column : columns) {
      for (const std::size_t row : rows)
        block.texts.push_back(get_output_text({rows_[row], first_column_ + column}));
    }
    return block;
  }

  [[nodiscard]] std::unique_ptr<TableWriter> create_converter(
      const TableReader& source) const override {
    return create_xlsx_converter(source);
  }
  [[nodiscard]] std::unique_ptr<TableWriter> create_preserving_writer() const override {
    return create_xlsx_patcher({.bytes = *bytes_,
                                .workbook = workbook_,
                                .workbook_mutex = workbook_mutex_,
                                .entry = entry_,
                                .sheet = sheet_,
                                .header_row = header_row_,
                                .first_column = first_column_,
                                .end_column = end_column_,
                                .rows = rows_,
                                .column_styles = column_styles_});
  }

 private:
  [[nodiscard]] bool is_computed(CellAddress address) const {
    return sheet_.find_formula(address) || array_ranges_.find_range(address) != nullptr;
  }

  [[nodiscard]] CellAddress find_merge_origin(CellAddress address) const {
    const CellRange* range = merged_ranges_.find_range(address);
    return range != nullptr && range->first.row >= first_data_row_ ? range->first : address;
  }

  // Returns kReadOnlyCellSentinel for a cell that is neither a value nor fillable. The constant
  // #N/A is the spreadsheet's missing-value token, so it is fillable, unlike the other errors.
  [[nodiscard]] std::string_view get_unmerged_text(CellAddress address) const {
    if (totals_ranges_.find_range(address) != nullptr) return kReadOnlyCellSentinel;
    const Worksheet::Cell* cell = sheet_.find_cell(address);
    const std::string_view text = cell != nullptr ? sheet_.get_text(*cell) : "";
    if (cell != nullptr && cell->is_error && text != "#N/A") return kReadOnlyCellSentinel;
    return is_computed(address) && is_missing_text(text) ? kReadOnlyCellSentinel : text;
  }

  // The other cells of a merged range repeat its first cell, and are locked if that is missing.
  [[nodiscard]] std::string_view get_data_text(CellAddress address) const {
    const CellAddress origin = find_merge_origin(address);
    const std::string_view text = get_unmerged_text(origin);
    return origin != address && is_missing_text(text) ? kReadOnlyCellSentinel : text;
  }

  // An error or a formula's missing-value token is not data, but other formats keep its text.
  [[nodiscard]] std::string_view get_output_text(CellAddress address) const {
    const std::string_view text = get_data_text(address);
    const Worksheet::Cell* cell =
        text == kReadOnlyCellSentinel ? sheet_.find_cell(address) : nullptr;
    return cell != nullptr && !sheet_.get_text(*cell).empty() ? sheet_.get_text(*cell) : text;
  }

  [[nodiscard]] std::vector<Line> read_lines(std::size_t begin, std::size_t end) const {
    std::vector<Line> lines;
    for (std::size_t row = begin; row < std::min(end, sheet_.get_row_count()); ++row) {
      Line& line = lines.emplace_back(end_column_ - first_column_);
      for (std::size_t column = 0; column < line.size(); ++column) {
        const std::string_view text = get_unmerged_text({row, first_column_ + column});
        line[column] = text == kReadOnlyCellSentinel ? "=" : text;
      }
    }
    return lines;
  }

  // An empty `name` selects the first visible sheet that has a table, which skips a cover sheet.
  Worksheet select_sheet(const std::string& name) {
    const std::vector<Workbook::Entry>& entries = workbook_.get_sheets();
    std::vector<std::string> names;
    for (const Workbook::Entry& entry : entries) names.push_back(entry.name);
    const auto open_sheet = [&](const Workbook::Entry& entry) {
      entry_ = entry;
      return Worksheet(workbook_, entry);
    };
    if (!name.empty()) {
      const auto match = std::ranges::find(names, normalize_text(name), normalize_text);
      if (match == names.end())
        throw Error(fmt::format("there is no sheet \"{}\".", truncate_for_display(name)),
                    suggest_name(name, names));
      return open_sheet(entries[match - names.begin()]);
    }
    if (entries.size() == 1) return open_sheet(entries[0]);
    const auto add_note = [&](Worksheet sheet) {
      notes_.push_back(fmt::format("Read the sheet \"{}\". For another, add {}.",
                                   truncate_for_display(entry_.name), cite_option("--sheet")));
      return sheet;
    };
    for (const Workbook::Entry& entry : entries) {
      if (entry.is_hidden) continue;
      Worksheet sheet = open_sheet(entry);
      std::size_t wide_row_count = 0;
      for (std::size_t row = 0; row < sheet.get_row_count(); ++row)
        wide_row_count += sheet.get_row(row).size() > 1 ? 1 : 0;
      if (wide_row_count > 2) return add_note(std::move(sheet));
    }
    return add_note(open_sheet(entries[0]));
  }

  void find_columns() {
    std::size_t error_count = 0;
    std::size_t uncached_count = 0;
    for (std::size_t row = 0; row < sheet_.get_row_count(); ++row) {
      for (const Worksheet::Cell& cell : sheet_.get_row(row)) {
        const std::string_view text = sheet_.get_text(cell);
        end_column_ = std::max<std::size_t>(end_column_, cell.column + 1);
        if (cell.has_formula || !trim(text).empty())
          first_column_ = std::min<std::size_t>(first_column_, cell.column);
        if (cell.is_error) {
          error_count += cell.has_formula || text != "#N/A" ? 1 : 0;
        } else if (cell.has_formula && text.empty()) {
          ++uncached_count;
        }
      }
    }
    // An added column must not overlap the blank part of an array formula's range.
    for (const CellRange& range : sheet_.get_array_ranges())
      end_column_ = std::max(end_column_, std::min(range.last.column + 1, kMaxSheetColumnCount));
    first_column_ = std::min(first_column_, end_column_);
    if (uncached_count > 0) {
      notes_.push_back(fmt::format(
          "Formulas without a stored result count as unknown, and are empty in any other format: "
          "{}.",
          uncached_count));
    }
    if (error_count > 0) {
      notes_.push_back(
          fmt::format("Error cells such as #DIV/0! are not taken as data: {}.", error_count));
    }
  }

  void index_ranges() {
    std::vector<CellRange> totals;
    for (const DeclaredTable& table : sheet_.get_tables()) {
      if (!table.has_totals) continue;
      totals.push_back({{table.range.last.row, table.range.first.column}, table.range.last});
      notes_.push_back(
          fmt::format("The totals in {} are not taken as data.", format_cell_range(totals.back())));
    }
    totals_ranges_ = {std::move(totals), end_column_};
    array_ranges_ = {sheet_.get_array_ranges(), end_column_};
    merged_ranges_ = {sheet_.get_merged_ranges(), end_column_};
  }

  // Returns the index of the row after the header.
  std::size_t find_header_row(std::optional<bool> has_header) {
    const auto has_content = [&](const Worksheet::Cell& cell) {
      return cell.has_formula || !trim(sheet_.get_text(cell)).empty();
    };
    std::size_t top_row = 0;
    while (top_row < sheet_.get_row_count() &&
           std::ranges::none_of(sheet_.get_row(top_row), has_content))
      ++top_row;
    for (const DeclaredTable& table : sheet_.get_tables()) {
      if (table.range.first.row == top_row) has_header = has_header.value_or(table.has_header);
    }
    const std::size_t next_row =
        top_row + read_header(read_lines(top_row, top_row + kLayoutSampleLineCount), has_header,
                              [&](std::size_t line_index) {
                                return fmt::format("row {} of the sheet", top_row + line_index + 1);
                              });
    if (next_row > top_row) join_second_header_row(header_row_.emplace(next_row - 1));
    return next_row;
  }

  // Joins a heading that is merged over several columns with the headings below it.
  void join_second_header_row(std::size_t row) {
    if (row + 2 >= sheet_.get_row_count()) return;
    Line names(names_.size());
    bool has_group = false;
    for (std::size_t index = 0; index < names.size(); ++index) {
      const CellAddress address{row, first_column_ + index};
      const CellRange* range = merged_ranges_.find_range(address);
      const bool is_grouped =
          range != nullptr && range->first.row == row && range->last.column > range->first.column;
      const std::string_view heading = get_unmerged_text(is_grouped ? range->first : address);
      const std::string_view subheading = get_unmerged_text({row + 1, address.column});
      if (heading == kReadOnlyCellSentinel || subheading == kReadOnlyCellSentinel ||
          (is_grouped ? subheading.empty() : !subheading.empty() && is_digit(subheading[0])))
        return;
      has_group |= is_grouped;
      names[index] = fmt::format("{} {}", heading, subheading);
    }
    if (!has_group) return;
    names_ = make_names_unique(names);
    if (!empty_rows_.empty()) notes_.pop_back();  // The note called this row a row of units.
    empty_rows_ = {0};
  }

  // Returns the index of the row after the last data row.
  [[nodiscard]] std::size_t find_footer_row(std::size_t begin) const {
    const std::size_t row_count = sheet_.get_row_count();
    const std::size_t offset =
        std::max(begin, row_count - std::min(row_count, kLayoutSampleLineCount));
    std::vector<Line> lines = read_lines(offset, row_count);
    for (std::size_t index = 0; index < lines.size(); ++index) {
      Line& line = lines[index];
      if (!has_data(offset + index) &&
          totals_ranges_.find_range({offset + index, first_column_}) != nullptr)
        line = {"Total"};
      if (count_filled_cells(line) == 1 && !line[0].empty() && names_.size() > 3) line.resize(1);
    }
    std::size_t end = row_count - count_footer(lines, names_.size());
    // The rows of a declared table are never notes.
    for (const DeclaredTable& table : sheet_.get_tables()) {
      const std::size_t table_end = std::min(table.range.last.row + 1, row_count);
      while (end < table_end && !is_total_row(std::span(lines).first(end - offset + 1))) ++end;
    }
    return end;
  }

  [[nodiscard]] bool has_data(std::size_t row) const {
    return std::ranges::any_of(sheet_.get_row(row), [&](const Worksheet::Cell& cell) {
      // A row of errors is a record, but a row of formulas without results is empty.
      const CellAddress address{row, cell.column};
      const std::string_view text = get_unmerged_text(address);
      if (text != kReadOnlyCellSentinel) return !trim(text).empty();
      return cell.is_error && totals_ranges_.find_range(address) == nullptr;
    });
  }

  void find_data_rows(std::size_t begin) {
    const std::size_t end = find_footer_row(begin);
    if (std::ranges::any_of(std::views::iota(end, sheet_.get_row_count()),
                            [&](std::size_t row) { return has_data(row); })) {
      notes_.push_back(fmt::format(
          "Below row {} of the sheet are totals or notes, which are not taken as data.", end));
    }
    for (std::size_t row = begin + empty_rows_.size(); row < end; ++row)
      has_data(row) ? rows_.push_back(row) : empty_rows_.push_back(rows_.size());
    if (!rows_.empty()) first_data_row_ = rows_[0];
  }

  // A row with a single label is a heading if the label is merged over columns, or is bold where
  // the labels of most other rows are not.
  [[nodiscard]] std::vector<RowRole> find_declared_roles() const {
    const std::vector<bool> is_bold_style = find_bold_styles(workbook_);
    const auto is_bold = [&](const Worksheet::Cell& cell) {
      return cell.style_index < is_bold_style.size() && is_bold_style[cell.style_index];
    };
    std::vector<std::ptrdiff_t> bold_majorities(end_column_);  // Bold minus other cells.
    for (const std::size_t row : rows_) {
      if (sheet_.get_row(row).size() == 1) continue;
      for (const Worksheet::Cell& cell : sheet_.get_row(row))
        bold_majorities[cell.column] += is_bold(cell) ? 1 : -1;
    }
    std::vector<RowRole> roles(rows_.size());
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      const auto cells = sheet_.get_row(rows_[index]);
      if (formulas_->is_subtotal(index)) {
        roles[index] = RowRole::subtotal;
      } else if (cells.size() == 1 && names_.size() > 1) {
        const CellRange* range = merged_ranges_.find_range({rows_[index], cells[0].column});
        if ((range != nullptr && range->last.column > range->first.column) ||
            (is_bold(cells[0]) && bold_majorities[cells[0].column] <= 0))
          roles[index] = RowRole::heading;
      }
    }
    return roles;
  }

  // Excludes errors, and the cached results of formulas that read a missing cell.
  void exclude_unknown_results() {
    std::size_t stale_count = 0;
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      if (roles_[index] != RowRole::record) continue;
      for (const Worksheet::Cell& cell : sheet_.get_row(rows_[index])) {
        if (cell.column - first_column_ < names_.size() &&
            get_data_text({rows_[index], cell.column}) == kReadOnlyCellSentinel)
          exclude_cell(index, cell.column - first_column_);
      }
      for (const std::size_t column : formulas_->find_unknown_results(index)) {
        exclude_cell(index, column);
        if (get_data_text({rows_[index], first_column_ + column}) != kReadOnlyCellSentinel)
          ++stale_count;
      }
    }
    if (stale_count == 0) return;
    notes_.push_back(fmt::format(
        "Formulas that read a missing cell count as unknown, and keep their stored result in any "
        "other format: {}.",
        stale_count));
  }

  void infer_column_styles() {
    column_styles_.resize(names_.size());
    for (const auto& [row, role] : std::views::zip(rows_, roles_)) {
      if (role != RowRole::record) continue;
      for (const Worksheet::Cell& cell : sheet_.get_row(row)) {
        const std::size_t column = cell.column - first_column_;
        if (column >= column_styles_.size()) continue;
        const std::string_view text = get_data_text({row, cell.column});
        if (text == kReadOnlyCellSentinel ||
            (cell.storage <= PhysicalType::text && is_missing_text(text)))
          continue;
        SheetColumnStyle& style = column_styles_[column];
        style.storage = unify_types(style.storage, cell.storage);
        if (!style.style_index) style.style_index = cell.style_index;
      }
    }
  }

  Bytes bytes_;
  Workbook workbook_;
  mutable std::mutex workbook_mutex_;
  Workbook::Entry entry_;  // select_sheet() sets it, so it precedes `sheet_`.
  Worksheet sheet_;
  RangeIndex merged_ranges_;
  RangeIndex array_ranges_;
  RangeIndex totals_ranges_;
  std::optional<std::size_t> header_row_;
  std::size_t first_data_row_ = 0;
  std::size_t first_column_ = kMaxSheetColumnCount;
  std::size_t end_column_ = 0;     // The first unused column.
  std::vector<std::size_t> rows_;  // The sheet row of each data row.
  std::vector<RowRole> roles_;     // By data row.
  std::unique_ptr<SheetFormulas> formulas_;
  std::vector<SheetColumnStyle> column_styles_;
};

}  // namespace

std::unique_ptr<TableReader> open_xlsx(Bytes bytes, const TableOptions& options) {
  return std::make_unique<XlsxReader>(std::move(bytes), options);
}

}  // namespace cellfill
