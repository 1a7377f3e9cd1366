#include "ml/conditional_logit.h"

#include <algorithm>

#include <Eigen/Cholesky>

#include "base/numeric.h"

namespace cellfill {
namespace {

struct LogitParameters {
  double prior_precision = 4;     // Keeps the weights near the prior when examples are few.
  double min_probability = 1e-4;  // Less probable alternatives have a negligible gradient.
  int max_halving_count = 8;      // Bounds the backtracking line search.
  // Fitting stops when a step gains less than this many nats plus this fraction of the loss.
  double absolute_tolerance = 0.05;
  double relative_tolerance = 1e-3;
};
constexpr LogitParameters kLogit;

double compute_penalized_loss(const ConditionalLogit& model,
                              std::span<const Choice* const> examples,
                              std::span<const double> prior) {
  double sum = 0;
  for (const Choice* choice : examples) {
    const std::vector<double> probabilities = model.predict_probabilities(choice->features);
    const double outside_probability = 1 - compute_sum(probabilities);
    sum -=
        std::log(std::max(1e-12, choice->correct_index < 0 ? outside_probability
                                                           : probabilities[choice->correct_index]));
  }
  for (std::size_t i = 0; i < prior.size(); ++i)
    sum += kLogit.prior_precision / 2 * square(model.get_weight(i) - prior[i]);
  return sum;
}

}  // namespace

void apply_softmax_with_outside_option(std::span<double> scores) {
  double max_score = 0;
  for (const double score : scores) max_score = std::max(max_score, score);
  double sum = std::exp(-max_score);
  for (double& score : scores) sum += score = std::exp(score - max_score);
  for (double& score : scores) score /= sum;
}

std::vector<double> ConditionalLogit::predict_probabilities(const SparseMatrix& features) const {
  std::vector<double> scores(features.size());
  for (std::size_t i = 0; i < features.size(); ++i) {
    for (const auto [feature, value] : features[i]) scores[i] += weights_[feature] * value;
  }
  apply_softmax_with_outside_option(scores);
  return scores;
}

ConditionalLogit ConditionalLogit::fit_weights(std::span<const Choice* const> examples,
                                               std::span<const double> prior,
                                               int max_step_count) const {
  const auto feature_count = static_cast<Eigen::Index>(prior.size());
  ConditionalLogit model = *this;
  double loss = compute_penalized_loss(model, examples, prior);
  Eigen::VectorXd expected_features(feature_count);
  for (int step = 0; step < max_step_count; ++step) {
    Eigen::MatrixXd hessian =
        kLogit.prior_precision * Eigen::MatrixXd::Identity(feature_count, feature_count);
    Eigen::VectorXd gradient(feature_count);
    for (Eigen::Index i = 0; i < feature_count; ++i)
      gradient[i] = kLogit.prior_precision * (model.weights_[i] - prior[i]);
    for (const Choice* choice : examples) {
      const std::vector<double> probabilities = model.predict_probabilities(choice->features);
      expected_features.setZero();
      for (std::size_t i = 0; i < probabilities.size(); ++i) {
        if (probabilities[i] < kLogit.min_probability) continue;
        for (const auto [a, x] : choice->features[i]) {
          expected_features[a] += probabilities[i] * x;
          for (const auto [b, y] : choice->features[i]) hessian(b, a) += probabilities[i] * x * y;
        }
      }
      hessian.noalias() -= expected_features * expected_features.transpose();
      gradient += expected_features;
      if (choice->correct_index < 0) continue;
      for (const auto [a, x] : choice->features[choice->correct_index]) gradient[a] -= x;
    }
    const Eigen::VectorXd direction = hessian.ldlt().solve(gradient);

    const double previous_loss = loss;
    for (int halving_count = 0; halving_count < kLogit.max_halving_count && loss == previous_loss;
         ++halving_count) {
      ConditionalLogit candidate = model;
      for (Eigen::Index i = 0; i < feature_count; ++i)
        candidate.weights_[i] -= std::ldexp(direction[i], -halving_count);
      if (const double candidate_loss = compute_penalized_loss(candidate, examples, prior);
          candidate_loss < loss) {
        model = std::move(candidate);
        loss = candidate_loss;
      }
    }
    if (previous_loss - loss < kLogit.absolute_tolerance + (kLogit.relative_tolerance * loss))
      break;
  }
  return model;
}

}  // namespace cellfill
