#include "api/plain_method_table.h"

#include <utility>

namespace cellfill {

PlainMethodTable::PlainMethodTable(const Dataset& dataset, std::size_t column,
                                   ColumnSettings column_settings)
    : settings(std::move(column_settings)) {
  std::vector<std::size_t> columns{column};
  const auto add_column = [&](std::size_t other) {
    if (!std::ranges::contains(columns, other)) columns.push_back(other);
    return static_cast<std::size_t>(std::ranges::find(columns, other) - columns.begin());
  };
  for (std::size_t& group_column : settings.group_columns) group_column = add_column(group_column);
  const auto time_column = dataset.get_series_key().time_column.transform(add_column);
  table = dataset.read_columns(columns);
  table.series_key.time_column = time_column;
}

void compute_exact_group_values(const Dataset& dataset, std::span<ColumnSettings> settings) {
  if (dataset.is_fully_sampled()) return;
  for (std::size_t column = 0; column < settings.size(); ++column) {
    if (!settings[column].uses_statistic()) continue;
    PlainMethodTable all_rows(dataset, column, settings[column]);
    all_rows.settings.compute_group_values(all_rows.table, 0);
    settings[column].values_by_group = std::move(all_rows.settings.values_by_group);
  }
}

}  // namespace cellfill
