#include "ml/sparse_linear.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/numeric.h"
#include "base/random.h"
#include "ml/fold_lanes.h"
#include "ml/top_entries.h"

namespace cellfill {
namespace {

struct SvmParameters {
  int epoch_count = 3;        // The ranking of classes converges long before the weights do.
  float dual_penalty = 0.5F;  // 1 / 2C, for the usual C of 1.
  // Scores are shifted so that a negative class at 0 satisfies its margin and needs no update.
  // Part of the stored feature definition: predicted scores are divided by it.
  float margin = 2;
  std::size_t max_new_class_count = 3;  // Negative classes that one update of a row may add.
  std::size_t max_dual_count = 16;      // Classes per row.
  float min_step = 0.06F;               // Smaller steps are skipped, so that rows become inactive.
  float min_weight = 0.025F;  // Smaller changes of a weight are skipped, to keep the model sparse.
};
constexpr SvmParameters kSvm;

struct SparseRidgeParameters {
  float lambda_l2 = 1;  // Equal to a row's squared norm.
  int epoch_count = 4;  // The dual problem is well conditioned under that lambda_l2.
};
constexpr SparseRidgeParameters kSparseRidge;

float compute_squared_norm(SparseRow row) {
  float sum = 0;
  for (const SparseEntry& entry : row) sum += entry.value * entry.value;
  return sum;
}

// The dual coordinate descent of the models of one FoldRange. They share the sparsity pattern of
// their weights, and the negative classes of each row.
template <std::size_t LaneCount>
class SvmTrainer {
 public:
  SvmTrainer(const SparseFolds& folds, FoldRange range, std::span<const std::int32_t> labels,
             std::size_t class_count)
      : folds_(folds),
        range_(range),
        labels_(labels),
        lists_(folds.feature_count),
        duals_(folds.rows.size()),
        scores_(class_count) {
    // Reserved pages cost nothing until they are written, and spare the copies of a reallocation.
    weight_labels_.reserve(folds.rows.get_item_count() * 2);
    weights_.reserve(folds.rows.get_item_count() * 2);
    // A row whose update takes no step is dropped from later epochs.
    std::vector<std::size_t> active_rows = make_index_range(folds.rows.size());
    Random random(folds.seed);
    for (int epoch = 0; epoch < kSvm.epoch_count; ++epoch) {
      random.shuffle(active_rows);
      std::erase_if(active_rows, [&](std::size_t i) { return !update_row(i); });
    }
  }

  // Returns the weights of the model of all rows.
  [[nodiscard]] SparseMatrix export_weights() const {
    SparseMatrix weights;
    for (const WeightList& list : lists_) {
      for (std::size_t i = list.offset; i < list.offset + list.size; ++i) {
        if (weights_[i].values[0] != 0) weights.add({weight_labels_[i], weights_[i].values[0]});
      }
      weights.end_list();
    }
    return weights;
  }

  void predict_top_classes(SparseRow row, std::size_t lane, std::size_t count,
                           std::vector<SparseEntry>& top_classes) {
    add_class_scores(row);
    extract_top_classes(row, lane, 0, count, top_classes);
  }

 private:
  using Lanes = FoldLanes<LaneCount>;
  struct WeightList {  // A range of `weights_` and `weight_labels_`.
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
    std::uint32_t capacity = 0;
  };
  struct Dual {
    std::uint32_t label;
    std::array<float, LaneCount> values{};
  };
  struct Step {
    Lanes sizes;
    std::uint32_t label;
    float max_size;  // The largest magnitude among the lanes.
  };

  void add_class_scores(SparseRow row) {
    for (const SparseEntry& entry : row) {
      __builtin_prefetch(weights_.data() + lists_[entry.index].offset);
      __builtin_prefetch(weight_labels_.data() + lists_[entry.index].offset);
    }
    Lanes* const scores = scores_.data();
    term_count_ = 0;
    for (const auto [feature, value] : row) {
      const WeightList list = lists_[feature];
      const Lanes* const weights = weights_.data() + list.offset;
      const std::uint32_t* const labels = weight_labels_.data() + list.offset;
      for (std::size_t i = 0; i < list.size; ++i)
        scores[labels[i]].values += weights[i].values * value;
      term_count_ += list.size;
    }
  }

  // Calls visit(label) at least once for each class that add_class_scores(row) changed.
  template <typename Visitor>
  void visit_scored_classes(SparseRow row, const Visitor& visit) const {
    if (scores_.size() <= 2 * term_count_) {
      for (std::uint32_t label = 0; label < scores_.size(); ++label) visit(label);
      return;
    }
    for (const SparseEntry& entry : row) {
      const WeightList list = lists_[entry.index];
      for (const std::uint32_t label : std::span(weight_labels_).subspan(list.offset, list.size))
        visit(label);
    }
  }

  // Also resets `scores_`, after it copies those of the classes above `min_score` to `top_scores_`.
  void extract_top_classes(SparseRow row, std::size_t lane, float min_score, std::size_t count,
                           std::vector<SparseEntry>& top_classes) {
    top_classes.clear();
    top_scores_.clear();
    visit_scored_classes(row, [&](std::uint32_t label) {
      if (const float score = scores_[label].values[lane];
          score > min_score && insert_top_entry(top_classes, {label, score}, count))
        top_scores_.push_back({.sizes = scores_[label], .label = label});
      scores_[label] = {};
    });
  }

  // Returns whether any model took a step.
  bool update_row(std::size_t index) {
    const SparseRow row = folds_.rows[index];
    std::vector<Dual>& duals = duals_[index];  // The true class is first.
    if (duals.empty()) {
      duals.reserve(kSvm.max_new_class_count + 2);
      duals.push_back({static_cast<std::uint32_t>(labels_[index])});
    }
    add_class_scores(row);
    std::array<Lanes, kSvm.max_dual_count> scores;  // By dual.
    for (std::size_t d = 0; d < duals.size(); ++d) scores[d] = scores_[duals[d].label];
    extract_top_classes(row, 0, 2 * kSvm.min_step, kSvm.max_new_class_count + 1, top_classes_);
    for (const SparseEntry& top_class : top_classes_) {
      if (duals.size() == kSvm.max_dual_count ||
          std::ranges::contains(duals, top_class.index, &Dual::label))
        continue;
      scores[duals.size()] = std::ranges::find(top_scores_, top_class.index, &Step::label)->sizes;
      duals.push_back({top_class.index});
    }

    const float curvature = compute_squared_norm(row) + kSvm.dual_penalty;
    std::array<float, LaneCount> rates{};
    for (std::size_t lane = 0; lane < LaneCount; ++lane)
      rates[lane] = range_.is_trained_on(lane, folds_.fold_ids[index]) ? 1 / curvature : 0;
    bool has_step = false;
    for (std::size_t d = 0; d < duals.size(); ++d) {
      const float sign = d == 0 ? 1 : -1;
      const float margin = d == 0 ? kSvm.margin : 0;
      std::array<float, LaneCount> sizes{};
      float max_size = 0;
      for (std::size_t lane = 0; lane < LaneCount; ++lane) {
        float& dual = duals[d].values[lane];
        const float violation = margin - (sign * scores[d].values[lane]);
        float size = std::max(-dual, (violation - (kSvm.dual_penalty * dual)) * rates[lane]);
        size = std::abs(size) < kSvm.min_step ? 0 : size;
        dual += size;
        sizes[lane] = sign * size;
        max_size = std::max(max_size, std::abs(size));
      }
      if (max_size == 0) continue;
      apply_step(row, {std::bit_cast<Lanes>(sizes), duals[d].label, max_size});
      has_step = true;
    }
    return has_step;
  }

  // Adds `row`, times the step's sizes, to the weights of the step's class.
  void apply_step(SparseRow row, const Step step) {
    const float min_value = kSvm.min_weight / step.max_size;
    for (const auto [feature, value] : row) {
      if (value <= min_value) continue;
      WeightList& list = lists_[feature];
      const std::uint32_t* const labels = weight_labels_.data() + list.offset;
      std::size_t i = 0;
      while (i < list.size && labels[i] != step.label) ++i;
      if (i == list.size) append_weight(list, step.label);
      weights_[list.offset + i].values += step.sizes.values * value;
    }
  }

  // A full list moves to the end of the storage, with twice the capacity.
  void append_weight(WeightList& list, std::uint32_t label) {
    if (list.size == list.capacity) {
      const std::size_t offset = weights_.size();
      list.capacity = std::min<std::size_t>(std::max(2U, 2 * list.capacity), scores_.size());
      weights_.resize(offset + list.capacity);
      weight_labels_.resize(offset + list.capacity);
      std::copy_n(&weights_[list.offset], list.size, &weights_[offset]);
      std::copy_n(&weight_labels_[list.offset], list.size, &weight_labels_[offset]);
      list.offset = static_cast<std::uint32_t>(offset);
    }
    weight_labels_[list.offset + list.size++] = label;
  }

  const SparseFolds& folds_;
  FoldRange range_;
  std::span<const std::int32_t> labels_;
  std::vector<WeightList> lists_;  // By feature.
  std::vector<Lanes> weights_;
  std::vector<std::uint32_t> weight_labels_;
  std::vector<std::vector<Dual>> duals_;  // By row.
  std::vector<Lanes> scores_;             // By class. All 0 between rows.
  std::size_t term_count_ = 0;            // The weights that the last add_class_scores read.
  std::vector<SparseEntry> top_classes_;
  std::vector<Step> top_scores_;
};

template <typename Lanes>
Lanes compute_dot_products(std::span<const Lanes> weights, SparseRow row) {
  Lanes sums;
  for (const auto [feature, value] : row) sums.values += weights[feature].values * value;
  return sums;
}

}  // namespace

SparseClassifier::SparseClassifier(const SparseFolds& folds, std::span<const std::int32_t> labels,
                                   std::size_t class_count, std::size_t top_count,
                                   std::vector<std::vector<SparseEntry>>& oof_classes)
    : class_count_(class_count) {
  oof_classes.assign(folds.validation_rows.size(), {});
  for_each_fold_range(folds.fold_count, [&]<std::size_t LaneCount>(FoldRange range) {
    SvmTrainer<LaneCount> trainer(folds, range, labels, class_count);
    if (range.first_fold == 0) weights_ = trainer.export_weights();
    for (std::size_t i = 0; i < oof_classes.size(); ++i) {
      const std::size_t lane = range.get_lane(folds.validation_fold_ids[i]);
      if (lane == 0) continue;
      oof_classes[i].reserve(top_count);
      trainer.predict_top_classes(folds.validation_rows[i], lane, top_count, oof_classes[i]);
      for (SparseEntry& entry : oof_classes[i]) entry.value /= kSvm.margin;
    }
  });
}

SparseMatrix SparseClassifier::predict_top_classes(const SparseMatrix& rows,
                                                   std::size_t count) const {
  SparseMatrix predictions;
  std::vector<float> scores(class_count_);
  std::vector<SparseEntry> top_classes;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const SparseEntry& entry : rows[i]) __builtin_prefetch(weights_[entry.index].data());
    for (const auto [feature, value] : rows[i]) {
      for (const auto [label, weight] : weights_[feature]) scores[label] += weight * value;
    }
    top_classes.clear();
    for (std::uint32_t label = 0; label < scores.size(); ++label) {
      if (scores[label] > 0) insert_top_entry(top_classes, {label, scores[label]}, count);
    }
    std::ranges::fill(scores, 0);
    for (SparseEntry& entry : top_classes) entry.value /= kSvm.margin;
    predictions.add_list(top_classes);
  }
  return predictions;
}

void SparseClassifier::validate(std::size_t feature_count, std::size_t class_count) const {
  validate_sparse_matrix(weights_, class_count);
  check_model(weights_.size() == feature_count && class_count_ == class_count);
}

SparseRegressor::SparseRegressor(const SparseFolds& folds, std::span<const double> targets,
                                 std::vector<double>& oof_estimates) {
  oof_estimates.assign(folds.validation_rows.size(), 0);
  const double stddev = compute_stddev(targets);
  const double scale = stddev > 0 ? stddev : 1;  // Keeps the targets within the range of a float.
  for_each_fold_range(folds.fold_count, [&]<std::size_t LaneCount>(FoldRange range) {
    using Lanes = FoldLanes<LaneCount>;
    std::array<double, LaneCount> intercepts{};
    std::vector<Lanes> centered_targets(targets.size());
    std::vector<Lanes> rates(targets.size());  // 0 in a lane that excludes the row.
    std::vector<float> curvatures;
    for (std::size_t i = 0; i < targets.size(); ++i)
      curvatures.push_back(compute_squared_norm(folds.rows[i]) + kSparseRidge.lambda_l2);
    for (std::size_t lane = 0; lane < LaneCount; ++lane) {
      double sum = 0;
      std::size_t row_count = 0;
      for (std::size_t i = 0; i < targets.size(); ++i) {
        if (!range.is_trained_on(lane, folds.fold_ids[i])) continue;
        rates[i].values[lane] = 1 / curvatures[i];
        sum += targets[i];
        ++row_count;
      }
      intercepts[lane] = divide_or_zero(sum, row_count);
      for (std::size_t i = 0; i < targets.size() && row_count > 0; ++i)
        centered_targets[i].values[lane] =
            static_cast<float>((targets[i] - intercepts[lane]) / scale);
    }

    std::vector<Lanes> weights(folds.feature_count);
    std::vector<Lanes> duals(targets.size());
    std::vector<std::size_t> order = make_index_range(targets.size());
    Random random(folds.seed);
    for (int epoch = 0; epoch < kSparseRidge.epoch_count; ++epoch) {
      random.shuffle(order);
      for (const std::size_t i : order) {
        const Lanes estimates = compute_dot_products<Lanes>(weights, folds.rows[i]);
        const Lanes step{(centered_targets[i].values - estimates.values -
                          (kSparseRidge.lambda_l2 * duals[i].values)) *
                         rates[i].values};
        duals[i].values += step.values;
        for (const auto [feature, value] : folds.rows[i])
          weights[feature].values += step.values * value;
      }
    }

    intercept_ = intercepts[0];
    weights_.clear();
    for (const Lanes& weight : weights) weights_.push_back(scale * weight.values[0]);
    for (std::size_t i = 0; i < oof_estimates.size(); ++i) {
      const std::size_t lane = range.get_lane(folds.validation_fold_ids[i]);
      if (lane == 0) continue;
      const Lanes estimates = compute_dot_products<Lanes>(weights, folds.validation_rows[i]);
      oof_estimates[i] = intercepts[lane] + (scale * estimates.values[lane]);
    }
  });
}

double SparseRegressor::predict(SparseRow row) const {
  double sum = intercept_;
  for (const auto [feature, value] : row) sum += weights_[feature] * value;
  return sum;
}

}  // namespace cellfill
