#include "ml/boosting.h"

#include <cmath>

#include "base/numeric.h"
#include "base/parallel.h"
#include "ml/lanes.h"
#include "ml/tree_grower.h"

namespace cellfill {
namespace {

struct BoostingParameters {
  std::size_t min_leaf_count = 4;  // Training is skipped if the rows cannot fill this many leaves.
  // Training stops at the first check that reduces the loss by less than this fraction. The trees
  // since the check before are dropped, so that chance gains do not accumulate.
  double min_relative_gain = 1e-3;
  double min_gain_row_count = 5;  // Nor less than the loss of this many average rows.
};
constexpr BoostingParameters kBoosting;

// The training state of the model that excludes one fold. Its matrices are by class and then row,
// and padded to whole vectors.
class FoldBooster {
 public:
  FoldBooster(const Matrix& features, const Matrix& indicators, const Matrix& init_scores,
              std::span<const std::int8_t> fold_ids, int fold, const BoostOptions& options)
      : indicators_(indicators),
        options_(options),
        scores_(init_scores),
        gradients_(init_scores.get_row_count(), init_scores.get_column_count()),
        hessians_(init_scores.get_row_count(), init_scores.get_column_count()),
        trees_(options.class_count) {
    std::vector<std::uint32_t> training_rows;
    for (std::uint32_t row = 0; row < fold_ids.size(); ++row)
      (fold_ids[row] == fold ? validation_rows_ : training_rows).push_back(row);
    validation_features_ = Matrix(validation_rows_.size(), features.get_column_count());
    for (std::size_t i = 0; i < validation_rows_.size(); ++i)
      std::ranges::copy(features[validation_rows_[i]], validation_features_[i].begin());
    if (!training_rows.empty() && !validation_rows_.empty()) {
      grower_.emplace(features, std::move(training_rows),
                      TreeGrower::Limits{options.max_leaf_count, options.min_leaf_row_count,
                                         options.learning_rate, options.lambda_l2},
                      options.seed + fold);
    }
    compute_gradients();
  }

  // Grows trees that are pending until accept_trees().
  void run_iterations() {
    pending_trees_ = TreeEnsemble(options_.class_count);
    if (!grower_) return;
    TreeGrower& grower = *grower_;
    for (std::size_t i = 0; i < options_.check_interval; ++i) {
      if (i > 0) compute_gradients();
      for (std::size_t k = 0; k < options_.class_count; ++k) {
        const bool has_unit_hessian = options_.loss == BoostOptions::Loss::squared;
        pending_trees_.add_tree(grower.grow_tree(gradients_[k].data(),
                                                 has_unit_hessian ? nullptr : hessians_[k].data(),
                                                 scores_[k].data()));
      }
    }
    std::vector<double> outputs(validation_rows_.size() * options_.class_count);
    pending_trees_.accumulate_scores(validation_features_, outputs);
    for (std::size_t i = 0; i < validation_rows_.size(); ++i) {
      for (std::size_t k = 0; k < options_.class_count; ++k)
        scores_[k][validation_rows_[i]] +=
            static_cast<float>(outputs[(i * options_.class_count) + k]);
    }
    compute_gradients();
  }

  void accept_trees(Matrix& oof_scores) {
    trees_.add_trees(pending_trees_, 1);
    for (const std::uint32_t row : validation_rows_) {
      for (std::size_t k = 0; k < options_.class_count; ++k) oof_scores[row][k] = scores_[k][row];
    }
  }

  // Summed over the validation rows. A gradient is the prediction less the target.
  [[nodiscard]] double compute_loss() const {
    double loss = 0;
    for (std::size_t k = 0; k < options_.class_count; ++k) {
      for (const std::uint32_t row : validation_rows_) {
        const float error = std::abs(gradients_[k][row]);
        if (options_.loss == BoostOptions::Loss::squared) {
          loss += error * error;
        } else if (options_.class_count == 1 || indicators_[k][row] == 1) {
          loss -= std::log(std::max(1e-6F, 1 - error));
        }
      }
    }
    return loss;
  }

  [[nodiscard]] const TreeEnsemble& get_trees() const { return trees_; }

 private:
  CELLFILL_VECTORIZED void compute_gradients() {
    const std::size_t class_count = options_.class_count;
    for (std::size_t row = 0; row < scores_.get_column_count(); row += kLaneCount) {
      Lanes max_score = load_lanes(&scores_[0][row]);
      if (options_.loss == BoostOptions::Loss::squared) {
        store_lanes(max_score - load_lanes(&indicators_[0][row]), &gradients_[0][row]);
        continue;
      }
      // The logistic loss is a softmax against a second class with the score 0.
      if (class_count == 1) max_score = compute_max(max_score, Lanes{});
      for (std::size_t k = 1; k < class_count; ++k)
        max_score = compute_max(max_score, load_lanes(&scores_[k][row]));
      Lanes total = class_count == 1 ? approximate_exp(-max_score) : Lanes{};
      for (std::size_t k = 0; k < class_count; ++k) {
        const Lanes odds = approximate_exp(load_lanes(&scores_[k][row]) - max_score);
        store_lanes(odds, &gradients_[k][row]);
        total += odds;
      }
      for (std::size_t k = 0; k < class_count; ++k) {
        const Lanes probability = load_lanes(&gradients_[k][row]) / total;
        store_lanes(probability - load_lanes(&indicators_[k][row]), &gradients_[k][row]);
        store_lanes(probability * (1 - probability), &hessians_[k][row]);
      }
    }
  }

  const Matrix& indicators_;  // The target, or for each class whether the row has it.
  const BoostOptions& options_;
  std::vector<std::uint32_t> validation_rows_;
  Matrix validation_features_;
  Matrix scores_;
  Matrix gradients_;
  Matrix hessians_;
  std::optional<TreeGrower> grower_;
  TreeEnsemble trees_;
  TreeEnsemble pending_trees_;
};

}  // namespace

BoostResult fit_boosted_trees(const Matrix& features, std::span<const float> targets,
                              const Matrix& init_score, std::span<const std::int8_t> fold_ids,
                              const BoostOptions& options) {
  BoostResult result{.trees = TreeEnsemble(options.class_count), .oof_scores = init_score};
  const std::size_t row_count = features.get_row_count();
  if (row_count < kBoosting.min_leaf_count * options.min_leaf_row_count) return result;
  Matrix padded_features(row_count, round_up_to_lanes(features.get_column_count()));
  Matrix indicators(options.class_count, round_up_to_lanes(row_count));
  Matrix init_scores = indicators;
  for (std::size_t row = 0; row < row_count; ++row) {
    std::ranges::copy(features[row], padded_features[row].begin());
    for (std::size_t k = 0; k < options.class_count; ++k) {
      indicators[k][row] = options.class_count == 1
                               ? targets[row]
                               : static_cast<float>(targets[row] == static_cast<float>(k));
      init_scores[k][row] = init_score[row][k];
    }
  }
  std::vector<FoldBooster> boosters;
  for (int fold = 0; fold <= std::ranges::max(fold_ids); ++fold)
    boosters.emplace_back(padded_features, indicators, init_scores, fold_ids, fold, options);
  const auto compute_total_loss = [&] {
    double sum = 0;
    for (const FoldBooster& booster : boosters) sum += booster.compute_loss();
    return sum;
  };
  const auto validated_count = std::ranges::count_if(fold_ids, [](int fold) { return fold >= 0; });
  const double min_gain = std::max(kBoosting.min_relative_gain,
                                   divide_or_zero(kBoosting.min_gain_row_count, validated_count));
  double loss = compute_total_loss();
  for (std::size_t i = 0; i < options.max_iteration_count; i += options.check_interval) {
    parallel_for(boosters.size(), [&](std::size_t fold) { boosters[fold].run_iterations(); });
    const double previous_loss = std::exchange(loss, compute_total_loss());
    if (!(loss < previous_loss * (1 - min_gain))) break;
    for (FoldBooster& booster : boosters) booster.accept_trees(result.oof_scores);
  }
  for (const FoldBooster& booster : boosters)
    result.trees.add_trees(booster.get_trees(), divide_or_zero(1, boosters.size()));
  return result;
}

}  // namespace cellfill
