#include "api/lookup_options.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/option_marks.h"
#include "sources/lookup/lookup_request.h"
#include "table/raw_table.h"
#include "table/setting_errors.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

void check_lookup_request(const FillOptions& options, const LookupOptions& lookup) {
  if (lookup.on.empty() && lookup.lake_column.empty()) return;
  const std::string flag = cite_option(lookup.on.empty() ? "--lake-column" : "--on");
  if (!lookup.has_lake())
    throw UsageError(flag + " needs a lake.", "Add " + cite_option("--lake") + " PATH.");
  if (!options.sources.empty() && !std::ranges::contains(options.sources, "lookup")) {
    throw UsageError(fmt::format("{} applies to the source lookup, which {} excludes.", flag,
                                 cite_option("--sources")),
                     fmt::format("Add lookup to {}, or drop {}.", cite_option("--sources"), flag));
  }
  if (options.method != "auto") {
    throw UsageError(
        fmt::format("{} {} finds its own key and column.", cite_option("--method"), options.method),
        "Drop " + flag + '.');
  }
  for (const std::string& key : lookup.on) {
    if (!key.empty() && !key.starts_with('=') && !key.ends_with('=')) continue;
    throw UsageError(fmt::format("{} {} lacks a column name.", flag, quote_text(key)),
                     "Write COLUMN or COLUMN=LAKE_COLUMN.");
  }
  if (lookup.lake_column.empty()) return;
  const std::string setting = cite_option("--lake-column") + ' ' + quote_text(lookup.lake_column);
  if (trim(get_lake_column_name(lookup.lake_column)).empty())
    throw UsageError(setting + " lacks a column name.", "Write NAME or TABLE:NAME.");
}

void check_key_column(const std::string& key, std::span<const std::string> input_names,
                      const Schema& schema) {
  const std::string name = split_key_setting(key, input_names).first;
  std::size_t column = 0;
  try {
    column = find_column(input_names, name, "--on");
  } catch (const Error& error) {
    throw UsageError(get_marked_finding(error), get_marked_remedy(error));
  }
  if (std::ranges::contains(schema, input_names[column], &Field::name)) return;
  throw UsageError(
      quote_text(name) + " is given to " + cite_option("--on") + ", but is ignored or nested.",
      "Name another column.");
}

}  // namespace

FillOptions add_lake_column_target(FillOptions options) {
  if (options.columns.empty() && !options.lookup.lake_column.empty())
    options.columns = {get_lake_column_name(options.lookup.lake_column)};
  return options;
}

void check_lookup_options(const FillOptions& options) {
  check_lookup_request(options, options.lookup);
  if (!options.lookup.lake_column.empty() && options.columns.size() > 1) {
    throw UsageError(
        fmt::format("{} {} is the source of one column, but {} names {}.",
                    cite_option("--lake-column"), quote_text(options.lookup.lake_column),
                    cite_option("--column"), options.columns.size()),
        "Run once for each column, or set lake_column for each in a " + cite_option("--config") +
            " file.");
  }
}

void check_key_columns(const TableOptions& table, const FillOptions& options,
                       std::span<const std::string> input_names, const Schema& schema) {
  for (const std::string& key : options.lookup.on)
    locate_errors(find_setting_place(table, key),
                  [&] { check_key_column(key, input_names, schema); });
  for (const ColumnOptions& entry : options.column_options) {
    LookupOptions lookup = options.lookup;
    lookup.on = entry.on;
    lookup.lake_column = entry.lake_column;
    locate_errors(entry.place, [&] {
      check_lookup_request(options, lookup);
      for (const std::string& key : entry.on) check_key_column(key, input_names, schema);
    });
  }
}

}  // namespace cellfill
