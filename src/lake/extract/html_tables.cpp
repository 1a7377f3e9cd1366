#include "lake/extract/html_tables.h"

#include <algorithm>
#include <cstdlib>
#include <memory_resource>
#include <span>

#include <fmt/format.h>
#include <gumbo.h>

#include "cellfill/error.h"
#include "file/encoding.h"
#include "file/plugin.h"
#include "lake/extract/charset.h"
#include "lake/extract/html_scan.h"
#include "text/unicode.h"

namespace cellfill {

CELLFILL_IMPORT(gumbo, gumbo_get_attribute);
CELLFILL_IMPORT(gumbo, gumbo_parse_with_options);
CELLFILL_IMPORT(gumbo, kGumboDefaultOptions);

namespace {

constexpr std::size_t kMaxColumnCount = 1000;
constexpr std::size_t kMaxSlotCount = 5'000'000;  // Grid slots per page, after spans are expanded.
constexpr int kMaxElementDepth = 500;

// A parsed HTML fragment. Its nodes are allocated in an arena, which halves the parse time.
class Fragment {
 public:
  explicit Fragment(std::string_view html) : arena_((8 * html.size()) + 4096) {
    GumboOptions options = *kGumboDefaultOptions;
    options.userdata = &arena_;
    options.allocator = [](void* arena, std::size_t size) {
      return static_cast<std::pmr::monotonic_buffer_resource*>(arena)->allocate(size + 1, 8);
    };
    options.deallocator = [](void*, void*) {};
    options.max_errors = 0;
    root_ = gumbo_parse_with_options(&options, html.empty() ? "" : html.data(), html.size())->root;
  }
  [[nodiscard]] const GumboElement& get_root() const { return root_->v.element; }

 private:
  std::pmr::monotonic_buffer_resource arena_;
  const GumboNode* root_;
};

std::span<GumboNode* const> get_children(const GumboElement& element) {
  return {reinterpret_cast<GumboNode* const*>(element.children.data), element.children.length};
}

std::string_view get_attribute(const GumboElement& element, const char* name) {
  const GumboAttribute* match = gumbo_get_attribute(&element.attributes, name);
  return match == nullptr ? "" : match->value;
}

bool is_hidden(const GumboElement& element) {
  if (element.tag == GUMBO_TAG_SCRIPT || element.tag == GUMBO_TAG_STYLE ||
      element.tag == GUMBO_TAG_NOSCRIPT)
    return true;
  if (element.attributes.length == 0) return false;
  std::string style = normalize_text(get_attribute(element, "style"));
  std::erase(style, ' ');
  return style.contains("display:none") || style.contains("visibility:hidden") ||
         gumbo_get_attribute(&element.attributes, "hidden") != nullptr ||
         get_attribute(element, "class") == "sortkey";
}

HtmlGrid::Flag get_tag_flag(GumboTag tag) {
  switch (tag) {
    case GUMBO_TAG_A:
      return HtmlGrid::kAnchor;
    case GUMBO_TAG_IMG:
      return HtmlGrid::kImage;
    case GUMBO_TAG_INPUT:
    case GUMBO_TAG_SELECT:
    case GUMBO_TAG_TEXTAREA:
    case GUMBO_TAG_BUTTON:
      return HtmlGrid::kForm;
    case GUMBO_TAG_LI:
    case GUMBO_TAG_DD:
      return HtmlGrid::kList;
    case GUMBO_TAG_TABLE:
      return HtmlGrid::kTable;
    case GUMBO_TAG_BR:
      return HtmlGrid::kBreak;
    case GUMBO_TAG_B:
    case GUMBO_TAG_STRONG:
      return HtmlGrid::kEmphasis;
    case GUMBO_TAG_P:
    case GUMBO_TAG_DIV:
    case GUMBO_TAG_H1:
    case GUMBO_TAG_H2:
    case GUMBO_TAG_H3:
      return HtmlGrid::kBlock;
    default:
      return HtmlGrid::kFlagCount;
  }
}

void append_space(std::string& text, char space) {
  if (text.empty() || text.back() == '\n') return;
  if (text.back() == ' ') text.pop_back();
  text += space;
}

void append_text(std::string& text, std::string_view addition) {
  for (std::size_t offset = 0; offset < addition.size(); ++offset) {
    const bool is_nbsp = addition.substr(offset).starts_with("\u00A0");
    if (is_nbsp || static_cast<unsigned char>(addition[offset]) <= ' ') {
      append_space(text, ' ');
      offset += is_nbsp ? 1 : 0;
    } else {
      text += addition[offset];
    }
  }
}

// Removes "[3]", "[a]" and "[note 2]", and a trailing asterisk or dagger.
std::string strip_footnote_marks(std::string text) {
  for (auto open = text.find('['); open != std::string::npos;) {
    const std::string_view mark = std::string_view(text).substr(open, 18);
    const std::size_t length = mark.find(']');
    const bool is_footnote =
        length != std::string::npos && (length <= 2 || is_digit(mark[length - 1]) ||
                                        mark.starts_with("[cit") || mark.starts_with("[edit"));
    if (is_footnote) text.erase(open, length + 1);
    open = text.find('[', is_footnote ? open : open + 1);
  }
  std::string_view rest = trim(text);
  for (const std::string_view mark : {"*", "†", "‡"}) {
    while (rest.ends_with(mark)) rest = trim(rest.substr(0, rest.size() - mark.size()));
  }
  return std::string(rest);
}

// Returns whether `superscript` is part of the value, as in "km2" or "1st", and not a footnote.
bool is_part_of_value(std::string_view preceding_text, std::string_view superscript) {
  if (preceding_text.empty()) return false;
  if ((superscript == "2" || superscript == "3") &&
      (preceding_text.ends_with("km") || preceding_text.ends_with("cm") ||
       preceding_text.ends_with(" m") || preceding_text.ends_with("(m")))
    return true;
  return preceding_text.ends_with("×10") ||
         (is_digit(preceding_text.back()) && (superscript == "st" || superscript == "nd" ||
                                              superscript == "rd" || superscript == "th"));
}

class TableExtractor {
 public:
  explicit TableExtractor(std::vector<HtmlGrid>& tables) : tables_(tables) {}

  // Appends the text and flags of `element` to `cell`. Nested tables become separate grids.
  void read_element(const GumboElement& element, HtmlGrid::Cell& cell, int depth = 0) {
    if (depth > kMaxElementDepth)
      throw Error(
          fmt::format("HTML element depth {} exceeds the limit of {}.", depth, kMaxElementDepth),
          "");
    for (const GumboNode* node : get_children(element)) {
      if (node->type == GUMBO_NODE_TEXT || node->type == GUMBO_NODE_WHITESPACE)
        append_text(cell.text, node->v.text.text);
      if (node->type != GUMBO_NODE_ELEMENT || is_hidden(node->v.element)) continue;
      const GumboElement& child = node->v.element;
      const HtmlGrid::Flag flag = get_tag_flag(child.tag);
      if (flag != HtmlGrid::kFlagCount) cell.flags.set(flag);
      const bool is_line_break =
          flag == HtmlGrid::kBreak || flag == HtmlGrid::kBlock || flag == HtmlGrid::kList;
      if (is_line_break) append_space(cell.text, '\n');
      if (flag == HtmlGrid::kTable) {
        read_table(child, depth + 1);
      } else if (child.tag == GUMBO_TAG_SUP) {
        HtmlGrid::Cell superscript;
        read_element(child, superscript, depth + 1);
        if (is_part_of_value(cell.text, superscript.text))
          cell.text += (cell.text.ends_with("×10") ? "^" : "") + superscript.text;
      } else if (flag != HtmlGrid::kForm) {
        read_element(child, cell, depth + 1);
      }
      if (is_line_break) append_space(cell.text, '\n');
    }
  }

  std::string extract_text(const GumboElement& element, int depth = 0) {
    HtmlGrid::Cell cell;
    read_element(element, cell, depth);
    return strip_footnote_marks(std::move(cell.text));
  }

 private:
  void read_table(const GumboElement& table, int depth) {
    const std::size_t table_index = tables_.size();
    tables_.emplace_back();
    HtmlGrid grid{.depth = table_depth_++};
    for (const GumboNode* node : get_children(table)) {
      if (node->type != GUMBO_NODE_ELEMENT || is_hidden(node->v.element)) continue;
      const GumboElement& section = node->v.element;
      if (section.tag == GUMBO_TAG_CAPTION) grid.caption = extract_text(section, depth + 1);
      std::vector<std::size_t> remaining_row_spans;  // Indexed by column.
      for (const GumboNode* row : get_children(section)) {
        if (row->type != GUMBO_NODE_ELEMENT || row->v.element.tag != GUMBO_TAG_TR ||
            is_hidden(row->v.element))
          continue;
        read_row(row->v.element, grid, remaining_row_spans, depth + 1);
      }
      if (section.tag == GUMBO_TAG_THEAD) grid.header_row_count = grid.rows.size();
    }
    --table_depth_;
    std::size_t width = 0;
    for (const auto& row : grid.rows) width = std::max(width, row.size());
    count_slots(width * grid.rows.size());
    for (auto& row : grid.rows) row.resize(width);
    tables_[table_index] = std::move(grid);
  }

  void read_row(const GumboElement& element, HtmlGrid& grid,
                std::vector<std::size_t>& remaining_row_spans, int depth) {
    std::vector<std::uint32_t> row(remaining_row_spans.size());
    for (std::size_t c = 0; c < remaining_row_spans.size(); ++c) {
      if (remaining_row_spans[c] > 0 && --remaining_row_spans[c] > 0) row[c] = grid.rows.back()[c];
    }
    std::size_t column = 0;
    for (const GumboNode* node : get_children(element)) {
      const GumboElement& source = node->v.element;
      if (node->type != GUMBO_NODE_ELEMENT ||
          (source.tag != GUMBO_TAG_TD && source.tag != GUMBO_TAG_TH))
        continue;
      const auto parse_span = [&](const char* name) {
        return std::strtoull(std::string(get_attribute(source, name)).c_str(), nullptr, 10);
      };
      const std::size_t columns = std::clamp<std::size_t>(parse_span("colspan"), 1, 100);
      const std::size_t rows = get_attribute(source, "rowspan") == "0"
                                   ? SIZE_MAX
                                   : std::max<std::size_t>(parse_span("rowspan"), 1);
      HtmlGrid::Cell cell;
      if (!is_hidden(source)) read_element(source, cell, depth + 1);
      cell.text = strip_footnote_marks(std::move(cell.text));
      cell.flags.set(HtmlGrid::kHeader, source.tag == GUMBO_TAG_TH)
          .set(HtmlGrid::kRowSpan, rows > 1)
          .set(HtmlGrid::kColumnSpan, columns > 1);
      while (column < row.size() && row[column] != 0) ++column;
      if (column + columns > kMaxColumnCount)
        throw Error(fmt::format("HTML table column count {} exceeds the limit of {}.",
                                column + columns, kMaxColumnCount),
                    "");
      row.resize(std::max(row.size(), column + columns));
      remaining_row_spans.resize(row.size());
      for (const std::size_t end = column + columns; column < end; ++column) {
        row[column] = static_cast<std::uint32_t>(grid.cells.size());
        remaining_row_spans[column] = rows;
      }
      grid.cells.push_back(std::move(cell));
    }
    count_slots(row.size());
    if (!row.empty()) grid.rows.push_back(std::move(row));
  }

  void count_slots(std::size_t addition) {
    if ((slot_count_ += addition) > 2 * kMaxSlotCount)
      throw Error(
          fmt::format("the page's table cell count exceeds the limit of {}.", kMaxSlotCount), "");
  }

  std::vector<HtmlGrid>& tables_;
  std::size_t table_depth_ = 0;
  std::size_t slot_count_ = 0;
};

std::string extract_plain_text(std::string_view html) {
  std::vector<HtmlGrid> ignored_tables;
  return html.find_first_of("<&\n") == std::string_view::npos
             ? std::string(trim(html))
             : TableExtractor(ignored_tables).extract_text(Fragment(html).get_root());
}

// Returns the charset label that one <meta> tag declares, or an empty string.
std::string parse_meta_charset(std::string_view meta_tag) {
  const Fragment fragment(meta_tag);
  const GumboElement& head = get_children(fragment.get_root()).front()->v.element;
  if (get_children(head).empty()) return "";  // The tag is unterminated.
  const GumboElement& meta = get_children(head).front()->v.element;
  if (const std::string_view label = get_attribute(meta, "charset"); !label.empty())
    return std::string(label);
  return normalize_text(get_attribute(meta, "http-equiv")) == "content-type"
             ? parse_parameter(get_attribute(meta, "content"), "charset")
             : "";
}

// Returns the encoding of the first <meta> tag with a known label, or else of the XML declaration.
std::string find_declared_encoding(std::string_view html) {
  std::string encoding;
  for (const std::string_view meta_tag : find_charset_meta_tags(html)) {
    if (encoding.empty()) encoding = resolve_charset_label(parse_meta_charset(meta_tag));
  }
  if (encoding.empty() && html.starts_with("<?xml"))
    encoding = resolve_charset_label(parse_parameter(html.substr(0, html.find('>')), "encoding"));
  // A declaration that is readable as ASCII is not in UTF-16.
  return encoding.starts_with("UTF-16") ? "UTF-8" : encoding;
}

}  // namespace

HtmlPage parse_html(std::string_view bytes, const std::string& charset,
                    const std::string& fallback_encoding) {
  std::string encoding = detect_bom_encoding(bytes);
  if (encoding.empty()) encoding = resolve_charset_label(charset);
  if (encoding.empty()) encoding = find_declared_encoding(bytes);
  if (encoding.empty()) encoding = select_encoding(bytes, fallback_encoding);
  std::string converted;
  if (!encoding.empty() && encoding != "UTF-8")
    bytes = converted = convert_encoding(bytes, encoding, "UTF-8", true);

  const PageOutline outline = scan_page_outline(bytes);
  HtmlPage page{.title = extract_plain_text(outline.title)};
  TableExtractor extractor(page.tables);
  for (const PageOutline::Table& table : outline.tables) {
    const std::size_t first = page.tables.size();
    extractor.extract_text(Fragment(table.html).get_root());
    const std::string heading = extract_plain_text(table.heading);
    for (HtmlGrid& grid : std::span(page.tables).subspan(first)) grid.heading = heading;
    if (first < page.tables.size())
      page.tables[first].preceding_text =
          truncate_for_display(extract_plain_text(table.preceding_text), 300);
  }
  return page;
}

}  // namespace cellfill
