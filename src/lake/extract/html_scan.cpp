#include "lake/extract/html_scan.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr int kMaxTableDepth = 32;
constexpr int kMaxScannedElementDepth = 2000;  // Per cell. Parse time is quadratic in the depth.
constexpr std::size_t kMaxContextLength = 2000;
constexpr std::size_t kMaxMetaTagCount = 16;

char to_ascii_lower(char c) { return is_ascii_letter(c) ? static_cast<char>(c | 0x20) : c; }

std::size_t find_ignoring_case(std::string_view text, std::string_view pattern,
                               std::size_t start_offset) {
  const auto match = std::ranges::search(text.substr(std::min(start_offset, text.size())), pattern,
                                         {}, to_ascii_lower);
  return match.empty() ? npos : static_cast<std::size_t>(match.begin() - text.begin());
}

struct Tag {
  std::string name;
  bool is_closing = false;
  std::size_t begin = 0;
  std::size_t end = 0;
};

// Advances `tag` to the next tag, skipping comments and scripts. Returns false at the end.
bool read_next_tag(std::string_view html, Tag& tag) {
  std::size_t offset = tag.end;
  if (!tag.is_closing && (tag.name == "script" || tag.name == "style"))
    offset = find_ignoring_case(html, "</" + tag.name, offset);
  for (offset = html.find('<', offset); offset != npos; offset = html.find('<', offset)) {
    if (html.substr(offset).starts_with("<!--")) {
      offset = html.find("-->", offset + 2);
      continue;
    }
    tag.begin = offset++;
    tag.is_closing = html.substr(offset).starts_with('/');
    offset += tag.is_closing ? 1 : 0;
    tag.name.clear();
    for (; offset < html.size() && (is_ascii_letter(html[offset]) || is_digit(html[offset]));
         ++offset)
      tag.name += to_ascii_lower(html[offset]);
    if (tag.name.empty()) continue;
    for (; offset < html.size() && html[offset] != '>'; ++offset) {
      if (html[offset - 1] == '=' && (html[offset] == '"' || html[offset] == '\''))
        offset = std::min(html.find(html[offset], offset + 1), html.size() - 1);
    }
    tag.end = std::min(offset + 1, html.size());
    return true;
  }
  return false;
}

bool increases_depth(std::string_view name) {
  constexpr auto implicitly_closed =
      std::to_array<std::string_view>({"br", "img", "hr", "input", "p", "li", "option", "wbr",
                                       "col", "dd", "dt", "area", "meta", "link", "a"});
  return !std::ranges::contains(implicitly_closed, name);
}

}  // namespace

PageOutline scan_page_outline(std::string_view html) {
  PageOutline outline;
  PageOutline::Table pending_table;
  std::size_t table_start = 0;
  std::size_t text_start = 0;
  int table_depth = 0;
  int element_depth = 0;
  for (Tag tag; read_next_tag(html, tag);) {
    const auto get_inner_html = [&] {
      return html.substr(text_start, std::min(tag.begin - text_start, kMaxContextLength));
    };
    if (tag.name == "table") {
      if (!tag.is_closing && table_depth++ == 0) table_start = tag.begin;
      if (tag.is_closing && table_depth > 0 && --table_depth == 0) {
        pending_table.html = html.substr(table_start, tag.end - table_start);
        outline.tables.push_back(pending_table);
        pending_table.preceding_text = {};
      }
    } else if (table_depth > 0) {
      element_depth =
          tag.name == "td" || tag.name == "th" || tag.name == "tr"
              ? 0
              : std::max(
                    0, element_depth + (increases_depth(tag.name) ? (tag.is_closing ? -1 : 1) : 0));
    } else if (tag.name == "p" || tag.name == "title" ||
               (tag.name.size() == 2 && tag.name[0] == 'h' && is_digit(tag.name[1]))) {
      if (!tag.is_closing) text_start = tag.end;
      if (tag.is_closing && tag.name == "p") pending_table.preceding_text = get_inner_html();
      if (tag.is_closing && tag.name == "title" && outline.title.empty())
        outline.title = get_inner_html();
      if (tag.is_closing && tag.name[0] == 'h') pending_table = {.heading = get_inner_html()};
    }
    if (table_depth > kMaxTableDepth || element_depth > kMaxScannedElementDepth) {
      throw Error(
          fmt::format("HTML table depth {} or element depth {} exceeds the limit of {} or {}.",
                      table_depth, element_depth, kMaxTableDepth, kMaxScannedElementDepth),
          "");
    }
  }
  if (table_depth > 0)
    outline.tables.push_back(
        {html.substr(table_start), pending_table.heading, pending_table.preceding_text});
  return outline;
}

std::vector<std::string_view> find_charset_meta_tags(std::string_view html) {
  std::vector<std::string_view> meta_tags;
  for (Tag tag;
       meta_tags.size() < kMaxMetaTagCount && read_next_tag(html, tag) && tag.name != "table";) {
    const std::string_view text = html.substr(tag.begin, tag.end - tag.begin);
    if (tag.name == "meta" && !tag.is_closing && find_ignoring_case(text, "charset", 0) != npos)
      meta_tags.push_back(text);
  }
  return meta_tags;
}

}  // namespace cellfill
