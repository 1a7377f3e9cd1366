#include "io/xlsx/note_drawing.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/unicode.h"

// A drawing is edited as text, because Excel writes VML that is not well-formed, such as <br>.
namespace cellfill {
namespace {

// A drawing reserves blocks of shape ids in its idmap element. No two drawings share a block.
constexpr std::size_t kShapeIdBlockSize = 1024;
constexpr std::string_view kShapeIdPrefix = "_x0000_s";
constexpr std::string_view kVmlNamespaces =
    R"( xmlns:v="urn:schemas-microsoft-com:vml" xmlns:o="urn:schemas-microsoft-com:office:office")"
    R"( xmlns:x="urn:schemas-microsoft-com:office:excel")";

// Excel does not resize a box to its text.
struct NoteBoxSize {
  std::size_t width_points = 260;
  std::size_t characters_per_line = 42;  // Leaves a margin for word wrapping.
  std::size_t line_height_points = 14;
};
constexpr NoteBoxSize kNoteBoxSize;

std::size_t compute_box_height(std::string_view text) {
  std::size_t line_count = 1;  // For the padding.
  for (const auto line : std::views::split(text, '\n'))
    line_count +=
        (compute_display_width(std::string_view(line)) / kNoteBoxSize.characters_per_line) + 1;
  return line_count * kNoteBoxSize.line_height_points;
}

std::uint32_t parse_leading_integer(std::string_view text) {
  std::uint32_t value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

// Returns the comma-separated value of the idmap element's data attribute, as a slice of `drawing`.
std::optional<std::string_view> find_block_list(std::string_view drawing) {
  const std::size_t begin =
      drawing.find_first_of("\"'", drawing.find("data", drawing.find("idmap ")));
  if (begin == std::string_view::npos) return std::nullopt;
  return drawing.substr(begin + 1, drawing.find(drawing[begin], begin + 1) - begin - 1);
}

// Returns the first block above all that the workbook's drawings reserve or use.
std::size_t find_unused_block(const Workbook& workbook) {
  std::size_t max_block = 0;
  for (const Workbook::Entry& sheet : workbook.get_sheets()) {
    for (const std::string& part : workbook.find_related_parts(sheet.part, "/vmlDrawing")) {
      const std::string text = read_part_text(workbook.get_zip(), part);
      for (const auto block : std::views::split(find_block_list(text).value_or(""), ','))
        max_block =
            std::max<std::size_t>(max_block, parse_leading_integer(trim(std::string_view(block))));
      for (const auto suffix : std::views::split(text, kShapeIdPrefix))
        max_block = std::max(max_block,
                             parse_leading_integer(std::string_view(suffix)) / kShapeIdBlockSize);
    }
  }
  return max_block + 1;
}

// Returns ASCII-compatible text that has an end tag for its root.
std::string read_drawing(const Zip& zip, const std::string& part) {
  std::string text = read_part_text(zip, part);
  if (text.contains("</xml>")) return text;
  const pugi::xml_document document = load_xml(zip, part);
  if (document.document_element().empty()) return fmt::format("<xml{}></xml>", kVmlNamespaces);
  document.document_element().append_child(pugi::node_pcdata).set_value("\n");
  return serialize_xml(document);
}

}  // namespace

std::string add_note_shapes(const Workbook& workbook, const std::string& part,
                            const NoteTexts& notes) {
  std::string drawing = read_drawing(workbook.get_zip(), part);
  // Another program's drawing may bind other prefixes.
  const std::string_view namespaces =
      drawing.starts_with(fmt::format("<xml{}", kVmlNamespaces)) ? "" : kVmlNamespaces;
  const std::size_t first_block = find_unused_block(workbook);
  const std::string blocks = fmt::to_string(fmt::join(
      std::views::iota(first_block, first_block + (notes.size() / kShapeIdBlockSize) + 1), ","));
  std::string elements;
  if (const auto list = find_block_list(drawing)) {
    drawing.insert(list->data() + list->size() - drawing.data(),
                   list->empty() ? blocks : ',' + blocks);
  } else {
    elements = fmt::format(
        R"(<o:shapelayout{} v:ext="edit"><o:idmap v:ext="edit" data="{}"/></o:shapelayout>)",
        namespaces, blocks);
  }
  if (!drawing.contains("\"_x0000_t202\"") && !drawing.contains("'_x0000_t202'")) {
    elements +=
        fmt::format(R"(<v:shapetype{} id="_x0000_t202" coordsize="21600,21600" o:spt="202" )"
                    R"(path="m,l,21600r21600,l21600,xe"><v:stroke joinstyle="miter"/>)"
                    R"(<v:path gradientshapeok="t" o:connecttype="rect"/></v:shapetype>)",
                    namespaces);
  }
  std::size_t shape_id = first_block * kShapeIdBlockSize;
  for (const auto& [address, text] : notes) {
    elements += fmt::format(
        R"(<v:shape{} id="{}{}" type="#_x0000_t202" style="position:absolute;margin-left:60pt;)"
        R"(margin-top:2pt;width:{}pt;height:{}pt;z-index:1;visibility:hidden" fillcolor="#ffffe1" )"
        R"(o:insetmode="auto"><v:fill color2="#ffffe1"/><v:shadow color="black" obscured="t"/>)"
        R"(<v:path o:connecttype="none"/><v:textbox><div style="text-align:left"/></v:textbox>)"
        R"(<x:ClientData ObjectType="Note"><x:MoveWithCells/><x:SizeWithCells/>)"
        R"(<x:AutoFill>False</x:AutoFill><x:Row>{}</x:Row><x:Column>{}</x:Column>)"
        R"(</x:ClientData></v:shape>)",
        namespaces, kShapeIdPrefix, ++shape_id, kNoteBoxSize.width_points, compute_box_height(text),
        address.row, address.column);
  }
  drawing.insert(drawing.rfind("</"), elements);
  return drawing;
}

}  // namespace cellfill
