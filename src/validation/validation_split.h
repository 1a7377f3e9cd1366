#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "table/label_encoder.h"
#include "table/row_order.h"

namespace cellfill {

// The observed cells of one column on which its predictors are scored, and what is masked with
// each.
struct ValidationSplit {
  std::vector<RowIndex> validation_rows;  // Observed rows, ascending.
  std::vector<std::int8_t> fold_ids;      // By row index; -1 for a row that is not validated.
  int fold_count = 0;
  // By row index. Rows form a group if they share a key that the missing rows tend not to have.
  std::vector<RowIndex> cv_group_ids;
  // By row index. The windows are as long as the runs of missing cells.
  std::vector<MaskWindow> mask_windows;
  // The missing rows lie outside the observed range of a feature or of the row positions, and the
  // groups are ranges of it.
  bool is_extrapolating = false;

  [[nodiscard]] ValidationMask get_mask() const { return {cv_group_ids, mask_windows}; }
};

// The target column of a split. The members are those of TrainingData.
struct SplitRequest {
  std::span<const std::size_t> feature_columns;
  std::span<const RowIndex> observed_rows;
  std::span<const RowIndex> missing_rows;
  const LabelEncoder& labels;
  std::span<const LabelId> label_ids;
  bool use_order = false;
  bool is_position_predictive = false;  // The target is autocorrelated.
  int fold_count = 0;                   // 0 means as few as give enough validation rows.
  std::uint64_t seed = 0;
};

// Creates a split that copies the real missingness: unseen keys, runs, and co-missing columns. For
// the last, it masks feature cells of `table`.
ValidationSplit create_validation_split(Table& table, const SplitRequest& request);

}  // namespace cellfill
