#include "io/xlsx/sheet_notes.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>

namespace cellfill {
namespace {

// The delimiters are text, because other programs drop the author and merge the runs on saving.
constexpr std::string_view kNotePrefix = "[cellfill: ";
constexpr std::string_view kNoteSuffix = ".]";
constexpr std::size_t kMaxNoteLength = 32767;
constexpr std::string_view kRelationshipNamespace =
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
constexpr std::string_view kStrictRelationshipNamespace =
    "http://purl.oclc.org/ooxml/officeDocument/relationships";

// Registers new parts in the content types and in the relationships of one sheet.
class SheetPartRegistry {
 public:
  SheetPartRegistry(const Zip& zip, const std::string& sheet_part,
                    std::map<std::string, std::string>& parts)
      : zip_(zip), sheet_part_(sheet_part), parts_(parts) {}

  struct NewPart {
    std::string name;
    std::string relationship_id;
  };
  // The part's name is `stem`, the lowest unused number, and `extension`.
  NewPart register_part(std::string_view stem, std::string_view extension,
                        const std::string& relationship_type, std::string_view content_subtype) {
    const std::string types_part = "[Content_Types].xml";
    const std::string relationships_part = get_relationships_part(sheet_part_);
    const pugi::xml_document types = load_part(types_part, "Types", "content-types");
    const pugi::xml_document relationships =
        load_part(relationships_part, "Relationships", "relationships");
    NewPart part;
    for (std::size_t number = 1; part.name.empty() || zip_.get_part_size(part.name) > 0; ++number)
      part.name = fmt::format("{}{}{}", stem, number, extension);
    const pugi::xml_node root = relationships.document_element();
    part.relationship_id = "rId" + std::filesystem::path(part.name).stem().string();
    while (!root.find_child_by_attribute("Id", part.relationship_id.c_str()).empty())
      part.relationship_id += '0';

    const pugi::xml_node relationship = insert_child(root, "Relationship", root.last_child());
    set_attribute(relationship, "Id", part.relationship_id.c_str());
    set_attribute(relationship, "Type", relationship_type.c_str());
    set_attribute(
        relationship, "Target",
        std::filesystem::path(part.name).lexically_relative(sheet_part_.parent_path()).c_str());
    set_content_type(
        types.document_element(), part.name,
        fmt::format("application/vnd.openxmlformats-officedocument.{}", content_subtype));
    parts_[types_part] = serialize_xml(types);
    parts_[relationships_part] = serialize_xml(relationships);
    return part;
  }

 private:
  // Returns the part with its pending changes, or else an empty root element.
  [[nodiscard]] pugi::xml_document load_part(const std::string& part, const char* root_name,
                                             const std::string& schema_name) const {
    pugi::xml_document document;
    if (parts_.contains(part)) {
      document.load_string(parts_.at(part).c_str(), pugi::parse_full);
    } else {
      document = load_xml(zip_, part);
    }
    if (document.document_element().empty()) {
      set_attribute(document.append_child(root_name), "xmlns",
                    ("http://schemas.openxmlformats.org/package/2006/" + schema_name).c_str());
    }
    return document;
  }

  const Zip& zip_;
  std::filesystem::path sheet_part_;
  std::map<std::string, std::string>& parts_;
};

void set_note_text(pugi::xml_node item, const std::string& escaped_text) {
  set_attribute(item, "xml:space", "preserve");
  item.text().set(escaped_text.c_str());
}

// Removes the delimited section from the runs of `text`, and returns the remaining text.
std::string remove_generated_note(pugi::xml_node text) {
  std::vector<pugi::xml_node> items = find_children(text, "t");
  for (const pugi::xml_node run : find_children(text, "r")) items.push_back(find_child(run, "t"));
  std::string content;
  for (const pugi::xml_node item : items) content += item.text().get();
  const std::size_t begin = content.rfind(kNotePrefix);
  const std::size_t suffix_offset = content.find(kNoteSuffix, begin);
  if (suffix_offset == std::string::npos) return content;
  const std::size_t end = suffix_offset + kNoteSuffix.size();
  std::size_t offset = 0;
  for (const pugi::xml_node item : items) {
    std::string item_text = item.text().get();
    const std::size_t item_end = offset + item_text.size();
    if (offset < end && item_end > begin) {
      const std::size_t first = std::max(begin, offset);
      set_note_text(item, item_text.erase(first - offset, end - first));
      if (item_text.empty()) text.remove_child(item.parent() == text ? item : item.parent());
    }
    offset = item_end;
  }
  return content.erase(begin, end - begin);
}

void append_note(pugi::xml_node comment, const std::string& note) {
  pugi::xml_node text = find_child(comment, "text");
  if (text.empty()) text = insert_child(comment, "text");
  const std::string existing_text = remove_generated_note(text);
  if (existing_text.size() + note.size() >= kMaxNoteLength) return;
  // Some readers take either the plain text or the runs, so plain text becomes a run.
  if (const pugi::xml_node plain_item = find_child(text, "t"))
    insert_child(text, "r").append_move(plain_item);
  const std::vector<pugi::xml_node> runs = find_children(text, "r");
  const pugi::xml_node run = insert_child(text, "r", runs.empty() ? pugi::xml_node() : runs.back());
  const bool needs_line_break = !existing_text.empty() && !existing_text.ends_with('\n');
  set_note_text(insert_child(run, "t"), (needs_line_break ? "\n" : "") + escape_xstring(note));
}

std::size_t get_or_insert_author(pugi::xml_node comments) {
  pugi::xml_node list = find_child(comments, "authors");
  if (list.empty()) list = insert_child(comments, "authors");
  const std::vector<pugi::xml_node> authors = find_children(list, "author");
  const auto author = std::ranges::find(
      authors, "cellfill", [](pugi::xml_node node) { return std::string_view(node.text().get()); });
  if (author == authors.end())
    insert_child(list, "author", list.last_child()).text().set("cellfill");
  return author - authors.begin();
}

// Returns the comments `part`, which may be absent, with `notes` added. Removes from `notes` the
// cells that already have a comment, and therefore a shape.
std::string merge_comments(const Zip& zip, const std::string& part, const char* main_namespace,
                           NoteTexts& notes) {
  std::map<CellAddress, std::string> elements;  // Serialized, which is smaller than a DOM.
  XmlChildReader reader(zip, part, "commentList");
  while (const pugi::xml_node comment = reader.read_child()) {
    const CellAddress address = parse_cell_range(comment.attribute("ref").value()).first;
    const auto note = notes.extract(address);
    if (note) append_note(comment, note.mapped());
    elements[address] += note ? serialize_xml(comment) : std::string(reader.get_source());
  }
  pugi::xml_document document = reader.read_remainder();
  if (document.document_element().empty())
    set_attribute(document.append_child("comments"), "xmlns", main_namespace);
  const pugi::xml_node root = document.document_element();
  const std::size_t author_index = get_or_insert_author(root);
  pugi::xml_node list = find_child(root, "commentList");
  if (list.empty()) list = insert_child(root, "commentList", find_child(root, "authors"));
  for (const auto& [address, note] : notes) {
    const pugi::xml_node comment = insert_child(list, "comment");
    set_attribute(comment, "ref", format_cell_address(address).c_str());
    set_attribute(comment, "authorId", author_index);
    append_note(comment, note);
    elements[address] = serialize_xml(comment);
    list.remove_child(comment);
  }
  auto [text, tail] = serialize_around_children(document, list);
  for (const auto& [address, element] : elements) text += element;
  text += tail;
  return std::move(text);
}

// Inserts the element at its position in the schema's sequence.
pugi::xml_node insert_legacy_drawing(pugi::xml_node sheet) {
  static constexpr std::array kLaterNames{"legacyDrawingHF", "drawingHF",       "picture",
                                          "oleObjects",      "controls",        "AlternateContent",
                                          "tableParts",      "webPublishItems", "extLst"};
  const auto is_later = [](pugi::xml_node node) {
    return std::ranges::any_of(kLaterNames,
                               [&](const char* name) { return has_local_name(node.name(), name); });
  };
  pugi::xml_node previous = find_child(sheet, "sheetData");
  while (!previous.next_sibling().empty() && !is_later(previous.next_sibling()))
    previous = previous.next_sibling();
  return insert_child(sheet, "legacyDrawing", previous);
}

const char* get_namespace(pugi::xml_node root) {
  const std::string name = root.name();
  const std::string suffix = name.contains(':') ? ':' + name.substr(0, name.find(':')) : "";
  return root.attribute(("xmlns" + suffix).c_str()).value();
}

}  // namespace

void SheetNotes::add_note(CellAddress address, std::string text) {
  if (text.empty()) return;
  // A quoted value must not act as a delimiter.
  for (const std::string_view delimiter : {kNotePrefix, kNoteSuffix}) {
    for (std::size_t offset = 0; (offset = text.find(delimiter, offset)) != std::string::npos;)
      text.insert(++offset, " ");
  }
  notes_[address] = fmt::format("{}{}{}", kNotePrefix, text, kNoteSuffix);
}

void SheetNotes::write_parts(const Workbook& workbook, const std::string& sheet_part,
                             pugi::xml_node sheet, std::map<std::string, std::string>& parts) {
  if (notes_.empty()) return;
  const Zip& zip = workbook.get_zip();
  SheetPartRegistry registry(zip, sheet_part, parts);
  const char* main_namespace = get_namespace(sheet);
  const std::string relationship_namespace(
      std::string_view(main_namespace).contains("purl.oclc.org") ? kStrictRelationshipNamespace
                                                                 : kRelationshipNamespace);

  const std::vector<std::string> existing_parts =
      workbook.find_related_parts(sheet_part, "/comments");
  const std::string comments_part =
      existing_parts.empty()
          ? registry
                .register_part("xl/comments", ".xml", relationship_namespace + "/comments",
                               "spreadsheetml.comments+xml")
                .name
          : existing_parts.front();
  parts[comments_part] = merge_comments(zip, comments_part, main_namespace, notes_);
  if (notes_.empty()) return;

  // A sheet has one legacy drawing, which its notes share with its form controls.
  pugi::xml_node link = find_child(sheet, "legacyDrawing");
  std::string drawing_part =
      read_relationships(zip, sheet_part, "/vmlDrawing")[get_relationship_id(link)];
  if (drawing_part.empty()) {
    const auto part =
        registry.register_part("xl/drawings/vmlDrawing", ".vml",
                               fmt::format("{}/vmlDrawing", kRelationshipNamespace), "vmlDrawing");
    drawing_part = part.name;
    sheet.remove_child(link);
    link = insert_legacy_drawing(sheet);
    set_attribute(link, "xmlns:r", relationship_namespace.c_str());
    set_attribute(link, "r:id", part.relationship_id.c_str());
  }
  parts[drawing_part] = add_note_shapes(workbook, drawing_part, notes_);
}

}  // namespace cellfill
