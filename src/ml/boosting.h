#pragma once

#include <cstdint>
#include <span>

#include "ml/matrix.h"
#include "ml/tree_ensemble.h"

namespace cellfill {

// The defaults suit a few thousand rows and an init_score that is already a fair prediction.
struct BoostOptions {
  enum class Loss : std::uint8_t { squared, logistic, softmax };

  Loss loss = Loss::squared;
  std::size_t class_count = 1;  // Exceeds 1 only with Loss::softmax.
  std::size_t max_leaf_count = 15;
  std::size_t min_leaf_row_count = 20;
  std::size_t max_iteration_count = 200;
  std::size_t check_interval = 8;  // Iterations between checks of the out-of-fold loss.
  float learning_rate = 0.1F;
  float lambda_l2 = 5;
  std::uint64_t seed = 0;
};

struct BoostResult {
  TreeEnsemble trees;  // The mean of the folds' models. Empty if no tree reduced the loss.
  // For each row with a fold, its init_score plus the output of the model that excluded it.
  Matrix oof_scores;
};

// Fits gradient-boosted, extremely randomized trees that correct `init_score`, which has a column
// per class. Each fold's model trains on the other folds' rows; rows with fold id -1 always train.
// The models stop at the same iteration, which minimizes the sum of their out-of-fold losses.
BoostResult fit_boosted_trees(const Matrix& features, std::span<const float> targets,
                              const Matrix& init_score, std::span<const std::int8_t> fold_ids,
                              const BoostOptions& options);

}  // namespace cellfill
