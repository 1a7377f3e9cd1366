#pragma once

#include <vector>

#include "predictor/training_data.h"
#include "serialization/stored.h"

namespace cellfill {

// The ranges of the features among the rows that have the target. Validation says little about a
// row outside them, or about one that lacks every informative feature.
class TrainingSupport {
 public:
  // Both are 1 for a row inside every range.
  struct Extrapolation {
    double scale_factor = 1;       // On an estimate's error.
    double confidence_factor = 1;  // On the probability of a learned exact value.
  };

  static TrainingSupport fit(const TrainingData& data);
  [[nodiscard]] Extrapolation measure_extrapolation(const Table& table, RowIndex row) const;

  // Whether the row lacks every feature that is associated with a categorical target, so that a
  // learned `confidence` has no support.
  [[nodiscard]] bool lacks_informative_features(const Table& table, RowIndex row,
                                                double confidence) const;

  void validate(std::size_t column_count) const;
  CELLFILL_STORED(ranges_, scale_growth_, confidence_loss_, informative_columns_, untested_columns_,
                  untested_confidence_)

 private:
  static constexpr std::size_t kPosition = SIZE_MAX;
  struct Range {
    std::size_t column = kPosition;
    double min_value = kInfinity;
    double max_value = -kInfinity;
    double weight = 0;  // From 0 to 1, its association with the target.

    [[nodiscard]] double get_value(const Table& table, RowIndex row) const {
      return column == kPosition ? static_cast<double>(table.positions[row])
                                 : table[column].get_number(row);
    }
    CELLFILL_STORED(column, min_value, max_value, weight)
  };

  void find_informative_columns(const TrainingData& data, std::span<const RowIndex> sample);

  std::vector<Range> ranges_;
  double scale_growth_ = 0;
  double confidence_loss_ = 0;
  std::vector<std::size_t> informative_columns_;  // Empty disables the check.
  std::vector<std::size_t> untested_columns_;     // Texts with too many values for the test.
  double untested_confidence_ = 0;
};

}  // namespace cellfill
