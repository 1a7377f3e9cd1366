#include <map>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/random.h"
#include "sources/patterns/dependencies.h"
#include "tables.h"
#include "text/group_patterns.h"
#include "text/similar_rows.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

using Texts = std::vector<std::string_view>;
using Matches = std::vector<SimilarRows::Match>;

TEST(LdiPaper, Example2KeepsTheLongestFrequentPatternsOfOneGroup) {
  const std::vector<Texts> groups{{"aab", "aa", "ab"}, {"ax", "ya", "a"}};
  EXPECT_EQ(find_group_patterns(groups, 0.6)[0], (std::vector<std::string>{"aa", "ab"}));
}

TEST(LdiPaper, Example3PassesWhenFourOfFiveGroupsHaveAPattern) {
  const Table table =
      csv_table("text,target\nak,A\nla,A\nbm,B\nnb,B\nco,C\npc,C\ndq,D\nrd,D\ns,E\nt,E\n");
  const auto has_dependency = [&](double p) {
    return !find_dependencies(table, 1, table[1].get_observed_rows(),
                              {.p = p, .q = 1, .m = 5, .n = 2})
                .empty();
  };
  EXPECT_TRUE(has_dependency(0.8));
  EXPECT_FALSE(has_dependency(0.81));
}

TEST(LdiPaper, Example4PrefersADistinctTargetToAMoreSimilarRow) {
  const std::vector<Texts> columns{{"ab", "bc", "cab"}, {"defg", "fg", "ef"}};
  const std::vector<SimilarRows::Query> query{{.cells = {"abc", "def"}, .k = 2}};
  const Matches matches = SimilarRows(columns, {0, 1, 0}).find(query)[0];
  ASSERT_EQ(matches.size(), 2);
  EXPECT_EQ(matches[0].row, 0);
  EXPECT_NEAR(matches[0].similarity, 0.708, 0.001);
  EXPECT_EQ(matches[1].row, 1);
  EXPECT_NEAR(matches[1].similarity, 0.5, 0.001);
}

double compute_reference_similarity(std::string_view first, std::string_view second) {
  const std::u32string a = decode_utf8(first);
  const std::u32string b = decode_utf8(second);
  std::size_t max_length = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    while (i + max_length < a.size() && b.find(a.substr(i, max_length + 1)) != std::u32string::npos)
      ++max_length;
  }
  return divide_or_zero(max_length, std::max(a.size(), b.size()));
}

Matches search_exhaustively(const std::vector<Texts>& columns,
                            const std::vector<std::uint32_t>& targets,
                            const SimilarRows::Query& query) {
  std::map<std::uint32_t, SimilarRows::Match> best;
  for (std::uint32_t row = 0; row < targets.size(); ++row) {
    if (query.skip(row)) continue;
    double sum = 0;
    for (std::size_t c = 0; c < columns.size(); ++c)
      sum += compute_reference_similarity(columns[c][row], query.cells[c]);
    const SimilarRows::Match match{row, divide_or_zero(sum, columns.size())};
    auto& best_match = best.try_emplace(targets[row], match).first->second;
    if (match.similarity > best_match.similarity) best_match = match;
  }
  Matches matches;
  for (const auto& entry : best) matches.push_back(entry.second);
  keep_top_k(matches, query.k, [](auto a, auto b) {
    return std::pair(b.similarity, a.row) < std::pair(a.similarity, b.row);
  });
  return matches;
}

TEST(SimilarRows, MatchesExhaustiveSearch) {
  constexpr std::array letters{"a", "b", "é", "è", "東", " ", "😀"};  // Small, to produce ties.
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const std::size_t row_count = 1 + random.next_index(60);
    const std::size_t alphabet_size = 2 + random.next_index(letters.size() - 1);
    std::vector<std::vector<std::string>> cells(1 + random.next_index(3),
                                                std::vector<std::string>(row_count + 1));
    std::vector<Texts> columns;
    SimilarRows::Query query{.k = 1 + random.next_index(8),
                             .skip = [](std::uint32_t row) { return row % 7 == 3; }};
    for (auto& column : cells) {
      for (std::string& cell : column) {
        for (std::size_t remaining_count = random.next_index(9); remaining_count > 0;
             --remaining_count)
          cell += letters.at(random.next_index(alphabet_size));
      }
      columns.emplace_back(column.begin(), column.end() - 1);
      query.cells.push_back(column.back());
    }
    std::vector<std::uint32_t> targets(row_count);
    for (std::uint32_t& target : targets) target = random.next_index(12);
    const SimilarRows index(columns, targets);
    ASSERT_NO_THROW(index.validate(columns.size(), row_count));
    ASSERT_THROW(index.validate(columns.size(), row_count + 1), CorruptModelError);
    ASSERT_EQ(index.find({&query, 1})[0], search_exhaustively(columns, targets, query))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace cellfill
