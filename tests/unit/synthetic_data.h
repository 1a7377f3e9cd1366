#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>

#include "base/random.h"
#include "predictor/training_data.h"
#include "tables.h"

namespace cellfill {

// Approximately standard normal.
inline double sample_normal(Random& random) {
  double sum = -6;
  for (int i = 0; i < 12; ++i) sum += random.next_uniform();
  return sum;
}

// `format_row` returns the CSV line of a row index, without its line break.
inline Table generate_csv_table(std::string header, std::size_t row_count,
                                const std::function<std::string(std::size_t)>& format_row) {
  header += '\n';
  for (std::size_t row = 0; row < row_count; ++row) header += format_row(row) + '\n';
  return csv_table(header);
}

// Every other column is a feature.
inline TrainingData create_test_data(const Table& table, std::size_t target_column,
                                     const FillOptions& options = {}) {
  std::vector<std::size_t> feature_columns = make_index_range(table.get_column_count());
  std::erase(feature_columns, target_column);
  return create_training_data(table, target_column, feature_columns, options);
}

}  // namespace cellfill
