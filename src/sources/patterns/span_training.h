#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "sources/patterns/spans.h"

namespace cellfill {

// The indices of one span's weights: Span::features, with four that depend on the target column
// after the basic ones.
using SpanWeightIndices = std::array<std::uint32_t, Span::kFeatureCount + 4>;

// The spans of one training row.
struct SpanExample {
  std::vector<SpanWeightIndices> spans;  // Those that equal the row's value are first.
  std::size_t true_span_count = 0;
  int fold = -1;
};

struct SpanTrainingSet {
  std::size_t example_count;
  // Called from several threads, and possibly more than once for an index.
  std::function<SpanExample(std::size_t)> create_example;
  std::size_t weight_count;
  int fold_count;
  std::uint64_t seed;
};

// Fits a log-linear model over a row's spans and "none of them" by AdaGrad. Returns the weights of
// the model of all examples, followed by those of the model without each fold.
std::vector<std::vector<float>> fit_span_weights(const SpanTrainingSet& training_set);

}  // namespace cellfill
