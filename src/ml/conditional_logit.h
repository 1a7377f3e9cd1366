#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ml/matrix.h"
#include "serialization/stored.h"

namespace cellfill {

// A training example: a set of alternatives of which at most one is correct.
struct Choice {
  SparseMatrix features;            // One row per alternative.
  std::int32_t correct_index = -1;  // -1 if no alternative is correct.
};

// A softmax over linear scores of the alternatives and an outside option that scores 0.
class ConditionalLogit {
 public:
  ConditionalLogit() = default;
  explicit ConditionalLogit(std::vector<double> weights) : weights_(std::move(weights)) {}

  // Returns the model after at most `max_step_count` Newton steps from this model's weights, under
  // a Gaussian prior with mean `prior`, which has one entry per feature.
  [[nodiscard]] ConditionalLogit fit_weights(std::span<const Choice* const> examples,
                                             std::span<const double> prior,
                                             int max_step_count) const;

  // Returns a probability per row of `features`. The remainder to 1 is the outside option's.
  [[nodiscard]] std::vector<double> predict_probabilities(const SparseMatrix& features) const;
  [[nodiscard]] double get_weight(std::size_t feature) const { return weights_[feature]; }
  [[nodiscard]] std::size_t get_feature_count() const { return weights_.size(); }

  void validate(std::size_t feature_count) const { check_model(weights_.size() == feature_count); }
  CELLFILL_STORED(weights_)

 private:
  std::vector<double> weights_;
};

// Replaces `scores` with their softmax probabilities against an outside option that scores 0.
void apply_softmax_with_outside_option(std::span<double> scores);

}  // namespace cellfill
