#include "constraints/constraint_search.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "synthetic_data.h"

namespace cellfill {
namespace {

ConstraintSet find_all_constraints(const Table& table) {
  std::vector<ConstraintTarget> targets;
  for (std::size_t column = 0; column < table.get_column_count(); ++column)
    targets.push_back({column, make_index_range(table.get_column_count())});
  return find_constraints(table, targets, true);
}

TEST(ConstraintSearch, FindsNothingInUnconstrainedTables) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    double walk = 0;
    const Table table =
        generate_csv_table("group,a,b,large,skewed,walk,sparse", 10 + (seed * seed), [&](auto row) {
          walk += random.next_uniform() - 0.5;
          return fmt::format("g{},{},{},{},{:.2f},{:.3f},{}", row / 8, random.next_index(900),
                             300 + random.next_index(900), 5000 + random.next_index(900),
                             std::exp(7 * random.next_uniform()), walk,
                             random.next_index(5) == 0 ? 0 : random.next_index(500));
        });
    const ConstraintSet constraints = find_all_constraints(table);
    EXPECT_TRUE(constraints.sums.empty()) << seed;
    EXPECT_TRUE(constraints.monotones.empty()) << seed;
    for (const ValueDomain& domain : constraints.domains)
      EXPECT_TRUE(domain.zero_rules.empty() && domain.levels.empty() && !domain.is_clock) << seed;
  }
}

TEST(ConstraintSearch, FindsPartsBesideAnUnrelatedColumn) {
  Random random(1);
  const Table table = generate_csv_table("a,unrelated,b,total", 100, [&](auto) {
    const std::size_t a = 50 + random.next_index(900);
    const std::size_t b = 50 + random.next_index(900);
    return fmt::format("{},{},{},{}", a, random.next_index(90), b, a + b);
  });
  const ConstraintSet constraints = find_all_constraints(table);
  const auto sum = std::ranges::find(constraints.sums, true, &SumConstraint::is_equality);
  ASSERT_NE(sum, constraints.sums.end());
  EXPECT_EQ(sum->part_columns, (std::vector<std::size_t>{0, 2}));
  EXPECT_EQ(sum->total_column, 3);
}

TEST(ConstraintSet, RejectsAColumnOutsideTheSchema) {
  const Schema schema{{.kind = LogicalType::number, .number_format = NumberFormat()}};
  const ConstraintSet valid{.monotones = {{.column = 0}}};
  EXPECT_NO_THROW(valid.validate(schema));
  const ConstraintSet constraints{.sums = {{.part_columns = {1}, .total_column = 0}}};
  EXPECT_THROW(constraints.validate(schema), CorruptModelError);
}

}  // namespace
}  // namespace cellfill
