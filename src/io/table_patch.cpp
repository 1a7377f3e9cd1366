#include "io/table_patch.h"

#include <map>
#include <utility>

#include "io/table_reader.h"

namespace cellfill {

void add_indicator_columns(TablePatch& patch, std::vector<std::string> input_names,
                           const std::set<std::size_t>& source_columns) {
  std::vector<std::string> names = std::move(input_names);
  for (const AddedColumn& column : patch.added_columns) names.push_back(column.name);
  for (const std::size_t column : source_columns) names.push_back(names[column] + "_filled");
  names = make_names_unique(std::move(names));

  std::map<std::size_t, std::uint32_t> indicators;  // By source column.
  for (const std::size_t column : source_columns) {
    indicators[column] = patch.schema.size();
    patch.added_columns.push_back({names[patch.schema.size()], "false"});
    Field& field = patch.schema.emplace_back();
    field.kind = LogicalType::boolean;
    field.storage = PhysicalType::boolean;
  }
  for (const std::size_t column : std::exchange(patch.column_order, {})) {
    patch.column_order.push_back(column);
    if (indicators.contains(column)) patch.column_order.push_back(indicators[column]);
  }
  patch.take_cells = [indicators, take_fills = std::move(patch.take_cells)](std::size_t end_row) {
    const std::vector<CellPatch> fills = take_fills(end_row);
    std::vector<CellPatch> cells;
    cells.reserve(2 * fills.size());
    for (std::span remaining(fills); !remaining.empty();) {
      const auto row_fills = take_row(remaining, remaining.front().row);
      cells.append_range(row_fills);
      for (const CellPatch& fill : row_fills) {
        cells.push_back({.row = fill.row,
                         .column = indicators.at(fill.column),
                         .is_seen_value = false,
                         .number = kNaN,
                         .text = "true",
                         .is_highlighted = false});
      }
    }
    return cells;
  };
}

PhysicalType select_cell_type(const CellPatch& cell, PhysicalType column_type, const Field& field) {
  PhysicalType storage = column_type;
  if (column_type == PhysicalType::unknown) {
    storage = select_physical_type(field);
    if (storage <= PhysicalType::text && is_valid_text(PhysicalType::number, cell.text))
      storage = PhysicalType::integer;
  }
  return storage == PhysicalType::integer && !is_valid_text(storage, cell.format_plain(storage))
             ? PhysicalType::number
             : storage;
}

std::span<const CellPatch> take_row(std::span<const CellPatch>& cells, std::size_t row) {
  std::size_t count = 0;
  while (count < cells.size() && cells[count].row == row) ++count;
  return std::exchange(cells, cells.subspan(count)).first(count);
}

}  // namespace cellfill
