#pragma once

#include <mutex>

#include "io/table_reader.h"
#include "io/xlsx/worksheet.h"

namespace cellfill {

struct SheetColumnStyle {
  std::optional<PhysicalType> storage;
  std::optional<unsigned> style_index;  // Of the first observed cell.
};

// The position of a table in its workbook. It views the reader's data.
struct XlsxLayout {
  std::string_view bytes;  // The whole file.
  const Workbook& workbook;
  std::mutex& workbook_mutex;
  const Workbook::Entry& entry;
  const Worksheet& sheet;
  std::optional<std::size_t> header_row;
  std::size_t first_column;
  std::size_t end_column;             // The first unused column.
  std::span<const std::size_t> rows;  // The sheet row of each data row.
  std::span<const SheetColumnStyle> column_styles;
};

// Returns a writer that changes only patched cells. It adds columns on the right, where they move
// no formula's inputs.
std::unique_ptr<TableWriter> create_xlsx_patcher(const XlsxLayout& layout);

std::unique_ptr<TableWriter> create_xlsx_converter(const TableReader& reader);

}  // namespace cellfill
