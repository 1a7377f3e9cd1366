#pragma once

#include <span>

#include "ml/conditional_logit.h"
#include "serialization/stored.h"

namespace cellfill {

// Platt scaling: maps a probability's log-odds through a fitted line. The default is the identity.
class PlattScaler {
 public:
  struct Outcome {
    double probability;
    bool is_correct;
  };
  // Few outcomes leave it near the identity. It never reverses the order of two probabilities.
  static PlattScaler fit(std::span<const Outcome> outcomes);

  [[nodiscard]] double calibrate_probability(double probability) const;
  void validate() const { check_model(logit_.get_feature_count() == 2); }

  // Stored as the logit itself.
  template <typename Archive>
  void serialize(Archive& archive) {
    archive(logit_);
  }

 private:
  ConditionalLogit logit_{{0, 1}};
};

}  // namespace cellfill
