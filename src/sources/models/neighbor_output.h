#pragma once

#include <vector>

#include "ml/matrix.h"
#include "table/label_encoder.h"

namespace cellfill {

// What a model of similar training rows (donors) says about a batch. Each member is by query row.
struct NeighborOutput {
  // Training set indices, nearest first. Empty if the row has no donor; the rest is then unset.
  SparseMatrix neighbors;
  std::vector<float> similarities;  // To the nearest donor, from 0 to 1.
  // For a numeric target: the donors' weighted statistics.
  std::vector<double> means;
  std::vector<double> variances;
  std::vector<double> mean_residuals;
  SparseMatrix label_shares;  // For a categorical target: the labels' shares of the weight.
};

// A training row.
struct Donor {
  float value;     // The first column of the target's encoding.
  float residual;  // Of the ridge regression.
  LabelId label;
  std::uint32_t row_number;

  CELLFILL_STORED(value, residual, label, row_number)
};

}  // namespace cellfill
