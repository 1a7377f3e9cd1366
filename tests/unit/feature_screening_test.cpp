#include "features/feature_screening.h"

#include <functional>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/numeric.h"
#include "base/random.h"
#include "table/schema_inference.h"

namespace cellfill {
namespace {

using CellGenerator = std::function<std::string(std::size_t row, std::size_t column)>;

Table generate_table(std::size_t row_count, std::size_t column_count,
                     const CellGenerator& generate_cell) {
  RawTable raw{.row_numbers = make_index_range(row_count)};
  for (std::size_t column = 0; column < column_count; ++column) {
    RawColumnBuilder builder;
    for (std::size_t row = 0; row < row_count; ++row) builder.add(generate_cell(row, column));
    raw.names.push_back(fmt::format("c{}", column));
    raw.columns.push_back(std::move(builder).finish());
  }
  const Schema schema = infer_schema(raw, {}, raw.names).schema;
  return {schema, std::move(raw)};
}

std::string generate_word(std::uint64_t seed) {
  Random random(seed);
  std::string word;
  while (word.size() < 7) word += static_cast<char>('a' + random.next_index(26));
  return word;
}

TEST(FeatureScreener, SelectsEveryOtherColumnOfNarrowTable) {
  const Table table = generate_table(20, 64, [](std::size_t row, std::size_t column) {
    return std::to_string(combine_hashes(row, column) % 100);
  });
  std::vector<std::size_t> expected = make_index_range(64);
  std::erase(expected, 9);
  EXPECT_EQ(FeatureScreener(table).select_columns(9), expected);
}

TEST(FeatureScreener, SelectsCorrelatedColumnAtAnyDistance) {
  // The last size needs the first pass.
  for (const auto& [row_count, column_count] : {std::pair(100UZ, 65UZ), {200, 1500}, {700, 4000}}) {
    const std::size_t feature = column_count - 2;
    const Table table =
        generate_table(row_count, column_count, [&](std::size_t row, std::size_t column) {
          const std::uint64_t noise = combine_hashes(row, column) % 100;
          return std::to_string(column == feature ? (3 * (combine_hashes(row, 1) % 100)) + noise
                                                  : noise);
        });
    const std::vector<std::size_t> selected = FeatureScreener(table).select_columns(1);
    EXPECT_TRUE(std::ranges::contains(selected, feature)) << column_count;
    EXPECT_FALSE(std::ranges::contains(selected, 1)) << column_count;
    EXPECT_LE(selected.size(), 64UZ);
  }
}

TEST(FeatureScreener, SelectsTextThatContainsTargetAmongManyTextColumns) {
  for (const std::size_t feature : {150, 220, 299}) {
    const Table table = generate_table(800, 300, [&](std::size_t row, std::size_t column) {
      std::string target = generate_word(combine_hashes(row, feature) % 12);
      if (column == 0) return target;
      const std::uint64_t seed = combine_hashes(row, column);
      return fmt::format("{} {}", generate_word(seed),
                         column == feature ? target : generate_word(~seed));
    });
    EXPECT_TRUE(std::ranges::contains(FeatureScreener(table).select_columns(0), feature))
        << feature;
  }
}

}  // namespace
}  // namespace cellfill
