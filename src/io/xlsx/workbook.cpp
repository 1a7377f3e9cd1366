#include "io/xlsx/workbook.h"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "io/xlsx/worksheet.h"

namespace cellfill {

std::string get_relationships_part(const std::filesystem::path& part) {
  return part.parent_path() / "_rels" / (part.filename().string() + ".rels");
}

std::map<std::string, std::string> read_relationships(const Zip& zip,
                                                      const std::filesystem::path& part,
                                                      std::string_view type_suffix) {
  std::map<std::string, std::string> targets;
  const std::filesystem::path directory = part.parent_path();
  XmlChildReader reader(zip, get_relationships_part(part), "Relationships");
  while (const pugi::xml_node relationship = reader.read_child()) {
    if (!std::string_view(relationship.attribute("Type").value()).ends_with(type_suffix)) continue;
    targets[relationship.attribute("Id").value()] =
        (directory / relationship.attribute("Target").value()).lexically_normal().relative_path();
  }
  return targets;
}

bool set_content_type(pugi::xml_node types, const std::string& part,
                      const std::string& content_type) {
  const std::string part_name = '/' + part;
  pugi::xml_node entry = types.find_child_by_attribute("PartName", part_name.c_str());
  if (types.empty() || entry.attribute("ContentType").value() == content_type) return false;
  if (entry.empty()) entry = insert_child(types, "Override", types.last_child());
  set_attribute(entry, "PartName", part_name.c_str());
  set_attribute(entry, "ContentType", content_type.c_str());
  return true;
}

std::uint32_t StringPool::add_text(std::string_view text) {
  offsets_.push_back(bytes_.append(text).size());
  return size() - 1;
}

std::string_view StringPool::get_text(std::size_t index) const {
  return std::string_view(bytes_).substr(offsets_[index], offsets_[index + 1] - offsets_[index]);
}

std::string read_rich_text(pugi::xml_node item) {
  std::string text = unescape_xstring(find_child(item, "t").text().get());
  for (const pugi::xml_node run : find_children(item, "r"))
    text += unescape_xstring(find_child(run, "t").text().get());
  return text;
}

Workbook::Workbook(std::string bytes) : zip_(std::move(bytes)) {
  const auto find_part = [&](const std::string& source_part, std::string_view type_suffix) {
    const std::vector<std::string> parts = find_related_parts(source_part, type_suffix);
    return parts.empty() ? std::string() : parts.front();
  };
  workbook_part_ = find_part("", "/officeDocument");
  const auto sheet_parts = read_relationships(zip_, workbook_part_, "/worksheet");
  const pugi::xml_document document = load_xml(zip_, workbook_part_);
  const pugi::xml_node root = document.document_element();
  date_system_.is_1904 = find_child(root, "workbookPr").attribute("date1904").as_bool();
  for (const pugi::xml_node sheet : find_children(find_child(root, "sheets"), "sheet")) {
    const auto part = sheet_parts.find(get_relationship_id(sheet));
    if (part == sheet_parts.end()) continue;
    sheets_.push_back(
        {sheet.attribute("name").value(), part->second,
         std::string_view(sheet.attribute("state").as_string("visible")) != "visible"});
  }
  if (sheets_.empty())
    throw Error("this file holds no worksheet.", "Open it and save it again as xlsx.");
  XmlChildReader reader(zip_, find_part(workbook_part_, "/sharedStrings"), "sst");
  while (const pugi::xml_node item = reader.read_child()) {
    check_sheet_limits({}, shared_strings_.size());
    if (has_local_name(item.name(), "si")) shared_strings_.add_text(read_rich_text(item));
  }
  reader.read_remainder();  // Verifies the checksum.
  styles_part_ = find_part(workbook_part_, "/styles");
  read_styles();
}

std::vector<std::string> Workbook::find_related_parts(const std::string& part,
                                                      std::string_view type_suffix) const {
  std::vector<std::string> parts;
  for (const auto& [id, target] : read_relationships(zip_, part, type_suffix))
    parts.push_back(target);
  return parts;
}

void Workbook::read_styles() {
  const pugi::xml_document document = load_xml(zip_, styles_part_);
  const pugi::xml_node root = document.document_element();
  std::map<unsigned, NumberFormatKind> custom_kinds;
  for (const pugi::xml_node format : find_children(find_child(root, "numFmts"), "numFmt")) {
    custom_kinds[format.attribute("numFmtId").as_uint()] =
        classify_format_code(format.attribute("formatCode").value());
  }
  for (const pugi::xml_node style : find_children(find_child(root, "cellXfs"), "xf")) {
    const unsigned id = style.attribute("numFmtId").as_uint();
    format_kinds_.push_back(custom_kinds.contains(id) ? custom_kinds[id]
                                                      : classify_builtin_format(id));
  }
}

NumberFormatKind Workbook::get_format_kind(std::size_t style_index) const {
  return style_index < format_kinds_.size() ? format_kinds_[style_index] : NumberFormatKind::number;
}

std::map<std::string, std::string> Workbook::convert_content_type(
    std::string_view extension) const {
  static const std::map<std::string_view, std::string> content_types{
      {".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"},
      {".xltx", "application/vnd.openxmlformats-officedocument.spreadsheetml.template.main+xml"},
      {".xlsm", "application/vnd.ms-excel.sheet.macroEnabled.main+xml"},
      {".xltm", "application/vnd.ms-excel.template.macroEnabled.main+xml"}};
  const auto expected = content_types.find(extension);
  if (expected == content_types.end()) return {};
  if (extension.ends_with('x') && !(find_related_parts(workbook_part_, "/vbaProject").empty() &&
                                    find_related_parts(workbook_part_, "Macrosheet").empty())) {
    throw Error(fmt::format("the workbook has macros, which a {} file cannot contain.", extension),
                "Give the output the extension .xlsm.");
  }
  const std::string part = "[Content_Types].xml";
  const pugi::xml_document document = load_xml(zip_, part);
  if (!set_content_type(document.document_element(), workbook_part_, expected->second)) return {};
  return {{part, serialize_xml(document)}};
}

Sheet Workbook::read_sheet(const Entry& entry) const {
  const Worksheet worksheet(*this, entry);
  Sheet sheet{.name = entry.name, .merges = worksheet.get_merged_ranges()};
  for (std::size_t row = 0; row < worksheet.get_row_count(); ++row) {
    for (const Worksheet::Cell& cell : worksheet.get_row(row)) {
      if (const std::string_view text = worksheet.get_text(cell); !cell.is_error && !text.empty())
        sheet.at({row, cell.column}) = text;
    }
  }
  return sheet;
}

}  // namespace cellfill
