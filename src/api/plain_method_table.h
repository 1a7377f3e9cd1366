#pragma once

#include "api/dataset.h"
#include "imputation/plain_methods.h"

namespace cellfill {

// All rows of the few columns that a plain method reads, for a dataset that is processed in samples
// and batches. The method's column is the first, and a row's index is its position in the dataset.
struct PlainMethodTable {
  Table table;
  ColumnSettings settings;  // Its group columns are indices into `table`.

  PlainMethodTable(const Dataset& dataset, std::size_t column, ColumnSettings column_settings);
};

// Replaces the medians and modes of a sample with those of all rows. `settings` is by column.
void compute_exact_group_values(const Dataset& dataset, std::span<ColumnSettings> settings);

}  // namespace cellfill
