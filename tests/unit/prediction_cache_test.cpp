#include "imputation/prediction_cache.h"

#include <gtest/gtest.h>

namespace cellfill {
namespace {

TEST(PredictionCache, PredictsOnlySkippedCellsAndChunksBeyondItsLimit) {
  PredictionCache cache(4);
  const std::vector<RowIndex> rows{10, 11, 12};
  std::vector<RowIndex> predicted_rows;
  // An odd row gets its number only from a stage that yields guesses.
  const auto get_numbers = [&](std::size_t column, StageYield min_yield) {
    predicted_rows.clear();
    const auto predict = [&](std::span<const RowIndex> requested_rows) {
      predicted_rows.append_range(requested_rows);
      std::vector<EnsembleResult> results;
      for (const RowIndex row : requested_rows) {
        const bool is_skipped = row % 2 == 1 && min_yield == StageYield::fills;
        results.push_back(
            {.prediction = {.number = is_skipped ? 0.0 : row}, .is_improbable = row % 2 == 1});
      }
      return results;
    };
    std::vector<double> numbers;
    for (const EnsembleResult& result : cache.predict_chunk({column, 0}, rows, min_yield, predict))
      numbers.push_back(result.prediction.number);
    return numbers;
  };
  const std::vector<double> all_numbers{10, 11, 12};
  EXPECT_EQ(get_numbers(0, StageYield::fills), (std::vector<double>{10, 0, 12}));
  EXPECT_EQ(predicted_rows, rows);
  EXPECT_EQ(get_numbers(0, StageYield::guesses), all_numbers);
  EXPECT_EQ(predicted_rows, std::vector<RowIndex>{11});
  EXPECT_EQ(get_numbers(0, StageYield::guesses), all_numbers);
  EXPECT_TRUE(predicted_rows.empty());
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(get_numbers(1, StageYield::guesses), all_numbers);
    EXPECT_EQ(predicted_rows, rows);
  }
}

}  // namespace
}  // namespace cellfill
