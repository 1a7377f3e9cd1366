#pragma once

#include "ml/ivf_index.h"
#include "serialization/stored.h"
#include "sources/models/neighbor_output.h"

namespace cellfill {

// The nearest-neighbor model of stored models that have no KernelModel. It is no longer trained.
class KnnModel {
 public:
  // `imputed_features` is `features`, standardized and with an imputed value for each NaN.
  [[nodiscard]] NeighborOutput predict_rows(const Matrix& features, const Matrix& imputed_features,
                                            std::span<const Donor> donors) const;

  void validate(std::size_t feature_count, std::size_t donor_count) const;

  CELLFILL_STORED(axis_features_, weights_, imputed_reliabilities_, index_)

 private:
  std::vector<std::size_t> axis_features_;    // The feature index of each axis of the distance.
  std::vector<float> weights_;                // By axis.
  std::vector<float> imputed_reliabilities_;  // Only training used them.
  IvfIndex index_;
};

}  // namespace cellfill
