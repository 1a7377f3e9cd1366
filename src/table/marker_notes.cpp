#include "table/marker_notes.h"

#include <map>
#include <utility>

#include <fmt/format.h>

#include "base/option_text.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxListedItemCount = 6;  // Keeps a note on a wide table readable.

std::string format_short_list(std::vector<std::string> items) {
  if (items.size() > kMaxListedItemCount) {
    const std::size_t omitted_count = items.size() - kMaxListedItemCount + 1;
    items.resize(kMaxListedItemCount);
    items.back() = fmt::format("{} more", omitted_count);
  }
  return join_list(items, "and");
}

std::string_view describe_marker(MarkerKind kind) {
  switch (kind) {
    case MarkerKind::isolated:
      return "a placeholder, being apart from all other values";
    case MarkerKind::zero_coordinate:
      return "a placeholder for an unknown position";
    case MarkerKind::label:
      return "a placeholder, since another column otherwise determines the label";
    case MarkerKind::punctuation:
      return "a gap";
    case MarkerKind::censored:
      return "a limit, not a measurement";
  }
  std::unreachable();
}

std::string format_marker_note(MarkerKind kind, const std::vector<std::string>& texts,
                               const std::vector<std::string>& names) {
  std::vector<std::string> quoted_texts;
  for (const std::string& text : texts) quoted_texts.push_back(quote_text(text));
  const std::string finding = fmt::format(
      "{}: {} {} taken as {}.", format_short_list(names), format_short_list(quoted_texts),
      texts.size() > 1 ? "are each" : "is", describe_marker(kind));
  const auto cite_setting = [&](std::string_view flag, std::string_view value) {
    return fmt::format("{} \"{}={}\"", cite_option(flag), names.front(), value);
  };
  const std::string_view scope =
      names.size() > 1 || texts.size() > 1 ? " Repeat the option for the others." : "";
  const std::string text = truncate_for_display(texts.front());
  if (kind == MarkerKind::punctuation) {
    return fmt::format("{} To keep it, add {}.{}", finding, cite_setting("--not-missing", text),
                       scope);
  }
  return fmt::format(
      "{} Such cells stay as they are and are not learned from. To fill them, add {}; to use them "
      "as values, add {}.{}",
      finding, cite_setting("--missing", text),
      kind == MarkerKind::censored ? cite_setting("--type", "category")
                                   : cite_setting("--not-missing", text),
      scope);
}

}  // namespace

std::vector<std::string> format_marker_notes(const std::vector<MarkerFinding>& findings) {
  std::map<std::pair<MarkerKind, std::vector<std::string>>, std::vector<std::string>> names;
  for (const MarkerFinding& finding : findings)
    names[{finding.kind, finding.texts}].push_back(truncate_for_display(finding.column_name));
  std::vector<std::string> notes;
  notes.reserve(names.size());
  for (const auto& [key, column_names] : names)
    notes.push_back(format_marker_note(key.first, key.second, column_names));
  return notes;
}

}  // namespace cellfill
