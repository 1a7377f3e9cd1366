#include "io/xlsx/sheet_editor.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "io/arrow/decimal.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxCellLength = 32767;  // In UTF-16 code units.
constexpr std::size_t kDisplayedDigitCount = 15;

void check_cell_text(CellAddress address, std::string_view text) {
  const auto throw_error = [&](const std::string& finding) {
    throw Error({"", "cell " + format_cell_address(address)}, finding, "Write CSV or Parquet.");
  };
  if (find_invalid_utf8(text) != std::string_view::npos)
    throw_error(fmt::format("\"{}\" is not valid UTF-8.", truncate_for_display(text)));
  if (text.size() <= kMaxCellLength) return;
  std::size_t length = 0;
  for (const char32_t c : decode_utf8(text)) length += c > 0xFFFF ? 2 : 1;
  if (length > kMaxCellLength)
    throw_error(fmt::format("length {} exceeds the limit of 32,767 characters in a cell.", length));
}

// Extends the `ref` attribute of `node` by `columns`, if they adjoin it. Returns the new range.
std::optional<CellRange> extend_reference(pugi::xml_node node, const CellRange& columns) {
  CellRange range = parse_cell_range(node.attribute("ref").value());
  if (node.empty() || range.last.column + 1 != columns.first.column ||
      range.first.row > columns.first.row || range.last.row < columns.first.row)
    return std::nullopt;
  range.last.column = columns.last.column;
  set_attribute(node, "ref", format_cell_range(range).c_str());
  return range;
}

void request_recalculation(pugi::xml_node workbook) {
  pugi::xml_node properties = find_child(workbook, "calcPr");
  for (const char* name : {"definedNames", "externalReferences", "functionGroups", "sheets"}) {
    const pugi::xml_node previous = find_child(workbook, name);
    if (properties.empty() && !previous.empty())
      properties = insert_child(workbook, "calcPr", previous);
  }
  set_attribute(properties, "fullCalcOnLoad", 1);
}

}  // namespace

SheetEditor::SheetEditor(const Workbook& workbook, const Workbook::Entry& entry)
    : workbook_(workbook),
      entry_(entry),
      reader_(workbook.get_zip(), entry.part),
      styles_(load_xml(workbook.get_zip(), workbook.get_styles_part())),
      cell_formats_(find_children(find_child(styles_.document_element(), "cellXfs"), "xf")) {
  read_source_row();
}

void SheetEditor::read_source_row() {
  source_row_ = reader_.read_row();
  if (reader_.get_cells().empty()) return;
  last_cell_ = {std::max(last_cell_.row, reader_.get_row_index()),
                std::max(last_cell_.column, reader_.get_cells().back().first)};
}

// Writes all rows before `row_index`.
void SheetEditor::advance_to_row(std::size_t row_index) {
  if (!edited_row_.first_child().empty()) output_.append(serialize_xml(edited_row_));
  edited_row_.reset();
  edited_cells_.clear();
  for (; !source_row_.empty() && reader_.get_row_index() < row_index; read_source_row())
    output_.append(reader_.get_source());
  edited_row_index_ = row_index;
}

pugi::xml_node SheetEditor::get_or_insert_cell(CellAddress address) {
  if (address.row < edited_row_index_) throw std::logic_error("sheet rows are set out of order");
  if (address.row > edited_row_index_ || edited_row_.first_child().empty()) {
    advance_to_row(address.row);
    if (!source_row_.empty() && reader_.get_row_index() == address.row) {
      const auto cells = find_children(edited_row_.append_copy(source_row_), "c");
      for (std::size_t index = 0; index < cells.size(); ++index)
        edited_cells_[reader_.get_cells()[index].first] = cells[index];
      read_source_row();
    } else {
      edited_row_.append_child((reader_.get_prefix() + "row").c_str());
    }
    set_attribute(edited_row_.first_child(), "r", address.row + 1);
  }
  const auto [entry, is_new] = edited_cells_.try_emplace(address.column);
  if (is_new) {
    pugi::xml_node row = edited_row_.first_child();
    row.remove_attribute("spans");
    entry->second = insert_child(
        row, "c", entry == edited_cells_.begin() ? pugi::xml_node() : std::prev(entry)->second);
    set_attribute(entry->second, "r", format_cell_address(address).c_str());
  }
  return entry->second;
}

unsigned SheetEditor::derive_style(unsigned cell_style, unsigned column_style, PhysicalType storage,
                                   bool is_highlighted) {
  const unsigned base_style = cell_style == 0 ? column_style : cell_style;
  if (std::max(cell_style, column_style) >= cell_formats_.size() ||
      (!is_highlighted && !is_temporal(storage)))
    return base_style;
  const auto [entry, is_new] = derived_styles_.try_emplace(
      {cell_style, column_style, storage, is_highlighted}, cell_formats_.size());
  if (!is_new) return entry->second;
  pugi::xml_node formats = cell_formats_[0].parent();
  const pugi::xml_node format = formats.append_copy(cell_formats_[base_style]);
  unsigned format_id = cell_formats_[column_style].attribute("numFmtId").as_uint();
  const NumberFormatKind kind = workbook_.get_format_kind(column_style);
  if (is_temporal(storage) && kind != NumberFormatKind::date && kind != NumberFormatKind::time)
    format_id = storage == PhysicalType::date
                    ? 14
                    : (storage == PhysicalType::time ? 21 : 22);  // Built in.
  set_attribute(format, "numFmtId", format_id);
  set_attribute(format, "applyNumberFormat", 1);
  const pugi::xml_node fills = find_child(styles_.document_element(), "fills");
  if (is_highlighted && !highlight_fill_index_ && !fills.empty()) {
    highlight_fill_index_ = find_children(fills, "fill").size();
    const pugi::xml_node pattern =
        insert_child(insert_child(fills, "fill", fills.last_child()), "patternFill");
    set_attribute(pattern, "patternType", "solid");
    set_attribute(insert_child(pattern, "fgColor"), "rgb", "FFFFF2CC");
    set_attribute(fills, "count", *highlight_fill_index_ + 1);
  }
  if (is_highlighted && highlight_fill_index_) {
    set_attribute(format, "fillId", *highlight_fill_index_);
    set_attribute(format, "applyFill", 1);
  }
  cell_formats_.push_back(format);
  set_attribute(formats, "count", cell_formats_.size());
  return entry->second;
}

// Returns the content of the `v` element, or nullopt if only a string keeps the value.
std::optional<std::string> SheetEditor::encode_number(PhysicalType storage, std::string_view text,
                                                      const CellStyle& style) const {
  if (!is_valid_text(storage, text)) return std::nullopt;
  if (storage == PhysicalType::boolean) return parse_boolean(text) == true ? "1" : "0";
  // Spreadsheet programs round to 15 digits and to milliseconds. A fill may be more precise,
  // because the observed cells of its column then are.
  const bool has_observed_cells = style.column_style.has_value();
  if (storage == PhysicalType::integer || storage == PhysicalType::number) {
    if (workbook_.get_format_kind(style.column_style.value_or(0)) == NumberFormatKind::duration)
      return fmt::format("{}", parse_plain<double>(text).value_or(0) / 86400);
    const bool is_wide_integer = text.find_first_of(".eE") == std::string_view::npos &&
                                 count_significant_digits(text) > kDisplayedDigitCount;
    if (is_wide_integer ? !has_observed_cells : !is_exact_as_double(text)) return std::nullopt;
    return std::string(text);
  }
  const auto instant = is_temporal(storage) ? parse_instant(text) : std::nullopt;
  // A workbook has no time zones, and without styles it has no dates.
  if (!instant || text.ends_with('Z') || cell_formats_.empty() ||
      instant->nanoseconds % (has_observed_cells ? 1000 : 1'000'000) != 0)
    return std::nullopt;
  const std::optional<double> serial =
      text.find(':') == 2
          ? (static_cast<double>(instant->seconds) + (instant->nanoseconds / 1e9)) / 86400
          : workbook_.get_date_system().encode_serial(*instant);
  return serial.transform([](double number) { return fmt::format("{}", number); });
}

// Returns the cell's element, with its new style and without content.
pugi::xml_node SheetEditor::reset_cell(CellAddress address, PhysicalType storage,
                                       const CellStyle& style) {
  pugi::xml_node cell = get_or_insert_cell(address);
  last_cell_ = {std::max(last_cell_.row, address.row), std::max(last_cell_.column, address.column)};
  cell.remove_children();
  for (const char* name : {"t", "cm", "vm"}) cell.remove_attribute(name);
  const unsigned style_index = derive_style(
      cell.attribute("s").as_uint(), style.column_style.value_or(0), storage, style.is_highlighted);
  if (style_index != 0) set_attribute(cell, "s", style_index);
  return cell;
}

void SheetEditor::set_formula(CellAddress address, std::string_view text, const CellStyle& style) {
  insert_child(reset_cell(address, PhysicalType::unknown, style), "f")
      .text()
      .set(std::string(text).c_str());
}

void SheetEditor::set_cell(CellAddress address, PhysicalType storage, std::string_view text,
                           const CellStyle& style) {
  check_sheet_limits(address, 0);
  const std::optional<std::string> number = encode_number(storage, text, style);
  if (!number) storage = PhysicalType::text;
  const pugi::xml_node cell = reset_cell(address, storage, style);
  if (number) {
    if (storage == PhysicalType::boolean) set_attribute(cell, "t", "b");
    insert_child(cell, "v").text().set(number->c_str());
    return;
  }
  check_cell_text(address, text);
  set_attribute(cell, "t", "inlineStr");
  const pugi::xml_node item = insert_child(insert_child(cell, "is"), "t");
  set_attribute(item, "xml:space", "preserve");
  item.text().set(escape_xstring(unescape_string(text)).c_str());
}

void SheetEditor::append_columns(CellAddress first_cell, std::span<const std::string> names,
                                 std::span<const DeclaredTable> tables) {
  if (names.empty()) return;
  const CellRange range{first_cell, {first_cell.row, first_cell.column + names.size() - 1}};
  appended_columns_ = range;
  for (const DeclaredTable& table : tables) {
    if (table.has_header && table.range.first.row != first_cell.row) continue;
    const pugi::xml_document document = load_xml(workbook_.get_zip(), table.part);
    const pugi::xml_node root = document.document_element();
    // The columns of a query table or an XML table are bound to an external source.
    if (std::string_view(root.attribute("tableType").as_string("worksheet")) != "worksheet" ||
        !extend_reference(root, range))
      continue;
    extend_reference(find_child(root, "autoFilter"), range);
    const pugi::xml_node columns = find_child(root, "tableColumns");
    std::set<std::string> folded_names;
    unsigned max_id = 0;
    for (const pugi::xml_node column : find_children(columns, "tableColumn")) {
      folded_names.insert(normalize_text(unescape_xstring(column.attribute("name").value())));
      max_id = std::max(max_id, column.attribute("id").as_uint());
    }
    for (const std::string& name : names) {
      if (!folded_names.insert(normalize_text(name)).second) {
        throw Error(fmt::format("the sheet's table already has a column \"{}\", ignoring case.",
                                truncate_for_display(name)),
                    "Rename that column.");
      }
      const pugi::xml_node column = insert_child(columns, "tableColumn", columns.last_child());
      set_attribute(column, "id", ++max_id);
      set_attribute(column, "name", escape_xstring(name).c_str());
    }
    set_attribute(columns, "count", find_children(columns, "tableColumn").size());
    table_parts_[table.part] = serialize_xml(document);
  }
}

// The range of a sheet's filter is stored twice: in the sheet, and as a hidden defined name.
void SheetEditor::extend_sheet_filter(pugi::xml_node sheet, pugi::xml_node workbook) const {
  if (!appended_columns_) return;
  const auto range = extend_reference(find_child(sheet, "autoFilter"), *appended_columns_);
  if (!range) return;
  const auto format_absolute_address = [](CellAddress address) {
    std::string text = format_cell_address(address);
    return '$' + text.insert(text.find_first_of("123456789"), "$");
  };
  const auto sheets = find_children(find_child(workbook, "sheets"), "sheet");
  for (const pugi::xml_node name : find_child(workbook, "definedNames")) {
    const std::size_t sheet_index = name.attribute("localSheetId").as_uint(UINT32_MAX);
    if (std::string_view(name.attribute("name").value()) != "_xlnm._FilterDatabase" ||
        sheet_index >= sheets.size() ||
        sheets[sheet_index].attribute("name").value() != entry_.name)
      continue;
    const std::string formula = name.text().get();
    name.text().set((formula.substr(0, formula.rfind('!') + 1) +
                     format_absolute_address(range->first) + ':' +
                     format_absolute_address(range->last))
                        .c_str());
  }
}

std::string SheetEditor::finish(std::map<std::string, std::string> parts) {
  advance_to_row(kMaxSheetRowCount);
  const pugi::xml_document sheet = reader_.read_remainder();
  const pugi::xml_node root = sheet.document_element();
  const pugi::xml_document workbook = load_xml(workbook_.get_zip(), workbook_.get_workbook_part());
  set_attribute(find_child(root, "dimension"), "ref", format_cell_range({{}, last_cell_}).c_str());
  extend_sheet_filter(root, workbook.document_element());
  request_recalculation(workbook.document_element());

  const pugi::xml_node rows = find_child(root, "sheetData");
  if (rows.empty())
    throw Error("the sheet has no sheetData element.", "Open it and save it again as xlsx.");
  notes_.write_parts(workbook_, entry_.part, root, parts);
  const auto [head, tail] = serialize_around_children(sheet, rows);
  output_.append(tail);
  output_.finish(head);

  parts.merge(table_parts_);
  parts[workbook_.get_workbook_part()] = serialize_xml(workbook);
  if (!derived_styles_.empty()) parts[workbook_.get_styles_part()] = serialize_xml(styles_);
  std::map<std::string, DeflatedPart> deflated_parts;
  deflated_parts.emplace(entry_.part, std::move(output_));
  return workbook_.get_zip().replace_parts(parts, std::move(deflated_parts));
}

}  // namespace cellfill
