#include "ensemble/calibration.h"

#include <array>

#include "base/numeric.h"

namespace cellfill {
namespace {

struct CalibrationParameters {
  // Pseudo-observations at a probability of one over their count, of which one is correct. They
  // keep the slope finite when no outcome is wrong.
  std::size_t anchor_count = 3;
  int newton_step_count = 10;
};
constexpr CalibrationParameters kCalibration;

SparseMatrix build_log_odds_features(double probability) {
  SparseMatrix features;
  features.add_list(
      std::array<SparseEntry, 2>{{{0, 1}, {1, static_cast<float>(logit(probability))}}});
  return features;
}

}  // namespace

PlattScaler PlattScaler::fit(std::span<const Outcome> outcomes) {
  std::vector<Choice> choices;
  for (std::size_t i = 0; i < kCalibration.anchor_count; ++i) {
    choices.push_back(
        {build_log_odds_features(divide_or_zero(1, kCalibration.anchor_count)), i == 0 ? 0 : -1});
  }
  for (const auto [probability, is_correct] : outcomes)
    choices.push_back({build_log_odds_features(probability), is_correct ? 0 : -1});
  std::vector<const Choice*> examples;
  for (const Choice& choice : choices) examples.push_back(&choice);

  PlattScaler scaler;
  const ConditionalLogit fitted =
      scaler.logit_.fit_weights(examples, std::array{0.0, 1.0}, kCalibration.newton_step_count);
  if (fitted.get_weight(1) > 0) scaler.logit_ = fitted;
  return scaler;
}

double PlattScaler::calibrate_probability(double probability) const {
  return logit_.predict_probabilities(build_log_odds_features(probability))[0];
}

}  // namespace cellfill
