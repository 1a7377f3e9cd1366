#include "predictor/training_data.h"

namespace cellfill {

std::vector<RowIndex> TrainingData::get_training_rows(int fold) const {
  std::vector<RowIndex> rows = observed_rows;
  std::erase_if(rows, [&](RowIndex row) { return split.fold_ids[row] == fold; });
  return rows;
}

double TrainingData::compute_multiplicity_penalty() const {
  constexpr std::size_t unpenalized_column_count = 20;
  return std::log(
             std::max(1.0, divide_or_zero(table.get_column_count(), unpenalized_column_count))) +
         std::log(std::max(1.0, divide_or_zero(missing_rows.size(), observed_rows.size())));
}

namespace {

// Whether the rows were reordered by this column, so that a row's neighbors reveal its own cell.
bool is_sorted_by(const Table& table, std::size_t column) {
  return table.series_key.contains(column) && !std::ranges::is_sorted(table.row_numbers);
}

}  // namespace

TrainingData create_training_data(const Table& table, std::size_t target_column,
                                  std::vector<std::size_t> feature_columns,
                                  const FillOptions& options,
                                  const TrainingDataOptions& data_options) {
  const Column& target = table[target_column];
  TrainingData data{.table = table,
                    .target_column = target_column,
                    .feature_columns = std::move(feature_columns),
                    .observed_rows = target.get_observed_rows(),
                    .is_requested = !options.columns.empty(),
                    .fills_unsupported = options.fill_all || !options.columns.empty(),
                    .use_order = options.use_order && !is_sorted_by(table, target_column),
                    .seed = combine_hashes(options.seed, hash_text(target.get_name()))};
  std::vector<RowIndex> recoverable_rows;
  for (const RowIndex row : target.get_null_rows()) {
    if (!target.is_missing(row)) continue;
    const Constraint constraint =
        data_options.classify_cell ? data_options.classify_cell(row) : Constraint::none;
    if (constraint != Constraint::not_applicable) data.missing_rows.push_back(row);
    if (constraint == Constraint::none) recoverable_rows.push_back(row);
  }
  const bool resembles_all = data.fills_unsupported || recoverable_rows.empty();
  data.labels = LabelEncoder(target, data.observed_rows);
  data.label_ids.assign(table.get_row_count(), kNoLabel);
  for (const RowIndex row : data.observed_rows)
    data.label_ids[row] = data.labels.find(target.get_key(row));
  data.split = create_validation_split(
      data.table, {.feature_columns = data.feature_columns,
                   .observed_rows = data.observed_rows,
                   .missing_rows = resembles_all ? data.missing_rows : recoverable_rows,
                   .labels = data.labels,
                   .label_ids = data.label_ids,
                   .use_order = data.use_order,
                   .is_position_predictive = data.use_order && is_autocorrelated(target),
                   .fold_count = data_options.fold_count,
                   .seed = data.seed});
  return data;
}

}  // namespace cellfill
