#include <gtest/gtest.h>

#include "base/numeric.h"
#include "base/random.h"
#include "ml/gaussian.h"

#include "ml/simplex_least_squares.h"
#include "ml/sparse_neighbors.h"
#include "ml/tree_ensemble.h"
#include "validation/metrics.h"

namespace cellfill {
namespace {

TEST(Gaussian, RecoversLinearModelFromIncompleteRows) {
  Random random(2);
  Matrix rows(600, 3);
  std::vector<std::int8_t> fold_ids;
  for (std::size_t r = 0; r < rows.get_row_count(); ++r) {
    rows[r][1] = static_cast<float>((3 * random.next_uniform()) - 1.5);
    rows[r][2] = static_cast<float>((3 * random.next_uniform()) - 1.5);
    rows[r][0] = rows[r][1] - (0.5F * rows[r][2]);
    if (r % 3 == 0) rows[r][1 + (r % 2)] = kNaNf;
    fold_ids.push_back(static_cast<std::int8_t>(r % 5));
  }
  const Gaussian model = fit_gaussians(rows, 1, fold_ids, 5).back();
  std::vector<float> complete_features{kNaNf, 1, -1};
  std::vector<float> partial_features{kNaNf, kNaNf, -1};
  EXPECT_LT(model.impute_row(complete_features), 0.01);
  EXPECT_NEAR(complete_features[0], 1.5, 0.02);
  EXPECT_NEAR(model.impute_row(partial_features), 0.75, 0.1);
}

TEST(SimplexLeastSquares, AveragesErrorsThatCancel) {
  SimplexLeastSquares solver(3);
  for (int i = 0; i < 1000; ++i) solver.add_example(std::array{10.0, 1.0, -3.0}, 0);
  const std::vector<double> weights = solver.solve_weights(0b011);
  EXPECT_EQ(weights, (std::vector<double>{0, 1, 0}));
  EXPECT_NEAR(dot(solver.solve_weights(), std::array{10.0, 1.0, -3.0}), 0, 0.05);
}

TEST(Gaussian, ValidateRejectsTruncatedPrecision) {
  EXPECT_NO_THROW(Gaussian({0, 0}, {1, 0, 0, 1}).validate(2));
  EXPECT_THROW(Gaussian({0, 0}, {1, 0, 0}).validate(2), CorruptModelError);
}

TEST(SparseNeighbors, RanksRowsByDotProductAndValidatesIndices) {
  SparseMatrix rows;
  rows.add_list(std::array{SparseEntry{0, 1}, SparseEntry{2, 1}});
  rows.add_list(std::array{SparseEntry{1, 1}});
  rows.add_list(std::array{SparseEntry{2, 3}});
  const SparseNeighbors index(rows, 3);
  const SparseMatrix neighbors = index.find_nearest(rows, 3);
  ASSERT_EQ(neighbors[0].size(), 2UZ);
  EXPECT_EQ(neighbors[0][0].index, 2U);
  EXPECT_EQ(neighbors[0][0].value, 3);
  EXPECT_EQ(neighbors[0][1].index, 0U);
  EXPECT_NO_THROW(index.validate(3, 3));
  EXPECT_THROW(index.validate(2, 3), CorruptModelError);
  EXPECT_THROW(index.validate(3, 2), CorruptModelError);
}

TEST(TreeEnsemble, PredictsAndValidatesFeatures) {
  TreeEnsemble trees;
  trees.add_tree(std::to_array<TreeEnsemble::Node>({{0.5F, 1, 1, true}, {3, -1}, {7, -1}}));
  EXPECT_EQ(trees.predict(std::array{0.0F, 0.5F}), 3);
  EXPECT_EQ(trees.predict(std::array{0.0F, 0.6F}), 7);
  EXPECT_EQ(trees.predict(std::array{0.0F, kNaNf}), 3);
  EXPECT_NO_THROW(trees.validate(2, 1));
  EXPECT_THROW(trees.validate(1, 1), CorruptModelError);
  EXPECT_THROW(trees.validate(2, 2), CorruptModelError);
}

TEST(Rouge1, IsTheF1OfSharedWords) {
  EXPECT_DOUBLE_EQ(compute_rouge1("Sony Ericsson", "sony"), 2.0 / 3);
  EXPECT_DOUBLE_EQ(compute_rouge1("New York", ""), 0);
}

}  // namespace
}  // namespace cellfill
