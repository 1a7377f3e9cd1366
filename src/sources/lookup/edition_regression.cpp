#include "sources/lookup/edition_regression.h"

#include <map>

#include "base/numeric.h"
#include "ml/robust_ridge.h"

namespace cellfill {
namespace {

struct EditionRegressionParameters {
  std::size_t min_row_count = 15;  // For a column to get weights; fewer rows would fit noise.
  std::size_t max_column_count = 16;
  double slope_prior_stddev = 0.3;
  double offset_prior_stddev = 0.3;  // In multiples of the average's error.
  // A value this many of its column's errors from the average is taken to be another entity's. It
  // is part of the stored feature definition.
  double max_deviation = 8;
  // The correction must bring more held-out rows closer than it moves away, by this many standard
  // deviations of a sign test. With few rows and noisy editions, the plain average is better.
  std::size_t fold_count = 4;
  double min_z_score = 2.5;
};
constexpr EditionRegressionParameters kEditionRegression;

bool improves_held_out_rows(std::span<const std::vector<double>> features,
                            std::span<const double> residuals,
                            std::span<const double> prior_stddevs) {
  double net_improved_count = 0;
  for (std::size_t fold = 0; fold < kEditionRegression.fold_count; ++fold) {
    std::vector<std::vector<double>> training_features;
    std::vector<double> training_residuals;
    for (std::size_t i = 0; i < features.size(); ++i) {
      if (i % kEditionRegression.fold_count == fold) continue;
      training_features.push_back(features[i]);
      training_residuals.push_back(residuals[i]);
    }
    const std::vector<double> weights =
        fit_robust_ridge(training_features, training_residuals, prior_stddevs);
    for (std::size_t i = fold; i < features.size(); i += kEditionRegression.fold_count) {
      const double gain =
          std::abs(residuals[i]) - std::abs(residuals[i] - dot(features[i], weights));
      if (gain != 0) net_improved_count += gain > 0 ? 1 : -1;
    }
  }
  return net_improved_count > kEditionRegression.min_z_score * std::sqrt(features.size());
}

}  // namespace

EditionRegression::EditionRegression(std::span<const EditionValues> rows,
                                     std::span<const double> true_values) {
  struct ColumnUsage {
    std::size_t row_count = 0;
    double relevance = 0;  // The sum over its rows of its precision, relative to the best column's.
  };
  std::map<std::uint32_t, ColumnUsage> usage;
  std::vector<double> average_errors;
  for (const EditionValues& row : rows) {
    average_errors.push_back(row.average_error);
    for (const EditionValues::Edition& edition : row.editions) {
      ++usage[edition.match_index].row_count;
      usage[edition.match_index].relevance += square(row.editions[0].error / edition.error);
    }
  }
  for (const auto& [match_index, column] : usage) {
    if (column.row_count >= kEditionRegression.min_row_count) match_indices_.push_back(match_index);
  }
  if (match_indices_.empty()) return;
  keep_top_k(match_indices_, kEditionRegression.max_column_count, [&](auto a, auto b) {
    return std::pair(-usage[a].relevance, a) < std::pair(-usage[b].relevance, b);
  });
  typical_error_ = compute_quantile(average_errors, 0.5);

  std::vector<std::vector<double>> features;
  std::vector<double> residuals;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    features.push_back(build_features(rows[i]));
    residuals.push_back((true_values[i] - rows[i].average) / rows[i].average_error);
  }
  std::vector<double> prior_stddevs;
  for (std::size_t i = 0; i < match_indices_.size(); ++i) {
    prior_stddevs.push_back(kEditionRegression.slope_prior_stddev);
    prior_stddevs.push_back(kEditionRegression.offset_prior_stddev);
  }
  if (improves_held_out_rows(features, residuals, prior_stddevs)) {
    weights_ = fit_robust_ridge(features, residuals, prior_stddevs);
  } else {
    match_indices_.clear();
  }
}

// The features are in units of the row's `average_error`.
std::vector<double> EditionRegression::build_features(const EditionValues& row) const {
  // A row that has a far more accurate column than most rows needs no correction from the others.
  const double shrinkage = square(std::min(1.0, row.average_error / typical_error_));
  std::vector<double> features(2 * match_indices_.size());
  for (const EditionValues::Edition& edition : row.editions) {
    const auto column = static_cast<std::size_t>(
        std::ranges::find(match_indices_, edition.match_index) - match_indices_.begin());
    const double deviation = edition.value - row.average;
    if (column == match_indices_.size() ||
        std::abs(deviation) > kEditionRegression.max_deviation * edition.error)
      continue;
    features[2 * column] = shrinkage * deviation / row.average_error;
    features[(2 * column) + 1] = shrinkage;
  }
  return features;
}

double EditionRegression::predict_value(const EditionValues& row) const {
  if (weights_.empty()) return row.average;
  return row.average + (row.average_error * dot(build_features(row), weights_));
}

void EditionRegression::validate() const {
  check_model(weights_.size() == 2 * match_indices_.size());
}

}  // namespace cellfill
