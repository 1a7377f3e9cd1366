// The sparse models train all folds at once. Each is compared with one model for each fold.
#include <gtest/gtest.h>

#include "ml/sparse_linear.h"
#include "ml/sparse_neighbors.h"
#include "sources/patterns/spans.h"
#include "sources/patterns/text_screening.h"
#include "synthetic_data.h"

namespace cellfill {
namespace {

constexpr std::size_t kSparseFeatureCount = 240;
constexpr std::size_t kSparseClassCount = 6;

// Each class has its own features, and a quarter of the labels are random.
struct SparseSample {
  SparseMatrix rows;
  std::vector<std::int32_t> labels;
  std::vector<double> targets;
  std::vector<std::int8_t> fold_ids;

  [[nodiscard]] SparseFolds get_folds(int fold_count) const {
    return {rows, fold_ids, rows, fold_ids, fold_count, kSparseFeatureCount, 1};
  }
  [[nodiscard]] SparseSample copy_without_fold(int fold) const {
    SparseSample sample;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (fold_ids[i] == fold) continue;
      sample.rows.add_list(rows[i]);
      sample.labels.push_back(labels[i]);
      sample.targets.push_back(targets[i]);
      sample.fold_ids.push_back(-1);
    }
    return sample;
  }
};

SparseSample generate_sparse_sample(int fold_count) {
  Random random(fold_count);
  SparseSample sample;
  for (int row = 0; row < 200; ++row) {
    const std::size_t label = random.next_index(kSparseClassCount);
    for (const std::size_t group : random.sample(make_index_range(40), 8)) {
      sample.rows.add({static_cast<std::uint32_t>((group * kSparseClassCount) + label),
                       static_cast<float>(0.25 + (random.next_uniform() / 5))});
    }
    sample.rows.end_list();
    sample.labels.push_back(static_cast<std::int32_t>(
        random.next_index(4) == 0 ? random.next_index(kSparseClassCount) : label));
    sample.targets.push_back(1e6 + sample.labels.back());
    sample.fold_ids.push_back(static_cast<std::int8_t>(row % fold_count));
  }
  return sample;
}

class SparseFoldModels : public testing::TestWithParam<int> {
 protected:
  int fold_count = GetParam();
  SparseSample sample = generate_sparse_sample(fold_count);
};

TEST_P(SparseFoldModels, RegressorMatchesOneModelForEachFold) {
  std::vector<double> oof_estimates;
  const SparseRegressor full_model(sample.get_folds(fold_count), sample.targets, oof_estimates);
  double oof_difference = 0;
  double full_difference = 0;
  for (int fold = 0; fold < fold_count; ++fold) {
    const SparseSample training = sample.copy_without_fold(fold);
    std::vector<double> unused;
    const SparseRegressor model(training.get_folds(0), training.targets, unused);
    for (std::size_t i = fold; i < sample.rows.size(); i += fold_count) {
      const double expected = model.predict(sample.rows[i]);
      oof_difference += std::abs(oof_estimates[i] - expected);
      full_difference += std::abs(full_model.predict(sample.rows[i]) - expected);
    }
  }
  EXPECT_LT(oof_difference, 0.15 * full_difference);
}

TEST_P(SparseFoldModels, ClassifierMatchesOneModelForEachFold) {
  std::vector<std::vector<SparseEntry>> oof_classes;
  const SparseClassifier full_model(sample.get_folds(fold_count), sample.labels, kSparseClassCount,
                                    kSparseClassCount, oof_classes);
  const SparseMatrix full_classes = full_model.predict_top_classes(sample.rows, kSparseClassCount);
  double oof_difference = 0;
  double full_difference = 0;
  for (int fold = 0; fold < fold_count; ++fold) {
    const SparseSample training = sample.copy_without_fold(fold);
    std::vector<std::vector<SparseEntry>> unused;
    const SparseMatrix expected =
        SparseClassifier(training.get_folds(0), training.labels, kSparseClassCount, 1, unused)
            .predict_top_classes(sample.rows, kSparseClassCount);
    for (std::size_t i = fold; i < sample.rows.size(); i += fold_count) {
      const auto get_true_score = [&](SparseRow classes) {
        const auto entry = std::ranges::find(classes, sample.labels[i], &SparseEntry::index);
        return entry == classes.end() ? 0 : entry->value;
      };
      oof_difference += get_true_score(oof_classes[i]) - get_true_score(expected[i]);
      full_difference += get_true_score(full_classes[i]) - get_true_score(expected[i]);
    }
  }
  EXPECT_LT(std::abs(oof_difference), 0.1 * full_difference);
}

TEST_P(SparseFoldModels, NeighborsMatchExhaustiveSearchOfTheOtherFolds) {
  const SparseMatrix nearest = SparseNeighbors(sample.rows, kSparseFeatureCount)
                                   .find_nearest(sample.rows, 5, sample.fold_ids, sample.fold_ids);
  for (std::size_t query = 0; query < sample.rows.size(); ++query) {
    std::vector<float> dense_query(kSparseFeatureCount);
    for (const auto [feature, value] : sample.rows[query]) dense_query[feature] = value;
    std::vector<SparseEntry> expected;
    for (std::uint32_t row = 0; row < sample.rows.size(); ++row) {
      float product = 0;
      for (const auto [feature, value] : sample.rows[row]) product += dense_query[feature] * value;
      if (product > 0 && sample.fold_ids[row] != sample.fold_ids[query])
        expected.push_back({row, product});
    }
    keep_top_k(expected, 5, has_greater_weight);
    EXPECT_TRUE(
        std::ranges::equal(nearest[query], expected, {}, &SparseEntry::index, &SparseEntry::index));
  }
}

INSTANTIATE_TEST_SUITE_P(FoldCounts, SparseFoldModels, testing::Values(2, 5, 10));

TEST(Spans, ContentHashesMatchThoseOfTheExtractedSpans) {
  for (const std::string_view text : {"", "Évry", "  São\tPaulo, AB-12 (東京)  x "}) {
    for (const bool ignores_accents : {false, true}) {
      const SpanOptions options{.max_word_count = 3, .ignores_accents = ignores_accents};
      std::vector<Span> spans;
      extract_spans(text, options, 0, {}, spans);
      EXPECT_TRUE(std::ranges::equal(hash_span_contents(text, options), spans, {}, {},
                                     &Span::content_hash));
      for (const Span& span : spans)
        EXPECT_EQ(span.content_hash,
                  hash_span_content(span.byte_range.get_text(text), ignores_accents));
    }
  }
}

TEST(Spans, NormalizedTextHasSingleSpacesAndLowerCase) {
  EXPECT_EQ(normalize_text(" \t@AZ[ \r\n b\x0e É "), "@az[ b\x0e é");
  EXPECT_EQ(normalize_text(" \n"), "");
  EXPECT_EQ(normalize_text(""), "");
}

TEST(TextScreening, SelectsOnlyTheTextsThatPredictTheTarget) {
  std::size_t unrelated_count = 0;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed);
    const Table table = generate_csv_table("title,note,group,price", 300, [&](std::size_t) {
      const bool is_premium = random.next_index(3) == 0;
      const std::size_t item = random.next_index(9000);
      const std::size_t note = random.next_index(9000);
      const char* group = is_premium && random.next_index(2) == 0 ? "high" : "low";
      return fmt::format("{} lamp {},batch {},{},{:.2f}", is_premium ? "gold" : "plain", item, note,
                         group, random.next_uniform() + (is_premium ? 0.5 : 0));
    });
    const TableNgrams ngrams(table);
    for (const std::size_t target : {2, 3}) {
      const auto columns =
          select_predictive_columns(create_test_data(table, target), ngrams, make_index_range(2));
      EXPECT_TRUE(std::ranges::contains(columns, 0)) << seed << ' ' << target;
      unrelated_count += std::ranges::count(columns, 1);
    }
  }
  EXPECT_LE(unrelated_count, 3);
}

}  // namespace
}  // namespace cellfill
