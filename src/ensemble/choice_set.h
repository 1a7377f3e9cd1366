#pragma once

#include <span>
#include <vector>

#include "ensemble/thresholds.h"
#include "ml/conditional_logit.h"
#include "predictor/candidate.h"

namespace cellfill {

// The features of an alternative are the outputs' scores, followed by these.
enum BaseFeature : std::uint8_t { kBias, kBaseRate, kLogBaseRate, kIsUnseen, kBaseFeatureCount };

// One cell's exact candidates, merged by value. It points into the candidate list.
struct ChoiceSet : Choice {
  struct Alternative {
    ValueHash key;
    LabelId label;
    std::vector<const Candidate*> supporting_candidates;
  };
  std::vector<Alternative> alternatives;
  std::vector<double> probabilities;  // By alternative; the ranker assigns them.

  // `label_counts` has each label's count among the training rows, followed by their sum. Empty
  // means the counts of all observed rows.
  ChoiceSet(const CandidateList& candidates, std::span<const OutputSpec> specs,
            const TargetColumn& target, std::span<const std::uint32_t> label_counts = {});

  [[nodiscard]] std::size_t get_best_index() const {
    return std::ranges::max_element(probabilities) - probabilities.begin();
  }
  [[nodiscard]] bool is_best_correct() const {
    return std::cmp_equal(get_best_index(), correct_index);
  }

  static std::size_t get_tree_feature_count(std::size_t output_count) {
    return (2 * (output_count + kBaseFeatureCount)) + 3;
  }
  // Writes the alternative's features, their differences from the runner-up's, and the two
  // probabilities and the total.
  void build_tree_features(std::size_t index, std::span<float> tree_features) const;
  // Scales the probabilities so that their sum is at most 1.
  void normalize_probabilities();
};

}  // namespace cellfill
