#include "api/config_checks.h"

#include <algorithm>

#include "imputation/tolerance.h"
#include "table/raw_table.h"
#include "table/setting_errors.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

void check_setting_columns(const TableOptions& table, std::span<const std::string> settings,
                           std::span<const std::string> names, std::string_view key) {
  for (const std::string& name : settings) {
    if (table.places.contains(name) &&
        !std::ranges::contains(names, normalize_text(name), normalize_text))
      locate_errors(table.places.at(name), [&] { find_column(names, name, key); });
  }
}

}  // namespace

void check_policy_columns(const TableOptions& table, const FillOptions& options,
                          std::span<const std::string> names) {
  check_setting_columns(table, options.columns, names, "--column");
  for (const ColumnOptions& entry : options.column_options)
    locate_errors(entry.place, [&] { find_column(names, entry.name, "the policy"); });
}

void check_configured_columns(const TableOptions& table, const FillOptions& options,
                              std::span<const std::string> names) {
  check_setting_columns(table, table.ignore, names, "--ignore");
  check_setting_columns(table, options.group_by, names, "--group-by");
  if (!options.order_by.empty())
    check_setting_columns(table, {&options.order_by, 1}, names, "--order-by");
}

void check_policy_tolerances(const FillOptions& options, const Schema& schema) {
  for (const ColumnOptions& entry : options.column_options) {
    if (entry.tolerance.empty() ||
        !std::ranges::contains(schema, normalize_text(entry.name),
                               [](const Field& field) { return normalize_text(field.name); }))
      continue;
    const std::string setting = entry.name + '=' + entry.tolerance;
    locate_errors(entry.place, [&] { parse_tolerances({&setting, 1}, schema); });
  }
}

}  // namespace cellfill
