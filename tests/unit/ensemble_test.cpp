#include <gtest/gtest.h>

#include "ensemble/calibration.h"
#include "ensemble/candidate_ranker.h"
#include "ensemble/regression_blender.h"
#include "synthetic_data.h"

namespace cellfill {
namespace {

constexpr Thresholds kDefaultThresholds;

TEST(PlattScaler, CorrectsOverconfidence) {
  Random random(1);
  std::vector<PlattScaler::Outcome> outcomes;
  for (int i = 0; i < 5000; ++i) {
    const double log_odds = 2 * sample_normal(random);
    outcomes.push_back({sigmoid(2 * log_odds), random.next_uniform() < sigmoid(log_odds)});
  }
  const PlattScaler scaler = PlattScaler::fit(outcomes);
  for (const double log_odds : {-2.0, 0.0, 1.0, 3.0})
    EXPECT_NEAR(scaler.calibrate_probability(sigmoid(2 * log_odds)), sigmoid(log_odds), 0.03);
}

TEST(PlattScaler, IsTheIdentityWithoutOutcomes) {
  EXPECT_NEAR(PlattScaler::fit({}).calibrate_probability(0.8), 0.8, 0.01);
}

// Two outputs each propose one of six labels, correctly with the given probabilities.
EnsembleResult rank_conflicting_outputs(double first_accuracy, double second_accuracy) {
  Random random(2);
  const TrainingData data = create_test_data(
      generate_csv_table(
          "x,y", 1500,
          [&](std::size_t) { return fmt::format("1,{:c}", 'a' + random.next_index(6)); }),
      1);
  CandidateBatch oof_candidates;
  for (const RowIndex row : data.split.validation_rows) {
    const auto propose = [&](std::uint32_t output_index, double accuracy) {
      const auto offset = random.next_uniform() < accuracy ? 0 : 1 + random.next_index(5);
      return Candidate{output_index, 1, static_cast<LabelId>((data.label_ids[row] + offset) % 6)};
    };
    oof_candidates.push_back({propose(0, first_accuracy), propose(1, second_accuracy)});
  }
  std::vector<Prediction> oof_predictions;
  const auto ranker = CandidateRanker::fit(data, kDefaultThresholds, {{"first"}, {"second"}},
                                           oof_candidates, oof_predictions);
  EnsembleResult result;
  ranker.rank_candidates({{0, 1, 2}, {1, 1, 3}},
                         {data.get_target_field(), data.labels, kDefaultThresholds}, result);
  return result;
}

TEST(CandidateRanker, PrefersTheAccurateOutputAndStatesItsAccuracy) {
  const EnsembleResult result = rank_conflicting_outputs(1.0 / 6, 0.8);
  EXPECT_TRUE(result.prediction.beats_baseline);
  EXPECT_NEAR(result.prediction.confidence, 0.8, 0.06);
  const auto& masses = result.distribution.point_masses;
  ASSERT_GE(masses.size(), 2);
  EXPECT_EQ(masses[0].label, 3);
  EXPECT_EQ(masses[0].text, result.prediction.text);
  double total = 0;
  for (const WeightedValue& mass : masses) total += mass.probability;
  EXPECT_LE(total, 1);
}

TEST(CandidateRanker, DoesNotBeatTheBaselineWithRandomOutputs) {
  EXPECT_FALSE(rank_conflicting_outputs(1.0 / 6, 1.0 / 6).prediction.beats_baseline);
}

// Two outputs estimate a normal target with standard deviation 10, with independent normal errors.
struct BlenderFixture {
  TrainingData data;
  RegressionBlender blender;

  BlenderFixture(double signal_weight, double first_error, double second_error) {
    Random random(3);
    data = create_test_data(
        generate_csv_table(
            "x,y", 2000,
            [&](std::size_t) { return fmt::format("1,{:.2f}", 10 * sample_normal(random)); }),
        1);
    CandidateBatch oof_candidates;
    for (const RowIndex row : data.split.validation_rows) {
      const double signal = signal_weight * data.get_target().get_number(row);
      oof_candidates.push_back(
          {{.output_index = 0, .number = signal + (first_error * sample_normal(random))},
           {.output_index = 1, .number = signal + (second_error * sample_normal(random))}});
    }
    const std::vector<OutputSpec> specs(2, {"estimate", OutputKind::point_estimate});
    blender = RegressionBlender::fit(data, kDefaultThresholds, specs, oof_candidates);
  }
  EnsembleResult blend(double first, double second) const {
    EnsembleResult result;
    result.prediction = blender.blend_estimates(
        {{.output_index = 0, .number = first}, {.output_index = 1, .number = second}},
        {data.get_target_field(), data.labels, kDefaultThresholds}, 1, result.distribution);
    return result;
  }
};

TEST(RegressionBlender, WeightsByInverseVarianceAndGivesA90PercentInterval) {
  const EnsembleResult result = BlenderFixture(1, 1, 2).blend(5, 7);
  const Prediction& prediction = result.prediction;
  EXPECT_TRUE(prediction.beats_baseline);
  EXPECT_NEAR(prediction.number, 5.4, 0.1);
  EXPECT_NEAR(prediction.upper_bound - prediction.lower_bound, 2 * 1.645 * std::sqrt(0.8), 0.35);
  const ScaledResiduals residuals = result.distribution.continuous.value_or(ScaledResiduals());
  EXPECT_NEAR(residuals.location, prediction.number, 0.01);
  EXPECT_EQ(residuals.residual_quantiles.size(), 200);
}

TEST(RegressionBlender, DoesNotBeatTheBaselineWithNoise) {
  const BlenderFixture fixture(0, 5, 5);
  EXPECT_FALSE(fixture.blend(5, 7).prediction.beats_baseline);
  EXPECT_NEAR(fixture.blender.predict_median(fixture.data.get_target_field()).number, 0, 1);
}

}  // namespace
}  // namespace cellfill
