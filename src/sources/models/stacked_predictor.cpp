#include "sources/models/stacked_predictor.h"

#include <fmt/format.h>

#include "serialization/archive.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct StackedOutput {
  const char* name;
  float prior;
};
// By StackedPredictor::OutputIndex.
constexpr auto kStackedOutputs = std::to_array<StackedOutput>({
    {"ridge regression", 0.5},
    {"plain ridge regression", 0},
    {"nearest neighbours", 2},
    {"ridge regression, corrected by the nearest neighbours", 0},
    {"boosted trees", 1.5},
    {"boosted trees", 4},
    {"nearest neighbour", 0.3F},
});

// Part of the stored feature definition: saved trees and ensemble weights depend on these values.
struct StackedScoreParameters {
  double probability_offset = 0.015;  // Keeps the logarithm of a zero probability finite.
  double min_knn_error = 0.01;        // In standard deviations, for neighbors that all agree.
  // Validation does not cover a row that is much farther from all donors than they are from each
  // other, so a row below this fraction of min_similarity_ gets no label.
  double min_similarity_ratio = 0.5;
  // A label below these scores cannot win, and would only enlarge the ranker's input.
  float min_knn_score = 0.05F;
  double min_tree_probability = 0.02;
  double log_probability_range = 4;  // Maps probabilities above that minimum to about 0 to 1.
  float max_tree_score = 30;         // Keeps the exponential within the range of a float.
};
constexpr StackedScoreParameters kStackedScore;

// The number of tree features that build_tree_input() derives from a numeric target's estimates.
constexpr std::size_t kNumericMetaFeatureCount = 6;

}  // namespace

std::vector<OutputSpec> StackedPredictor::get_output_specs() const {
  static_assert(kStackedOutputs.size() == kOutputCount);
  std::vector<OutputSpec> specs;
  for (const auto& [name, prior] :
       std::span(kStackedOutputs).first(is_numeric_ ? kTrees + 1U : kStackedOutputs.size())) {
    specs.push_back({.name = name,
                     .kind = is_numeric_ ? OutputKind::point_estimate : OutputKind::class_score,
                     .prior = prior});
  }
  return specs;
}

CandidateBatch StackedPredictor::predict_candidates(const PredictionRequest& request) const {
  const Matrix features = feature_set_.build_features(request);
  BaseOutputs base{.ridge = ridge_.predict_rows(feature_set_, features)};
  if (untransformed_ridge_)
    base.untransformed_ridge = untransformed_ridge_->predict_rows(feature_set_, features);
  base.knn = kernel_ ? kernel_->predict_rows(request, features, base.ridge.imputed_features)
                     : knn_.predict_rows(features, base.ridge.imputed_features, donors_);

  const std::size_t row_count = request.rows.size();
  Matrix tree_scores(row_count, tree_output_count_);
  if (tree_output_count_ > 0) {
    Matrix tree_features(row_count, get_tree_feature_count());
    for (std::size_t r = 0; r < row_count; ++r)
      build_tree_input(base, r, tree_features[r], tree_scores[r]);
    std::vector<double> sums(tree_scores.data(),
                             tree_scores.data() + (row_count * tree_output_count_));
    trees_.accumulate_scores(tree_features, sums);
    std::ranges::copy(sums, tree_scores[0].data());
  }
  CandidateBatch batch;
  batch.reserve(row_count);
  for (std::size_t r = 0; r < row_count; ++r)
    batch.push_back(create_candidates(base, r, tree_scores[r]));
  return batch;
}

Evidence StackedPredictor::explain_candidate(const Table& table, RowIndex /*row*/,
                                             const Candidate& candidate,
                                             std::string_view value) const {
  Evidence evidence;
  const Field& field = table[target_column_].get_field();
  const char* name = kStackedOutputs.at(candidate.output_index).name;
  const double error = validation_errors_[candidate.output_index];
  if (is_numeric_) {
    evidence.text = fmt::format(
        "one model ({}) predicts {}, from {}; in tests it was off by {} on average", name,
        field.format_value(candidate.number), top_feature_names_, field.format_difference(error));
  } else if (candidate.output_index <= kTrees) {
    evidence.text = fmt::format(
        "one model ({}) gives {} a score of {:.0f}%, from {}; in tests it was correct {:.0f}% of "
        "the time",
        name, quote_text(value), 100 * candidate.score, top_feature_names_, 100 * (1 - error));
  }
  evidence.rows = candidate.get_donor_row_numbers();
  return evidence;
}

void StackedPredictor::validate(const ModelShape& shape) const {
  check_model(target_column_ == shape.target_column &&
              is_numeric_ == shape.schema[target_column_].is_numeric());
  feature_set_.validate(shape);
  ridge_.validate(feature_set_.size());
  if (untransformed_ridge_) untransformed_ridge_->validate(feature_set_.size());
  kernel_ ? kernel_->validate(shape, feature_set_.size(), donors_.size())
          : knn_.validate(feature_set_.size(), donors_.size());
  check_model(!(max_value_ < min_value_) && validation_errors_.size() == kOutputCount);

  check_model(feature_ranges_.size() <= feature_set_.size() &&
              !(max_extrapolation_ < min_extrapolation_));
  const std::size_t target_count = feature_set_.get_target_count();
  if (is_numeric_) {
    check_model(target_count == 1 && tree_output_count_ == 1);
  } else {
    check_model(shape.label_count >= std::max<std::size_t>(2, target_count));
    for (const Donor& donor : donors_)
      check_model(donor.label >= 0 && std::cmp_less(donor.label, shape.label_count));
  }
  if (tree_output_count_ == 0) return;
  check_model(tree_output_count_ == target_count ||
              (target_count > 1 && tree_output_count_ == target_count + 1));
  check_model(blend_weights_.size() == kBaseModelCount);
  for (const std::size_t index : tree_feature_indices_) check_model(index < feature_set_.size());
  trees_.validate(get_tree_feature_count(), tree_output_count_);
}

std::vector<std::size_t> StackedPredictor::get_retained_columns() const {
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < feature_set_.size(); ++i)
    columns.push_back(feature_set_[i].feature.column);
  return columns;
}

std::array<double, 2> StackedPredictor::get_estimate_limits(const BaseOutputs& base,
                                                            std::size_t row_index) const {
  for (std::size_t i = feature_set_.get_target_count(); i < feature_ranges_.size(); ++i) {
    const float value = base.ridge.imputed_features[row_index][i];
    if (value < feature_ranges_[i][0] || value > feature_ranges_[i][1])
      return {min_extrapolation_, max_extrapolation_};
  }
  return {min_value_, max_value_};
}

StackedPredictor::BaseEstimates StackedPredictor::compute_base_estimates(
    const BaseOutputs& base, std::size_t row_index, std::size_t target_index) const {
  const auto clamp_to_limits = [limits = get_estimate_limits(base, row_index)](double value) {
    return std::clamp(value, limits[0], limits[1]);
  };
  const double ridge = clamp_to_limits(base.ridge.estimates[row_index][target_index]);
  const bool has_neighbors = !base.knn.neighbors[row_index].empty();
  double knn = has_neighbors ? 0 : ridge;
  double local_ridge = ridge;
  if (has_neighbors && is_numeric_) {
    const Feature scale = get_residual_scale();
    local_ridge = scale.inverse_transform_value(
        scale.transform_value(ridge) + base.knn.mean_residuals[row_index], 0);
    knn = uses_only_residuals_ ? clamp_to_limits(local_ridge) : base.knn.means[row_index];
  } else if (has_neighbors) {
    for (const auto [label, share] : base.knn.label_shares[row_index])
      knn += label == target_index ? share : 0;
  }
  return {ridge,
          base.untransformed_ridge
              ? clamp_to_limits(base.untransformed_ridge->estimates[row_index][0])
              : ridge,
          knn, clamp_to_limits(local_ridge)};
}

std::size_t StackedPredictor::get_tree_feature_count() const {
  return tree_feature_indices_.size() + 1 +
         (is_numeric_ ? kNumericMetaFeatureCount : feature_set_.get_target_count());
}

void StackedPredictor::build_tree_input(const BaseOutputs& base, std::size_t row_index,
                                        std::span<float> features,
                                        std::span<float> init_scores) const {
  auto next_feature = features.begin();
  const auto add_feature = [&](double value) { *next_feature++ = static_cast<float>(value); };
  const auto add_mean_feature = [&](double value) {
    add_feature(donors_.size() < kMinRowsForMeanFeatures ? 0 : value);
  };
  for (const std::size_t index : tree_feature_indices_)
    add_feature(base.ridge.imputed_features[row_index][index]);
  add_feature(base.knn.similarities[row_index]);
  if (is_numeric_) {
    const BaseEstimates estimates = compute_base_estimates(base, row_index, 0);
    const double blend = dot(blend_weights_, estimates);
    const SparseRow neighbors = base.knn.neighbors[row_index];
    const std::array<double, kNumericMetaFeatureCount> meta_features{
        blend,
        estimates[kRidge] - blend,
        estimates[kKnn] - blend,
        estimates[kLocalRidge] - blend,
        neighbors.empty() ? 0 : donors_[neighbors[0].index].value - blend,
        base.ridge.standard_errors[row_index]};
    for (const double value : meta_features) add_mean_feature(value / stddev_);
    init_scores[0] = static_cast<float>((blend - mean_) / stddev_);
    return;
  }
  double other_probability = 1;
  for (std::size_t t = 0; t < feature_set_.get_target_count(); ++t) {
    const double probability = dot(blend_weights_, compute_base_estimates(base, row_index, t));
    add_mean_feature(probability);
    other_probability -= probability;
    init_scores[t] = static_cast<float>(std::log(probability + kStackedScore.probability_offset));
  }
  const auto other_score = static_cast<float>(
      std::log(std::max(0.0, other_probability) + kStackedScore.probability_offset));
  if (tree_output_count_ == 1) init_scores[0] -= other_score;
  if (tree_output_count_ > feature_set_.get_target_count()) init_scores.back() = other_score;
}

DonorRows StackedPredictor::get_donor_rows(SparseRow neighbors, LabelId label) const {
  DonorRows rows;
  for (const SparseEntry& neighbor : neighbors) {
    const Donor& donor = donors_[neighbor.index];
    if (is_numeric_ || donor.label == label) rows.add_row(donor.row_number);
  }
  return rows;
}

CandidateList StackedPredictor::create_candidates(const BaseOutputs& base, std::size_t row_index,
                                                  std::span<const float> tree_scores) const {
  return is_numeric_ ? create_estimates(base, row_index, tree_scores[0])
                     : create_class_scores(base, row_index, tree_scores);
}

CandidateList StackedPredictor::create_estimates(const BaseOutputs& base, std::size_t row_index,
                                                 double tree_score) const {
  const BaseEstimates estimates = compute_base_estimates(base, row_index, 0);
  const SparseRow neighbors = base.knn.neighbors[row_index];
  const float error = base.ridge.standard_errors[row_index];
  const float untransformed_error =
      base.untransformed_ridge ? base.untransformed_ridge->standard_errors[row_index] : error;
  const double knn_variance = neighbors.empty() ? 0 : base.knn.variances[row_index];
  const DonorRows donor_rows = get_donor_rows(neighbors, kNoLabel);
  CandidateList candidates{{.output_index = kRidge, .score = error, .number = estimates[kRidge]},
                           {.output_index = kKnn,
                            .score = static_cast<float>(std::sqrt(knn_variance) +
                                                        (kStackedScore.min_knn_error * stddev_)),
                            .number = estimates[kKnn],
                            .provenance = donor_rows},
                           {.output_index = kLocalRidge,
                            .score = error,
                            .number = estimates[kLocalRidge],
                            .provenance = donor_rows}};
  if (base.untransformed_ridge) {
    candidates.push_back({.output_index = kUntransformedRidge,
                          .score = untransformed_error,
                          .number = estimates[kUntransformedRidge]});
  }
  if (!trees_.empty()) {
    const auto [min_estimate, max_estimate] = get_estimate_limits(base, row_index);
    candidates.push_back(
        {.output_index = kTrees,
         .score = std::min(error, untransformed_error),
         .number = std::clamp(mean_ + (stddev_ * tree_score), min_estimate, max_estimate)});
  }
  return candidates;
}

CandidateList StackedPredictor::create_class_scores(const BaseOutputs& base, std::size_t row_index,
                                                    std::span<const float> tree_scores) const {
  CandidateList candidates;
  const float similarity = base.knn.similarities[row_index];
  if (similarity < min_similarity_ * kStackedScore.min_similarity_ratio) return candidates;
  const SparseRow neighbors = base.knn.neighbors[row_index];
  for (const auto [index, share] : base.knn.label_shares[row_index]) {
    if (share < kStackedScore.min_knn_score) continue;
    const auto label = static_cast<LabelId>(index);
    candidates.push_back({.output_index = kKnn,
                          .score = share,
                          .label = label,
                          .provenance = get_donor_rows(neighbors, label)});
  }
  if (!neighbors.empty()) {
    candidates.push_back({.output_index = kNearestNeighbor,
                          .score = similarity,
                          .label = donors_[neighbors[0].index].label});
  }

  std::vector<double> odds;
  for (const float score : tree_scores)
    odds.push_back(
        std::exp(std::clamp(score, -kStackedScore.max_tree_score, kStackedScore.max_tree_score)));
  if (tree_output_count_ == 1) odds.push_back(1);
  const double total = compute_sum(odds);
  // The entry after the encoded labels stands for all other labels. A binary model assigns it to
  // label 1, the most frequent of them, and a multiclass model skips it.
  for (LabelId label = 0; label < std::ssize(odds); ++label) {
    const double probability = odds[label] / total;
    const bool is_encoded = std::cmp_less(label, feature_set_.get_target_count());
    if (probability < kStackedScore.min_tree_probability || (tree_output_count_ > 1 && !is_encoded))
      continue;
    candidates.push_back(
        {.output_index = kTrees, .score = static_cast<float>(probability), .label = label});
    candidates.push_back({.output_index = kTreeLogProbability,
                          .score = static_cast<float>(
                              1 + (std::log(probability) / kStackedScore.log_probability_range)),
                          .label = label});
    const double ridge = is_encoded ? base.ridge.estimates[row_index][label]
                                    : 1 - base.ridge.estimates[row_index][0];
    candidates.push_back({.output_index = kRidge,
                          .score = static_cast<float>(clamp_to_range(ridge)),
                          .label = label});
  }
  return candidates;
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(StackedPredictor, "Stack")
