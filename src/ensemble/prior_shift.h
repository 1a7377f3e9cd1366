#pragma once

#include <span>

#include "serialization/stored.h"

namespace cellfill {

// Corrects confidences when the missing cells tend to have values that no observed cell has. Such
// cells get the low confidences of wrong predictions, and the few high ones among them are chance
// matches. The mixing proportion is estimated by maximum likelihood, as for label shift, with
// "correct" and "wrong" as the classes. The default changes nothing.
class PriorShift {
 public:
  // Both arguments have the calibrated confidence of each cell's best value, or 0 without one.
  static PriorShift fit(std::span<const double> validation_confidences,
                        std::span<const double> missing_confidences);

  // The corrected confidence divided by `confidence`.
  [[nodiscard]] double compute_confidence_factor(double confidence) const {
    return odds_ratio_ / (1 - (confidence * (1 - odds_ratio_)));
  }

  void validate() const { check_model(odds_ratio_ > 0 && odds_ratio_ <= 1); }
  CELLFILL_STORED(odds_ratio_)

 private:
  double odds_ratio_ = 1;  // Of a correct prediction, in missing cells over validation cells.
};

}  // namespace cellfill
