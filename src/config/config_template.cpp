#include <algorithm>
#include <sstream>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "cellfill/config.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::string_view kTemplateHeader =
    R"(# A cellfill policy. Use it with: cellfill fill IN -o OUT --config THIS_FILE
# It changes nothing until you remove the "#" before a setting.
#
# Any long option is a key here, before the first [columns.NAME]. For example:
# min_confidence = 0.9
# exact_only = true
#
# A [checks] table stops a run from writing its output, with exit status 3:
#   max_unfilled_fraction  from 0 to 1: of the missing cells
#   max_filled_fraction    from 0 to 1: of any one column's cells
#   fail_on_drift          true: with apply, if any column has drifted
#
# A [columns.NAME] table takes these keys:
#   fill            "auto", "never", "exact" (derived, copied or looked up), or "all"
#   method          "constant" with value, "forward", "linear", "median" or "mode"
#   min_confidence  from 0 to 1
#   tolerance       5 or "10%": an estimate this close counts as correct
#   bounds          [LOW, HIGH]
#   type            "category", "boolean", "code", "identifier", "text", "integer", "number", "date"
#   missing         ["-999", "TBD"]: texts that mark a missing cell
#   aliases         { US = "United States" }: spellings of one value
#   on, lake_column the key and the source of a lookup
)";

// Returns a TOML basic string on one line.
std::string quote_toml_string(const std::string& text) {
  std::ostringstream stream;
  const toml::value<std::string> value(text);
  stream << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return stream.str();
}

// A control character would end the comment, or make the file invalid.
std::string format_comment(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, ' ');
  return "# " + text + '\n';
}

std::string format_column_table(const ColumnProfile& column, const ColumnSummary& summary) {
  std::string text = fmt::format("\n[columns.{}]\n", quote_toml_string(column.name));
  text += format_comment(
      fmt::format("Missing cells: {}. Distinct values: {}{}.", column.gaps, column.distinct,
                  column.example.empty() ? "" : ", such as " + quote_text(column.example)));
  for (const auto& [source, count] : summary.sources)
    text += format_comment(fmt::format("{} would be filled by {}.", count, source));
  for (const auto& [reason, count] : summary.reasons)
    text += format_comment(fmt::format("{} would stay empty: {}.", count, reason));
  if (column.distinct > 0) text += fmt::format("# type = \"{}\"\n", column.kind);
  if (summary.filled > 0) {
    text += "# fill = \"exact\"  # Or \"never\", to leave the column as it is.\n";
    text += "# min_confidence = 0.9\n";
  } else if (column.gaps > 0) {
    const bool is_numeric = column.kind == "integer" || column.kind == "number";
    text += "# method = \"constant\"  # If a blank stands for one value, which you set below.\n";
    text += fmt::format("# value = {}\n", is_numeric ? "0" : quote_toml_string(column.example));
  }
  return text;
}

}  // namespace

std::string format_config(const Profile& profile) {
  std::string text(kTemplateHeader);
  if (!profile.fillable.notes.empty()) text += "\n# Findings about the table:\n";
  for (const std::string& note : profile.fillable.notes) text += format_comment("- " + note);
  const std::vector<ColumnSummary>& summaries = profile.fillable.columns;
  for (const ColumnProfile& column : profile.columns) {
    const auto summary = std::ranges::find(summaries, column.name, &ColumnSummary::name);
    text += format_column_table(column, summary == summaries.end() ? ColumnSummary() : *summary);
  }
  return text;
}

}  // namespace cellfill
