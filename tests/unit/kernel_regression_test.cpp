#include <gtest/gtest.h>

#include "base/numeric.h"
#include "base/random.h"
#include "ml/kernel_training.h"

namespace cellfill {
namespace {

constexpr std::size_t kKernelAxisCount = 3;

// The value depends on axis 0 and on the category on axis 1. A fifth of the coordinates are
// imputed.
struct KernelExamples {
  KernelPoints points;
  std::vector<KernelDonor> donors;
  std::vector<DonorExclusion> exclusions;

  KernelExamples(std::uint32_t row_count, std::size_t label_count)
      : points{Matrix(row_count, kKernelAxisCount), Matrix(row_count, kKernelAxisCount)} {
    Random random(row_count);
    for (std::uint32_t r = 0; r < row_count; ++r) {
      const std::span<float> row = points.coordinates[r];
      for (float& x : row) x = static_cast<float>(4 * random.next_uniform());
      row[1] = std::floor(row[1]);
      donors.push_back({std::sin(2 * row[0]) + (row[1] / 4), row[2],
                        static_cast<std::int32_t>(random.next_index(label_count)), r, r});
      exclusions.push_back({.group = static_cast<float>(r)});
      for (std::size_t axis = 0; axis < kKernelAxisCount; ++axis) {
        if (random.next_index(5) != 0) continue;
        points.imputed_flags[r][axis] = 1;
        row[axis] = 1.9F + static_cast<float>(random.next_uniform() / 10);
      }
    }
  }

  // The plain definition: the normalized weight of each other donor.
  [[nodiscard]] std::vector<double> compute_weights(std::size_t query,
                                                    std::span<const AxisCosts> costs) const {
    std::vector<double> weights(donors.size());
    for (std::size_t r = 0; r < donors.size(); ++r) {
      double distance = 0;
      for (std::size_t axis = 0; axis < costs.size(); ++axis) {
        const double difference =
            std::abs(points.coordinates[r][axis] - points.coordinates[query][axis]);
        if (points.imputed_flags[query][axis] != 0) {
          distance += costs[axis].imputed_slope * difference;
        } else {
          const float mismatch = difference > 0 ? costs[axis].mismatch : 0;
          distance += (costs[axis].slope * difference) +
                      (points.imputed_flags[r][axis] != 0 ? costs[axis].missing_donor : mismatch);
        }
      }
      weights[r] = r == query ? 0 : std::exp(-distance);
    }
    const double total = compute_sum(weights);
    for (double& weight : weights) weight /= total;
    return weights;
  }

  [[nodiscard]] double compute_mean(std::size_t query, std::span<const AxisCosts> costs) const {
    const std::vector<double> weights = compute_weights(query, costs);
    double mean = 0;
    for (std::size_t r = 0; r < donors.size(); ++r) mean += weights[r] * donors[r].value;
    return mean;
  }
};

constexpr std::array<AxisCosts, kKernelAxisCount> kTestCosts{
    {{6, 0.5, 3, 0.5}, {0, 3, 2, 0}, {0.3F, 0, 0.1F, 0.2F}}};

TEST(KernelIndex, EqualsThePlainDefinition) {
  for (const auto& [row_count, label_count] :
       {std::pair(37U, 2UZ), std::pair(640U, 7UZ), std::pair(1001U, 30UZ)}) {
    const KernelExamples examples(row_count, label_count);
    const KernelIndex index(examples.points, examples.donors, kTestCosts);
    KernelWeights weights;
    for (std::size_t query = 0; query < 30; ++query) {
      const std::vector<double> expected = examples.compute_weights(query, kTestCosts);
      index.compute_weights(examples.points, query, kTestCosts, examples.exclusions[query],
                            weights);
      EXPECT_NEAR(weights.mean, examples.compute_mean(query, kTestCosts), 0.002);
      std::vector<SparseEntry> entries;
      index.find_nearest(weights, 3, entries);
      EXPECT_NEAR(expected[entries.at(0).index] / std::ranges::max(expected), 1, 0.002);
      entries.clear();
      index.sum_label_weights(weights, label_count, 0.01F, entries);
      for (const auto [label, share] : entries) {
        double expected_share = 0;
        for (std::size_t r = 0; r < row_count; ++r)
          expected_share += std::cmp_equal(examples.donors[r].label, label) ? expected[r] : 0;
        EXPECT_NEAR(share, expected_share, 0.005);
      }
    }
  }
}

TEST(KernelIndex, GradientEqualsFiniteDifferences) {
  const KernelExamples examples(200, 1);
  const KernelIndex index(examples.points, examples.donors, kTestCosts);
  KernelWeights weights;
  std::array<AxisCosts, kKernelAxisCount> gradient{};
  constexpr float step = 0.001F;
  for (std::size_t query = 0; query < 20; ++query) {
    index.compute_weights(examples.points, query, kTestCosts, examples.exclusions[query], weights);
    index.compute_gradient(examples.points, query, -1, weights, gradient);
    for (std::size_t axis = 0; axis < kKernelAxisCount; ++axis) {
      for (const auto member : {&AxisCosts::slope, &AxisCosts::mismatch, &AxisCosts::missing_donor,
                                &AxisCosts::imputed_slope}) {
        auto costs = kTestCosts;
        costs.at(axis).*member += step;
        const double difference =
            examples.compute_mean(query, costs) - examples.compute_mean(query, kTestCosts);
        EXPECT_NEAR(gradient.at(axis).*member, difference / step, 0.002);
      }
    }
  }
}

TEST(KernelIndex, NearestBlocksApproximateAllDonors) {
  const KernelExamples examples(8000, 1);
  const KernelIndex index(examples.points, examples.donors, kTestCosts);
  ASSERT_FALSE(index.is_exhaustive());
  KernelWeights weights;
  double error = 0;
  double exact_error = 0;
  for (std::size_t query = 0; query < 300; ++query) {
    index.compute_weights(examples.points, query, kTestCosts, examples.exclusions[query], weights);
    error += square(weights.mean - examples.donors[query].value);
    exact_error += square(examples.compute_mean(query, kTestCosts) - examples.donors[query].value);
  }
  EXPECT_LT(error, 1.15 * exact_error);
  EXPECT_NO_THROW(index.validate(kKernelAxisCount, 8000, 1));
  EXPECT_THROW(index.validate(kKernelAxisCount + 1, 8000, 1), CorruptModelError);
}

TEST(KernelTraining, RaisesTheCostsOfRelevantAxes) {
  const KernelExamples examples(600, 1);
  const std::vector<AxisCosts> costs =
      fit_axis_costs({examples.points, examples.donors, examples.exclusions, true},
                     {{1, 0, 0.5, 0}, {0, 1, 0.5, 0}, {1, 0, 0.5, 0}},
                     make_index_range<std::uint32_t>(600), -2, 0);
  EXPECT_GT(costs[0].slope, 3);
  EXPECT_GT(costs[1].mismatch, 1.5);
  EXPECT_LT(costs[2].slope, 1);
}

}  // namespace
}  // namespace cellfill
