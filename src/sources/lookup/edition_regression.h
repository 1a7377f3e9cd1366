#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "serialization/stored.h"

namespace cellfill {

// The estimates that the lake's columns give for one row. Values and errors are on the ErrorScale.
struct EditionValues {
  struct Edition {
    std::uint32_t match_index;
    double value;
    double error;
  };
  std::vector<Edition> editions;  // By ascending error.
  double average = 0;             // A weighted mean of the first few, from different tables.
  double average_error = 0;
};

// Corrects the average of several editions of a quantity, by a regression on the observed rows.
//
// An average cannot leave the range of the editions, and ignores that their errors are correlated.
// The regression gives each column a slope on its deviation from the average, which interpolates or
// extrapolates between years and cancels a column of another definition. It also gives each column
// an offset, because the set of editions that list an entity depends on the entity's trend.
class EditionRegression {
 public:
  EditionRegression() = default;  // Applies no correction.
  // `true_values` has the observed value of each of `rows`, on the ErrorScale. It applies no
  // correction unless cross-validation shows that the correction helps.
  EditionRegression(std::span<const EditionValues> rows, std::span<const double> true_values);

  // Returns the corrected average, on the ErrorScale.
  [[nodiscard]] double predict_value(const EditionValues& row) const;

  void validate() const;
  CELLFILL_STORED(match_indices_, weights_, typical_error_)

 private:
  [[nodiscard]] std::vector<double> build_features(const EditionValues& row) const;

  std::vector<std::uint32_t> match_indices_;
  std::vector<double> weights_;  // A slope and an offset for each of `match_indices_`.
  double typical_error_ = 0;     // The median `average_error` of the training rows.
};

}  // namespace cellfill
