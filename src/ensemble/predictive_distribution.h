#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "table/label_encoder.h"

namespace cellfill {

struct WeightedValue {
  LabelId label = kNoLabel;  // kNoLabel for a value that no observed row has.
  std::string text;
  double number = kNaN;  // For a numeric column.
  double probability = 0;
};

// The distribution of location + scale * residual.
struct ScaledResiduals {
  double location = 0;
  double scale = 0;
  // Evenly spaced quantiles of the out-of-fold residuals, ascending. The ensemble owns them. A
  // model of format 1 has none, and the residual is then a standard Laplace variable.
  std::span<const float> residual_quantiles;
  // The probability beyond these limits belongs to the limits themselves.
  double min_value = -kInfinity;
  double max_value = kInfinity;

  [[nodiscard]] double compute_cdf(double value) const;
  [[nodiscard]] double compute_quantile(double level) const;
  // The probability that the true value is within `tolerance` of `value`. Both values are multiples
  // of `step` apart, unless that is 0.
  [[nodiscard]] double compute_probability_within(double value, double tolerance,
                                                  double step) const;
};

// An ensemble's belief about one cell.
struct PredictiveDistribution {
  // Calibrated, most probable first. The remaining probability belongs to `continuous`, or in a
  // text column to values that no source proposed.
  std::vector<WeightedValue> point_masses;
  std::optional<ScaledResiduals> continuous;

  // A uniform `level` gives a draw. `random` selects among the parts of a mixture. Probability that
  // no part has goes to the other `labels`, by their counts; they must not be empty.
  [[nodiscard]] WeightedValue get_quantile(double level, const LabelEncoder& labels,
                                           Random& random) const;
};

}  // namespace cellfill
