#include "ml/simplex_least_squares.h"

#include "base/numeric.h"

namespace cellfill {
namespace {

struct SimplexParameters {
  // Inflates each estimate's squared error by this many average examples, which spreads the weight
  // when examples are few.
  double diagonal_penalty = 2;
  int sweep_count = 50;  // Of pairwise coordinate descent; ample for a few estimates.
};
constexpr SimplexParameters kSimplex;

}  // namespace

void SimplexLeastSquares::add_example(std::span<const double> estimates, double true_value) {
  ++example_count_;
  for (std::size_t a = 0; a < estimates.size(); ++a) {
    for (std::size_t b = 0; b < estimates.size(); ++b) {
      error_products_[a][b] += (estimates[a] - true_value) * (estimates[b] - true_value);
    }
  }
}

std::vector<double> SimplexLeastSquares::solve_weights(std::uint64_t allowed_mask) const {
  std::vector<std::vector<double>> gram = error_products_;
  for (std::size_t a = 0; a < gram.size(); ++a)
    gram[a][a] *= 1 + divide_or_zero(kSimplex.diagonal_penalty, example_count_);
  const auto is_allowed = [&](std::size_t a) { return a == 0 || ((allowed_mask >> a) & 1) != 0; };

  std::vector<double> weights(gram.size());
  weights[0] = 1;
  for (int sweep = 0; sweep < kSimplex.sweep_count; ++sweep) {
    for (std::size_t a = 0; a < gram.size(); ++a) {
      for (std::size_t b = 0; b < a && is_allowed(a); ++b) {
        const double curvature = gram[a][a] + gram[b][b] - (2 * gram[a][b]);
        if (!is_allowed(b) || curvature <= 0) continue;
        const double gradient = dot(gram[a], weights) - dot(gram[b], weights);
        const double step = std::clamp(-gradient / curvature, -weights[a], weights[b]);
        weights[a] += step;
        weights[b] -= step;
      }
    }
  }
  return weights;
}

}  // namespace cellfill
