#pragma once

#include <map>
#include <tuple>

#include "io/xlsx/sheet_notes.h"
#include "io/xlsx/worksheet.h"

namespace cellfill {

// Sets cells while it streams one sheet. Rows without an edit keep their bytes. Throws Error.
class SheetEditor {
 public:
  // `workbook` must outlive the editor.
  SheetEditor(const Workbook& workbook, const Workbook::Entry& entry);

  struct CellStyle {
    bool is_highlighted = false;
    // The style index of an observed cell of the column, which supplies the number format.
    std::optional<unsigned> column_style;
  };
  // Rows must be set in ascending order. A plain `text` that a cell of type `storage` cannot
  // represent exactly is written as a string, and never as a formula.
  void set_cell(CellAddress address, PhysicalType storage, std::string_view text,
                const CellStyle& style);
  // Writes the formula `text`, which has no equals sign, without a cached result.
  void set_formula(CellAddress address, std::string_view text, const CellStyle& style);
  // See SheetNotes::add_note().
  void add_note(CellAddress address, const std::string& text) { notes_.add_note(address, text); }
  // Extends each table and filter that includes the row of `first_cell` and ends in the column
  // before it by the columns `names`, which start at `first_cell`.
  void append_columns(CellAddress first_cell, std::span<const std::string> names,
                      std::span<const DeclaredTable> tables);
  // Returns the workbook's bytes, with `parts` replaced too. It recalculates when it is opened.
  std::string finish(std::map<std::string, std::string> parts = {});

 private:
  void advance_to_row(std::size_t row_index);
  void read_source_row();
  pugi::xml_node get_or_insert_cell(CellAddress address);
  pugi::xml_node reset_cell(CellAddress address, PhysicalType storage, const CellStyle& style);
  [[nodiscard]] std::optional<std::string> encode_number(PhysicalType storage,
                                                         std::string_view text,
                                                         const CellStyle& style) const;
  unsigned derive_style(unsigned cell_style, unsigned column_style, PhysicalType storage,
                        bool is_highlighted);
  void extend_sheet_filter(pugi::xml_node sheet, pugi::xml_node workbook) const;

  const Workbook& workbook_;
  Workbook::Entry entry_;
  RowReader reader_;
  pugi::xml_node source_row_;  // The next row of the source that is not yet written.
  pugi::xml_document edited_row_;
  std::size_t edited_row_index_ = 0;
  std::map<std::size_t, pugi::xml_node> edited_cells_;  // By column index.
  DeflatedPart output_;
  CellAddress last_cell_;  // The maximum row and column indexes.

  pugi::xml_document styles_;
  std::vector<pugi::xml_node> cell_formats_;
  std::map<std::tuple<unsigned, unsigned, PhysicalType, bool>, unsigned> derived_styles_;
  std::optional<unsigned> highlight_fill_index_;

  SheetNotes notes_;
  std::optional<CellRange> appended_columns_;
  std::map<std::string, std::string> table_parts_;
};

// Returns a workbook with one empty sheet.
std::string create_blank_workbook();

}  // namespace cellfill
