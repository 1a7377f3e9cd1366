#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "cellfill/options.h"
#include "predictor/candidate.h"
#include "table/label_encoder.h"
#include "table/table.h"
#include "validation/validation_split.h"

namespace cellfill {

// Visits every row of a data set, in tables that have only the given columns.
using RowScan = std::function<void(std::span<const std::size_t> columns,
                                   const std::function<void(const Table&)>& visit)>;

// One column to learn, and the observed cells on which the result is validated.
struct TrainingData {
  // Where the rows with a missing target tend to lack other cells too, this copy masks those cells
  // in some observed rows.
  Table table;
  std::size_t target_column = 0;
  std::vector<std::size_t> feature_columns;  // Ascending. All the others, unless the table is wide.
  RowScan all_rows;                          // Set if `table` is a sample of a larger one.

  std::vector<RowIndex> observed_rows;  // Ascending, as are the missing rows.
  std::vector<RowIndex> missing_rows;   // Without the cells that are not applicable.
  LabelEncoder labels;
  std::vector<LabelId> label_ids;  // By row index; kNoLabel unless the target is observed.
  ValidationSplit split;

  bool is_requested = false;       // The user named the target column.
  bool fills_unsupported = false;  // The user named it, or requested every fill.
  bool use_order = false;          // Neighboring rows may be read.
  bool is_transductive = false;  // Only this table is predicted, so a row's position is a feature.
  std::uint64_t seed = 0;

  [[nodiscard]] const Column& get_target() const { return table[target_column]; }
  [[nodiscard]] const Field& get_target_field() const { return get_target().get_field(); }
  // The observed rows outside `fold`.
  [[nodiscard]] std::vector<RowIndex> get_training_rows(int fold) const;
  // The log-likelihood ratio that a source needs besides the usual threshold. Among many columns,
  // some pass validation by random agreement, and a sparse one would then get many wrong fills.
  [[nodiscard]] double compute_multiplicity_penalty() const;
};

struct TrainingDataOptions {
  int fold_count = 0;  // 0 means as few as give enough validation rows.
  // The missingness model's class of a missing cell. Unset: all are recoverable.
  std::function<Constraint(RowIndex)> classify_cell;
};

// The split resembles the missing cells that will be filled.
TrainingData create_training_data(const Table& table, std::size_t target_column,
                                  std::vector<std::size_t> feature_columns,
                                  const FillOptions& options,
                                  const TrainingDataOptions& data_options = {});

}  // namespace cellfill
