#pragma once

#include <algorithm>

#include "predictor/learner.h"

namespace cellfill {

// For a predictor of final values, which masking cannot validate.
inline FitResult skip_validation(const TrainingData& data,
                                 std::shared_ptr<const Predictor> predictor) {
  return {std::move(predictor), CandidateBatch(data.split.validation_rows.size())};
}

// The numeric columns that are not dates, ascending.
inline std::vector<std::size_t> find_amount_columns(const Table& table) {
  std::vector<std::size_t> columns = make_index_range(table.get_column_count());
  std::erase_if(columns, [&](std::size_t column) {
    const Field& field = table[column].get_field();
    return !field.is_numeric() || !field.number_format;
  });
  return columns;
}

// The elements of `columns` within `radius` of `index`, without that one.
inline std::vector<std::size_t> get_nearby_columns(std::span<const std::size_t> columns,
                                                   std::size_t index, std::size_t radius) {
  std::vector<std::size_t> nearby;
  for (std::size_t i = index - std::min(index, radius); i <= index + radius && i < columns.size();
       ++i) {
    if (i != index) nearby.push_back(columns[i]);
  }
  return nearby;
}

// At most `max_count` evenly spaced rows, ascending.
inline std::vector<RowIndex> select_spaced_rows(const Table& table, std::size_t max_count) {
  std::vector<RowIndex> rows(std::min(max_count, table.get_row_count()));
  for (std::size_t i = 0; i < rows.size(); ++i)
    rows[i] = static_cast<RowIndex>(i * table.get_row_count() / rows.size());
  return rows;
}

}  // namespace cellfill
