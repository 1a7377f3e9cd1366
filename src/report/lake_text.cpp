#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cellfill/lake.h"
#include "io/csv/csv_syntax.h"
#include "report/formatting.h"
#include "text/unicode.h"

namespace cellfill {

std::string to_text(const LakeBuild& build) {
  std::string text = fmt::format("Indexed {} from {}.\n", format_count(build.tables, "table"),
                                 format_count(build.documents, "document"));
  if (build.replaced_count > 0)
    text += fmt::format("Replaced {}.\n", format_count(build.replaced_count, "earlier table"));
  if (build.broken_count > 0)
    text += fmt::format("Passed over {}:\n", format_count(build.broken_count, "broken document"));
  for (const auto& [address, fault] : build.broken)
    text += fmt::format("  {}: {}\n", truncate_for_display(address, 300), fault);
  if (build.broken_count > build.broken.size()) text += "  …\n";
  return text;
}

std::string to_text(const LakeInfo& info) {
  return fmt::format("{} in {}, {:.1f} MB, format {}.\n", format_count(info.tables, "table"),
                     format_count(info.shards, "shard"), static_cast<double>(info.bytes) / 1e6,
                     info.format);
}

std::string to_text(std::span<const LakeTable> tables) {
  std::string text;
  for (const LakeTable& table : tables) {
    text += fmt::format("{:<7} {}{}{}\n", table.id, truncate_for_display(table.address, 200),
                        table.place.empty() ? "" : ", ", truncate_for_display(table.place));
    if (!table.title.empty())
      text += fmt::format("        {}\n", truncate_for_display(table.title, 90));
    text += fmt::format("        {}: {}\n", format_count(table.rows.size(), "row"),
                        truncate_for_display(fmt::to_string(fmt::join(table.header, " | ")), 80));
  }
  return tables.empty() ? "No table matches.\n" : text;
}

std::string to_csv(const LakeTable& table) {
  std::string text;
  for (std::size_t row = 0; row <= table.rows.size(); ++row) {
    for (const std::string& cell : row == 0 ? table.header : table.rows[row - 1]) {
      append_field(text, (is_spreadsheet_formula(cell) ? "'" : "") + cell, ',');
      text += ',';
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace cellfill
