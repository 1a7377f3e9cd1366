#include "sources/patterns/span_training.h"

#include <bit>
#include <cmath>
#include <span>

#include "base/numeric.h"
#include "base/parallel.h"
#include "base/random.h"
#include "ml/fold_lanes.h"

namespace cellfill {
namespace {

struct SpanAdaGradParameters {
  int epoch_count = 2;  // AdaGrad on sparse features converges in few passes.
  float learning_rate = 0.1F;
  float initial_squared_gradient = 0.1F;  // Damps the first updates of a rare feature.
  float min_step = 0.003F;                // Most spans have a smaller gradient and are skipped.
  float min_retained_step = 0.0003F;      // A span with less is dropped from the later epochs.
  // The weight of the row without its true spans, which is an example of "no span".
  float negative_example_weight = 0.05F;
  std::size_t batch_example_count = 128;  // Created together, and so few that they stay in cache.
  std::size_t chunk_example_count = 16;   // Amortizes the cost of a parallel job.
};
constexpr SpanAdaGradParameters kSpanAdaGrad;

template <std::size_t LaneCount>
class SpanTrainer {
 public:
  SpanTrainer(const SpanTrainingSet& training_set, FoldRange range)
      : range_(range), slots_(training_set.weight_count), weights_(1), squared_gradient_sums_(1) {
    Random random(training_set.seed);
    std::vector<std::size_t> order = make_index_range(training_set.example_count);
    random.shuffle(order);
    std::vector<SpanExample> examples(order.size());
    for (std::size_t first = 0; first < order.size(); first += kSpanAdaGrad.batch_example_count) {
      const std::size_t count = std::min(kSpanAdaGrad.batch_example_count, order.size() - first);
      parallel_chunks(count, kSpanAdaGrad.chunk_example_count,
                      [&](std::size_t begin, std::size_t end) {
                        for (std::size_t i = first + begin; i < first + end; ++i)
                          examples[i] = training_set.create_example(order[i]);
                      });
      for (SpanExample& example : std::span(examples).subspan(first, count)) {
        update_weights(example);
        example.spans.shrink_to_fit();
      }
    }
    for (int epoch = 1; epoch < kSpanAdaGrad.epoch_count; ++epoch) {
      random.shuffle(examples);
      for (SpanExample& example : examples) update_weights(example);
    }
  }

  [[nodiscard]] std::vector<float> export_weights(std::size_t lane) const {
    std::vector<float> weights(slots_.size());
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = weights_[slots_[i]].values[lane];
    return weights;
  }

 private:
  using Lanes = FoldLanes<LaneCount>;

  static void raise_to(Lanes& lanes, const Lanes& minima) {
    for (std::size_t lane = 0; lane < LaneCount; ++lane)
      lanes.values[lane] = std::max<float>(lanes.values[lane], minima.values[lane]);
  }

  // Replaces each x, which is at most 0, with (1 + x/64 + (x/64)^2 / 2)^64. That is within 4% of
  // exp(x) down to x = -10, and never 0.
  static void approximate_exp(Lanes& x) {
    raise_to(x, {Lanes().values - 40});
    const Lanes fraction{x.values * (1.0F / 64)};
    x.values = 1 + fraction.values + (0.5F * fraction.values * fraction.values);
    for (int i = 0; i < 6; ++i) x.values *= x.values;
  }

  // Also drops the spans whose gradient is negligible.
  void update_weights(SpanExample& example) {
    std::vector<SpanWeightIndices>& spans = example.spans;
    odds_.resize(spans.size());
    Lanes max_score;
    for (std::size_t i = 0; i < spans.size(); ++i) {
      Lanes score;
      for (const std::uint32_t index : spans[i]) score.values += weights_[slots_[index]].values;
      raise_to(max_score, odds_[i] = score);
    }
    Lanes true_odds{Lanes().values + 1e-30F};
    Lanes false_odds{-max_score.values};  // Starts with those of "no span".
    approximate_exp(false_odds);
    for (std::size_t i = 0; i < spans.size(); ++i) {
      odds_[i].values -= max_score.values;
      approximate_exp(odds_[i]);
      (i < example.true_span_count ? true_odds : false_odds).values += odds_[i].values;
    }

    const Lanes normalizer{1 / (true_odds.values + false_odds.values)};
    Lanes true_factor{(1 / true_odds.values) - normalizer.values};
    // The row without its true spans is a second example, for which "no span" is correct.
    Lanes false_factor{-(kSpanAdaGrad.negative_example_weight / false_odds.values) -
                       normalizer.values};
    for (std::size_t lane = 0; lane < LaneCount; ++lane) {
      if (!range_.is_trained_on(lane, example.fold))
        true_factor.values[lane] = false_factor.values[lane] = 0;
    }
    std::size_t retained_count = 0;
    for (std::size_t i = 0; i < spans.size(); ++i) {
      const bool is_true = i < example.true_span_count;
      const Lanes step{odds_[i].values * (is_true ? true_factor : false_factor).values};
      float max_step = 0;
      for (std::size_t lane = 0; lane < LaneCount; ++lane)
        max_step = std::max(max_step, std::abs(step.values[lane]));
      if (max_step >= kSpanAdaGrad.min_step) apply_step(spans[i], step);
      if (is_true || max_step >= kSpanAdaGrad.min_retained_step) spans[retained_count++] = spans[i];
    }
    spans.resize(retained_count);
  }

  void apply_step(const SpanWeightIndices& span, const Lanes& step) {
    const Lanes squared_step{step.values * step.values};
    const Lanes scaled_step{kSpanAdaGrad.learning_rate * step.values};
    for (const std::uint32_t index : span) {
      std::uint32_t& slot = slots_[index];
      if (slot == 0) {
        slot = static_cast<std::uint32_t>(weights_.size());
        weights_.emplace_back();
        squared_gradient_sums_.push_back({Lanes().values + kSpanAdaGrad.initial_squared_gradient});
      }
      squared_gradient_sums_[slot].values += squared_step.values;
      auto roots = std::bit_cast<std::array<float, LaneCount>>(squared_gradient_sums_[slot]);
      for (float& root : roots) root = std::sqrt(root);
      weights_[slot].values += scaled_step.values / std::bit_cast<Lanes>(roots).values;
    }
  }

  FoldRange range_;
  // Few weights are ever updated. The others share slot 0, whose weights stay 0.
  std::vector<std::uint32_t> slots_;  // By weight index.
  std::vector<Lanes> weights_;        // By slot, as are the sums.
  std::vector<Lanes> squared_gradient_sums_;
  std::vector<Lanes> odds_;  // By span of the current example.
};

}  // namespace

std::vector<std::vector<float>> fit_span_weights(const SpanTrainingSet& training_set) {
  std::vector<std::vector<float>> weights;
  for_each_fold_range(training_set.fold_count, [&]<std::size_t LaneCount>(FoldRange range) {
    const SpanTrainer<LaneCount> trainer(training_set, range);
    for (int lane = range.first_fold == 0 ? 0 : 1; lane <= range.fold_count; ++lane)
      weights.push_back(trainer.export_weights(lane));
  });
  return weights;
}

}  // namespace cellfill
