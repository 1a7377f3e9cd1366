#pragma once

#include <string>
#include <vector>

#include "ensemble/column_ensemble.h"

namespace cellfill {

// The distribution of a column's observed cells in the training table. The bins are ranges of a
// numeric column, or the most frequent values and one bin for the rest.
class Histogram {
 public:
  // `ensemble` outlives the histogram.
  explicit Histogram(const ColumnEnsemble& ensemble);

  // A number beyond the range is in the first or the last bin.
  [[nodiscard]] std::size_t find_bin(const Prediction& prediction) const;
  [[nodiscard]] const std::vector<std::size_t>& get_counts() const { return counts_; }
  // The centers of the first and the last bin. NaN unless the column is numeric.
  [[nodiscard]] std::pair<double, double> get_range() const { return {low_, high_}; }
  // The two ends of the range, or the value of each bin but the last.
  [[nodiscard]] std::vector<std::string> format_labels() const;

 private:
  [[nodiscard]] std::size_t find_bin(LabelId label, double number) const;

  const ColumnEnsemble* ensemble_;
  double low_ = 0;
  double high_ = 0;
  std::vector<std::size_t> counts_;
};

}  // namespace cellfill
