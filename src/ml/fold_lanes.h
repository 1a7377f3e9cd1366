#pragma once

#include <algorithm>
#include <cstddef>

// The models of a cross-validation see nearly the same rows. With a vector lane for each model, one
// pass over the rows trains them all.
namespace cellfill {

// A float for each model. Lane 0 is the model of all rows, and each later one excludes one fold.
template <std::size_t LaneCount>
struct alignas(LaneCount * sizeof(float)) FoldLanes {
  using Vector [[gnu::vector_size(LaneCount * sizeof(float))]] = float;
  Vector values{};
};

// The consecutive folds that one pass trains, in lanes 1 and up.
struct FoldRange {
  int first_fold = 0;
  int fold_count = 0;

  // Returns the lane whose model excludes the rows of `fold`, or 0 if there is none.
  [[nodiscard]] std::size_t get_lane(int fold) const {
    return fold >= first_fold && fold < first_fold + fold_count ? fold - first_fold + 1 : 0;
  }
  // Whether the model in `lane` is trained on the rows of `fold`.
  [[nodiscard]] bool is_trained_on(std::size_t lane, int fold) const {
    return lane == 0 || (lane <= static_cast<std::size_t>(fold_count) && lane != get_lane(fold));
  }
};

// Calls train<LaneCount>(range) for ranges that cover `fold_count` folds, and at least once.
template <typename Train>
void for_each_fold_range(int fold_count, const Train& train) {
  constexpr int max_range_size = 7;
  if (fold_count <= 3) {
    train.template operator()<4>(FoldRange{0, fold_count});
    return;
  }
  for (int fold = 0; fold < fold_count; fold += max_range_size)
    train.template operator()<8>(FoldRange{fold, std::min(max_range_size, fold_count - fold)});
}

}  // namespace cellfill
