#include "io/xlsx/worksheet.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxTextBytes = 1 << 30;
constexpr std::size_t kMinCellBytes = std::string_view("<c><f/></c>").size();

[[noreturn]] void throw_invalid_cell(CellAddress address, std::string_view finding) {
  throw Error(fmt::format("cell {} {}.", format_cell_address(address), finding),
              "Open the workbook and save it again as xlsx.");
}

struct CellValue {
  std::string text;
  PhysicalType storage;
};

CellValue format_instant(Instant instant, bool is_time) {
  if (is_time) return {format_instant(instant, PhysicalType::time), PhysicalType::time};
  const bool is_midnight = instant.seconds % 86400 == 0 && instant.nanoseconds == 0;
  const PhysicalType storage = is_midnight ? PhysicalType::date : PhysicalType::timestamp;
  return {format_instant(instant, storage), storage};
}

CellValue decode_iso_date(std::string_view source) {
  std::string text(source.substr(source.starts_with('T') ? 1 : 0));
  std::ranges::replace(text, 'T', ' ');
  const auto instant = parse_instant(text);
  if (!instant) return {std::string(source), PhysicalType::text};
  return format_instant(*instant, text.find(':') == 2);
}

CellValue decode_number(std::string_view source, NumberFormatKind kind, DateSystem date_system) {
  source = trim(source);
  const auto number = parse_plain<double>(source.substr(source.starts_with('+') ? 1 : 0));
  if (!number || !std::isfinite(*number)) return {std::string(source), PhysicalType::text};
  std::string text;
  if (kind == NumberFormatKind::duration) {
    double seconds = *number * 86400;
    if (std::abs(*number) < 1e5) {
      const Instant instant = convert_days_to_seconds(*number);
      seconds = ((static_cast<double>(instant.seconds) * 1e6) + (instant.nanoseconds / 1e3)) / 1e6;
    }
    text = fmt::format("{}", seconds);
  } else {
    if (kind != NumberFormatKind::number) {
      const bool has_day_zero = kind == NumberFormatKind::date && date_system.is_1904;
      if (*number >= 0 && *number < 1 && !has_day_zero)
        return format_instant(convert_days_to_seconds(*number), true);
      if (const auto instant = date_system.decode_serial(*number))
        return format_instant(*instant, false);
    }
    // An integer may have more digits than a double.
    if (is_valid_text(PhysicalType::integer, source))
      return {std::string(source), PhysicalType::integer};
    const bool is_wide_integer = std::ranges::all_of(source, is_digit) && source[0] != '0';
    text = is_wide_integer ? std::string(source) : fmt::format("{}", *number);
  }
  const PhysicalType storage =
      is_valid_text(PhysicalType::integer, text) ? PhysicalType::integer : PhysicalType::number;
  return {std::move(text), storage};
}

// Calls `visit(address, node)` for each cell that has content, and returns the rest of the part.
pugi::xml_document scan_cells(const Zip& zip, const std::string& part, const auto& visit) {
  RowReader reader(zip, part);
  std::size_t cell_count = 0;
  while (!reader.read_row().empty()) {
    std::size_t row_length = 0;
    for (const auto& [column, node] : reader.get_cells()) {
      if (node.first_child().empty()) continue;
      const CellAddress address{reader.get_row_index(), column};
      row_length = column + 1;
      check_sheet_limits(address, cell_count + row_length);
      visit(address, node);
    }
    cell_count += row_length;
  }
  return reader.read_remainder();
}

}  // namespace

pugi::xml_node RowReader::read_row() {
  pugi::xml_node row = read_child();
  while (!row.empty() && !has_local_name(row.name(), "row")) row = read_child();
  cells_.clear();
  if (row.empty()) return row;
  const std::size_t min_row_index = row_index_ + 1;
  row_index_ = row.attribute("r").as_ullong(min_row_index + 1) - 1;
  check_sheet_limits({row_index_, 0}, 0);
  if (row_index_ < min_row_index) throw_invalid_cell({row_index_, 0}, "is out of order");
  for (const pugi::xml_node cell : row) {
    if (!has_local_name(cell.name(), "c")) continue;
    const std::size_t min_column = cells_.empty() ? 0 : cells_.back().first + 1;
    const pugi::xml_attribute reference = cell.attribute("r");
    const std::size_t column =
        reference.empty() ? min_column : parse_cell_address(reference.value()).column;
    check_sheet_limits({row_index_, column}, 0);
    if (column < min_column) throw_invalid_cell({row_index_, column}, "is out of order");
    cells_.emplace_back(column, cell);
  }
  return row;
}

Worksheet::Worksheet(const Workbook& workbook, const Workbook::Entry& entry)
    : workbook_(&workbook) {
  const Zip& zip = workbook.get_zip();
  // A part that is large enough to exceed the cell limit is counted before any cell is stored.
  if (zip.get_part_size(entry.part) > kMaxSheetCellCount * kMinCellBytes)
    scan_cells(zip, entry.part, [](CellAddress, pugi::xml_node) {});
  std::size_t text_bytes = 0;
  const pugi::xml_document remainder =
      scan_cells(zip, entry.part, [&](CellAddress address, pugi::xml_node node) {
        const std::size_t previous_count = cells_.size();
        add_cell(address, node);
        if (cells_.size() > previous_count) text_bytes += get_text(cells_.back()).size();
        if (text_bytes > kMaxTextBytes)
          throw Error("the sheet contains more than 1 GiB of text.", "Save it as CSV.");
      });
  align_temporal_texts();
  for (const pugi::xml_node merge :
       find_children(find_child(remainder.document_element(), "mergeCells"), "mergeCell"))
    merged_ranges_.push_back(parse_cell_range(merge.attribute("ref").value()));
  read_tables(entry.part);
}

void Worksheet::add_cell(CellAddress address, pugi::xml_node node) {
  const std::string_view type = node.attribute("t").as_string("n");
  const std::string_view source = find_child(node, "v").text().get();
  const pugi::xml_node formula = find_child(node, "f");
  Cell cell{.style_index = node.attribute("s").as_uint(),
            .column = static_cast<std::uint16_t>(address.column),
            .is_shared_string = type == "s" && !source.empty(),
            .is_error = type == "e" && !source.empty(),
            .has_formula = !formula.empty()};
  CellValue value{"", PhysicalType::text};
  if (cell.is_shared_string) {
    cell.text_index = parse_plain<std::uint32_t>(trim(source)).value_or(UINT32_MAX);
    if (cell.text_index >= workbook_->get_shared_strings().size())
      throw_invalid_cell(
          address, fmt::format("refers to no shared string: {}", truncate_for_display(source)));
  } else if (type == "inlineStr" && source.empty()) {
    value.text = read_rich_text(find_child(node, "is"));
  } else if (source.empty()) {
    value.storage = PhysicalType::unknown;
  } else if (type == "n") {
    value = decode_number(source, workbook_->get_format_kind(cell.style_index),
                          workbook_->get_date_system());
  } else if (type == "b") {
    value = {find_child(node, "v").text().as_bool() ? "TRUE" : "FALSE", PhysicalType::boolean};
  } else if (type == "d") {
    value = decode_iso_date(source);
  } else {
    value.text = unescape_xstring(source);
  }
  cell.storage = value.storage;
  if (!cell.is_shared_string) cell.text_index = texts_.add_text(value.text);
  if (cell.has_formula) add_formula(address, formula);
  if (!cell.has_formula && get_text(cell).empty()) return;
  row_offsets_.resize(address.row + 2, cells_.size());
  cells_.push_back(cell);
  row_offsets_.back() = cells_.size();
}

void Worksheet::add_formula(CellAddress address, pugi::xml_node node) {
  const std::string_view type = node.attribute("t").value();
  const std::string_view text = node.text().get();
  FormulaEntry& entry = formulas_.emplace_back(address, texts_.add_text(text));
  if (type == "shared") {
    const unsigned shared_index = entry.shared_index.emplace(node.attribute("si").as_uint());
    if (!text.empty()) shared_formulas_.try_emplace(shared_index, entry);
  } else if (type == "array" || type == "dataTable") {
    entry.is_array = true;
    const CellRange range = parse_cell_range(node.attribute("ref").value());
    if (range.first != range.last) array_ranges_.push_back(range);
  }
}

// Gives all dates of a column, and all its times, the precision of the most precise one.
void Worksheet::align_temporal_texts() {
  const auto get_key = [](const Cell& cell) {
    return (2UZ * cell.column) + (cell.storage == PhysicalType::time ? 1 : 0);
  };
  const auto is_temporal_cell = [](const Cell& cell) { return is_temporal(cell.storage); };
  std::vector<std::size_t> max_lengths(2 * kMaxSheetColumnCount);
  for (const Cell& cell : cells_ | std::views::filter(is_temporal_cell))
    max_lengths[get_key(cell)] = std::max(max_lengths[get_key(cell)], get_text(cell).size());
  for (Cell& cell : cells_ | std::views::filter(is_temporal_cell)) {
    std::string_view padding = "0000-00-00 00:00:00.000000000";
    if (cell.storage == PhysicalType::time) padding.remove_prefix(padding.find(' ') + 1);
    padding = padding.substr(0, max_lengths[get_key(cell)]);
    std::string text(get_text(cell));
    if (text.size() < padding.size())
      cell.text_index = texts_.add_text(text.append(padding.substr(text.size())));
  }
}

void Worksheet::read_tables(const std::string& sheet_part) {
  for (const std::string& part : workbook_->find_related_parts(sheet_part, "/table")) {
    const pugi::xml_document document = load_xml(workbook_->get_zip(), part);
    const pugi::xml_node table = document.document_element();
    const CellRange range = parse_cell_range(table.attribute("ref").value());
    if (range.last.row >= kMaxSheetRowCount || range.last.column >= kMaxSheetColumnCount) continue;
    tables_.push_back({part, range, table.attribute("headerRowCount").as_uint(1) > 0,
                       table.attribute("totalsRowCount").as_uint() > 0});
  }
}

const Worksheet::Cell* Worksheet::find_cell(CellAddress address) const {
  if (address.row >= get_row_count()) return nullptr;
  const auto row = get_row(address.row);
  const auto cell = std::ranges::lower_bound(row, address.column, {}, &Cell::column);
  return cell != row.end() && cell->column == address.column ? &*cell : nullptr;
}

std::string_view Worksheet::get_text(const Cell& cell) const {
  return (cell.is_shared_string ? workbook_->get_shared_strings() : texts_)
      .get_text(cell.text_index);
}

std::optional<Worksheet::Formula> Worksheet::find_formula(CellAddress address) const {
  const auto entry = std::ranges::lower_bound(formulas_, address, {}, &FormulaEntry::address);
  if (entry == formulas_.end() || entry->address != address) return std::nullopt;
  const auto shared =
      entry->shared_index ? shared_formulas_.find(*entry->shared_index) : shared_formulas_.end();
  const FormulaEntry& source = shared == shared_formulas_.end() ? *entry : shared->second;
  return Formula{texts_.get_text(source.text_index), source.address, source.is_array};
}

}  // namespace cellfill
