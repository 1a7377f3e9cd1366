#include "io/xlsx/xlsx_writer.h"

#include <algorithm>

#include "file/codecs.h"
#include "io/conversion.h"
#include "io/xlsx/sheet_editor.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kPatchBatchCellCount = 1 << 20;

class XlsxPatcher final : public TableWriter {
 public:
  explicit XlsxPatcher(const XlsxLayout& layout) : layout_(layout) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    const std::scoped_lock lock(layout_.workbook_mutex);
    const std::filesystem::path path = normalize_text(remove_compression_suffix(output.get_name()));
    auto parts = layout_.workbook.convert_content_type(path.extension().string());
    SheetEditor editor(layout_.workbook, layout_.entry);
    write_header(patch, editor);
    bool is_modified = !patch.added_columns.empty();
    const std::size_t batch_size = (kPatchBatchCellCount / (layout_.column_styles.size() + 1)) + 1;
    for (std::size_t begin = 0; begin < layout_.rows.size(); begin += batch_size) {
      const std::size_t end = std::min(layout_.rows.size(), begin + batch_size);
      const std::vector<CellPatch> cells = patch.take_cells(end);
      is_modified |= !cells.empty();
      std::span remaining(cells);
      for (std::size_t row = begin; row < end; ++row)
        write_row(layout_.rows[row], take_row(remaining, row), patch, editor);
    }
    if (is_modified) return output.write(editor.finish(std::move(parts)));
    parts.empty() ? output.write(layout_.bytes)
                  : output.write(layout_.workbook.get_zip().replace_parts(parts));
  }

  [[nodiscard]] OutputTraits get_traits() const override {
    return {.can_write_formulas = true, .note_format = NoteFormat::text};
  }

 private:
  void write_header(const TablePatch& patch, SheetEditor& editor) const {
    const std::optional<std::size_t> row = layout_.header_row;
    std::vector<std::string> names;
    for (const AddedColumn& column : patch.added_columns) names.push_back(column.name);
    for (std::size_t index = 0; row && index < names.size(); ++index) {
      const Worksheet::Cell* last_cell = layout_.sheet.find_cell({*row, layout_.end_column - 1});
      editor.set_cell({*row, layout_.end_column + index}, PhysicalType::text, names[index],
                      {.column_style = last_cell != nullptr ? last_cell->style_index : 0});
    }
    if (row || !layout_.rows.empty()) {
      editor.append_columns({row ? *row : layout_.rows[0], layout_.end_column}, names,
                            layout_.sheet.get_tables());
    }
  }

  void write_row(std::size_t row, std::span<const CellPatch> cells, const TablePatch& patch,
                 SheetEditor& editor) const {
    const std::size_t input_count = layout_.column_styles.size();
    for (const CellPatch& cell : cells) {
      const bool is_added = cell.column >= input_count;
      const SheetColumnStyle style =
          is_added ? SheetColumnStyle() : layout_.column_styles[cell.column];
      const CellAddress address{row, is_added ? layout_.end_column + cell.column - input_count
                                              : layout_.first_column + cell.column};
      editor.add_note(address, cell.note);
      if (cell.is_formula) {
        editor.set_formula(
            address, std::string_view(cell.text).substr(1),
            {.is_highlighted = cell.is_highlighted, .column_style = style.style_index});
        continue;
      }
      const Field& field = patch.schema[cell.column];
      const PhysicalType storage = select_cell_type(
          cell, is_added ? field.storage : style.storage.value_or(PhysicalType::unknown), field);
      editor.set_cell(address, storage, cell.format_plain(storage),
                      {.is_highlighted = cell.is_highlighted, .column_style = style.style_index});
    }
    for (std::size_t index = 0; index < patch.added_columns.size(); ++index) {
      const std::string& text = patch.added_columns[index].default_text;
      const std::size_t column = input_count + index;
      if (text.empty() || std::ranges::binary_search(cells, column, {}, &CellPatch::column))
        continue;
      editor.set_cell({row, layout_.end_column + index}, select_physical_type(patch.schema[column]),
                      text, {});
    }
  }

  XlsxLayout layout_;
};

class XlsxConverter final : public TableWriter {
 public:
  explicit XlsxConverter(const TableReader& reader) : reader_(reader) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    RowConverter converter(reader_, patch, {});
    const auto& columns = converter.get_columns();
    const Workbook workbook(create_blank_workbook());
    SheetEditor editor(workbook, workbook.get_sheets()[0]);
    for (std::size_t c = 0; c < columns.size(); ++c)
      editor.set_cell({0, c}, PhysicalType::text, columns[c].name, {});
    std::size_t sheet_row = 0;
    for (auto rows = converter.read_rows(); !rows.empty(); rows = converter.read_rows()) {
      for (const auto& row : rows) {
        ++sheet_row;
        for (std::size_t c = 0; c < row.size(); ++c) {
          if (row[c].text.empty()) continue;
          editor.set_cell({sheet_row, c}, columns[c].type.storage, row[c].text,
                          {.is_highlighted = row[c].is_highlighted});
          if (row[c].note != nullptr) editor.add_note({sheet_row, c}, *row[c].note);
        }
      }
    }
    output.write(editor.finish());
  }

  [[nodiscard]] OutputTraits get_traits() const override {
    return {.note_format = NoteFormat::text, .max_row_count = kMaxSheetRowCount - 1};
  }

 private:
  const TableReader& reader_;
};

}  // namespace

std::unique_ptr<TableWriter> create_xlsx_patcher(const XlsxLayout& layout) {
  return std::make_unique<XlsxPatcher>(layout);
}

std::unique_ptr<TableWriter> create_xlsx_converter(const TableReader& reader) {
  return std::make_unique<XlsxConverter>(reader);
}

}  // namespace cellfill
