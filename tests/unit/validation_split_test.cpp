#include "validation/validation_split.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "synthetic_data.h"

namespace cellfill {
namespace {

TEST(ValidationSplit, ValidatesEveryObservedRowOfASmallTableInStratifiedFolds) {
  const TrainingData data = create_test_data(
      generate_csv_table("x,y", 500,
                         [](std::size_t row) {
                           return fmt::format("{},{}", row,
                                              row % 7 == 0 ? "" : (row % 5 == 0 ? "a" : "b"));
                         }),
      1);
  EXPECT_EQ(data.split.validation_rows, data.observed_rows);
  for (const RowIndex row : data.missing_rows) EXPECT_EQ(data.split.fold_ids[row], -1);
  std::map<int, int> rare_counts;
  for (const RowIndex row : data.observed_rows)
    rare_counts[data.split.fold_ids[row]] += data.label_ids[row];
  ASSERT_EQ(rare_counts.size(), 5);
  for (const auto [fold, count] : rare_counts) EXPECT_NEAR(count, data.labels[1].count / 5.0, 1.5);
}

TEST(ValidationSplit, KeepsAKeyInOneFoldIfMissingRowsHaveUnseenKeys) {
  const Table table = generate_csv_table("key,y", 600, [](std::size_t row) {
    const std::size_t key = row % 100;
    return fmt::format("key{},{}", key, key < 20 ? "" : std::to_string(key % 9));
  });
  const TrainingData data = create_test_data(table, 1);
  std::map<ValueHash, std::set<int>> folds_by_key;
  for (const RowIndex row : data.observed_rows)
    folds_by_key[table[0].get_key(row)].insert(data.split.fold_ids[row]);
  ASSERT_EQ(folds_by_key.size(), 80);
  for (const auto& [key, folds] : folds_by_key) EXPECT_EQ(folds.size(), 1);
}

TEST(ValidationSplit, MasksComissingColumnsInAboutHalfOfTheObservedRows) {
  const TrainingData data =
      create_test_data(generate_csv_table("id,x,y", 1000,
                                          [](std::size_t row) {
                                            return row % 5 == 0 ? fmt::format("{},,", row)
                                                                : fmt::format("{0},{0},{0}", row);
                                          }),
                       2);
  const auto masked_count = std::ranges::count_if(
      data.observed_rows, [&](RowIndex row) { return data.table[1].is_null(row); });
  EXPECT_NEAR(divide_or_zero(masked_count, data.observed_rows.size()), 0.5, 0.07);
  EXPECT_TRUE(data.table[0].get_null_rows().empty());
}

TEST(ValidationSplit, MasksWindowsAsLongAsTheRunsOfMissingCells) {
  const auto get_max_window = [](std::size_t period, std::size_t run_length) {
    const TrainingData data = create_test_data(
        generate_csv_table("x,y", 1000,
                           [&](std::size_t row) {
                             const bool is_missing = (row + period - 3) % period < run_length;
                             return fmt::format("1,{}", is_missing ? "" : std::to_string(row));
                           }),
        1);
    int length = 0;
    for (const MaskWindow window : data.split.mask_windows)
      length = std::max(length, window.before + window.after);
    return length;
  };
  EXPECT_EQ(get_max_window(50, 10), 9);
  EXPECT_EQ(get_max_window(5, 1), 0);
}

TEST(RowOrder, InterpolatesWithinAGroupByTimeDistance) {
  const Table table = csv_table("site,time,y\na,0,10\nb,1,500\na,9,\nb,9,700\na,10,20\n");
  const auto interpolate = [&](const RowOrder& order) {
    return AdjacentObservations(order, table[2], 2).interpolate([&](RowIndex row) {
      return table[2].get_number(row);
    });
  };
  const std::array<std::size_t, 1> site{0};
  EXPECT_DOUBLE_EQ(interpolate({table}), 600);
  EXPECT_DOUBLE_EQ(interpolate({table, {}, site}), 15);
  EXPECT_DOUBLE_EQ(interpolate({table, {}, site, 1}), 19);
}

}  // namespace
}  // namespace cellfill
