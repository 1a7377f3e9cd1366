#include "ml/boosting.h"

#include <gtest/gtest.h>

#include "base/numeric.h"
#include "base/random.h"

namespace cellfill {
namespace {

struct Examples {
  Matrix features;
  std::vector<float> targets;
  std::vector<std::int8_t> fold_ids;
};

// The target is an interaction of the last two features, or without `has_signal` a random bit.
Examples generate_examples(std::size_t feature_count, bool has_signal, std::uint64_t seed) {
  Random random(seed);
  Examples examples{Matrix(2000, feature_count)};
  for (std::size_t r = 0; r < examples.features.get_row_count(); ++r) {
    const std::span<float> row = examples.features[r];
    for (float& value : row) value = static_cast<float>(random.next_uniform());
    const bool is_positive =
        has_signal ? row.back() > 0.3F && row[feature_count - 2] < 0.6F : random.next_index(2) == 0;
    examples.targets.push_back(is_positive ? 1 : 0);
    examples.fold_ids.push_back(static_cast<std::int8_t>(r % 3));
  }
  return examples;
}

TEST(Boosting, LearnsAnInteractionWithEachLoss) {
  using enum BoostOptions::Loss;
  for (const auto& [loss, feature_count] :
       {std::pair(squared, 3UZ), std::pair(logistic, 13UZ), std::pair(softmax, 30UZ)}) {
    const auto [features, targets, fold_ids] =
        generate_examples(feature_count, true, feature_count);
    const std::size_t class_count = loss == softmax ? 2 : 1;
    const BoostResult result =
        fit_boosted_trees(features, targets, Matrix(targets.size(), class_count), fold_ids,
                          {.loss = loss, .class_count = class_count});
    std::size_t error_count = 0;
    for (std::size_t r = 0; r < targets.size(); ++r) {
      const auto scores = result.oof_scores[r];
      const float threshold = loss == squared ? 0.5F : (loss == softmax ? scores[0] : 0);
      error_count += (scores.back() > threshold) != (targets[r] == 1) ? 1 : 0;
    }
    EXPECT_LT(error_count, 40) << feature_count;
  }
}

TEST(Boosting, KeepsNoTreeForNoise) {
  const auto [features, targets, fold_ids] = generate_examples(10, false, 1);
  EXPECT_TRUE(fit_boosted_trees(features, targets, Matrix(targets.size(), 1, 0.5F), fold_ids, {})
                  .trees.empty());
}

TEST(TreeEnsemble, BatchScoresEqualThoseOfSingleRows) {
  auto [features, targets, fold_ids] = generate_examples(5, true, 2);
  const TreeEnsemble trees =
      fit_boosted_trees(features, targets, Matrix(targets.size(), 1), fold_ids, {}).trees;
  ASSERT_FALSE(trees.empty());
  for (std::size_t r = 0; r < targets.size(); r += 7) features[r][r % 5] = kNaNf;
  std::vector<double> scores(targets.size());
  trees.accumulate_scores(features, scores);
  for (std::size_t r = 0; r < targets.size(); ++r)
    ASSERT_EQ(scores[r], trees.predict(features[r])) << r;
}

}  // namespace
}  // namespace cellfill
