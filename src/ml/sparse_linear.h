#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ml/matrix.h"
#include "serialization/stored.h"

// Linear models on sparse rows of about unit length, fitted by dual coordinate descent.
namespace cellfill {

// The rows of a cross-validation.
struct SparseFolds {
  const SparseMatrix& rows;
  std::span<const std::int8_t> fold_ids;  // By row. Every model is trained on a row with -1.
  const SparseMatrix& validation_rows;    // Each is predicted by the model without its fold.
  std::span<const std::int8_t> validation_fold_ids;
  int fold_count;
  std::size_t feature_count;
  std::uint64_t seed;
};

// One-vs-rest support vector machines. A feature stores weights only for the classes that it occurs
// with or causes errors for, so the cost is nearly independent of the class count.
class SparseClassifier {
 public:
  SparseClassifier() = default;
  // Trains on all rows. `oof_classes` receives the out-of-fold predict_top_classes, with
  // `top_count`, of each validation row.
  SparseClassifier(const SparseFolds& folds, std::span<const std::int32_t> labels,
                   std::size_t class_count, std::size_t top_count,
                   std::vector<std::vector<SparseEntry>>& oof_classes);

  // Returns at most `count` classes per row, by descending score. A class at the margin scores 1,
  // and an unrelated class 0.
  [[nodiscard]] SparseMatrix predict_top_classes(const SparseMatrix& rows, std::size_t count) const;

  void validate(std::size_t feature_count, std::size_t class_count) const;
  CELLFILL_STORED(weights_, class_count_)

 private:
  SparseMatrix weights_;  // A row per feature, and a column per class.
  std::size_t class_count_ = 0;
};

// Ridge regression.
class SparseRegressor {
 public:
  SparseRegressor() = default;
  // Trains on all rows. `oof_estimates` receives the out-of-fold estimate of each validation row.
  SparseRegressor(const SparseFolds& folds, std::span<const double> targets,
                  std::vector<double>& oof_estimates);

  [[nodiscard]] double predict(SparseRow row) const;
  [[nodiscard]] double get_weight(std::uint32_t feature) const { return weights_[feature]; }

  void validate(std::size_t feature_count) const { check_model(weights_.size() == feature_count); }
  CELLFILL_STORED(weights_, intercept_)

 private:
  std::vector<double> weights_;
  double intercept_ = 0;
};

}  // namespace cellfill
