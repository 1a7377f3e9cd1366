#include "ensemble/choice_set.h"

#include <algorithm>

namespace cellfill {
namespace {

constexpr double kMaxExactMagnitude = 0x1p53;  // A double lacks the last digits of a larger value.

// 0 if the candidate cannot be an exact value.
ValueHash hash_candidate(const Candidate& candidate, const TargetColumn& target) {
  const Field& field = target.field;
  if (candidate.label != kNoLabel) return target.labels[candidate.label].key;
  if (std::isnan(candidate.number)) return field.hash_value(candidate.text);
  if (field.is_high_precision && std::abs(candidate.number) >= kMaxExactMagnitude) return 0;
  return field.hash_value(field.format_value(candidate.number));
}

}  // namespace

ChoiceSet::ChoiceSet(const CandidateList& candidates, std::span<const OutputSpec> specs,
                     const TargetColumn& target, std::span<const std::uint32_t> label_counts) {
  const LabelEncoder& labels = target.labels;
  const auto find_or_add = [&](ValueHash key) -> Alternative& {
    const auto existing = std::ranges::find(alternatives, key, &Alternative::key);
    return existing != alternatives.end() ? *existing
                                          : alternatives.emplace_back(key, labels.find(key));
  };
  for (const Candidate& candidate : candidates) {
    if (!specs[candidate.output_index].is_exact()) continue;
    if (const ValueHash key = hash_candidate(candidate, target); key != 0)
      find_or_add(key).supporting_candidates.push_back(&candidate);
  }
  const bool is_numeric = target.field.is_numeric();
  if (!is_numeric && labels.size() > 0 && labels[0].count > 1) find_or_add(labels[0].key);

  const std::size_t total_count =
      label_counts.empty() ? labels.get_total_count() : label_counts.back();
  const auto offset = static_cast<std::uint32_t>(specs.size());
  for (const auto& [key, label, supporting_candidates] : alternatives) {
    for (const Candidate* candidate : supporting_candidates)
      features.add({candidate->output_index, candidate->score});
    std::uint32_t count = 0;
    if (label != kNoLabel) count = label_counts.empty() ? labels[label].count : label_counts[label];
    features.add({offset + kBias, 1});
    if (count == 0) {
      features.add({offset + kIsUnseen, 1});
    } else if (!is_numeric) {
      // Rounded, or the trees could infer a cell's fold from them.
      const double base_rate = divide_or_zero(labels[label].count, labels.get_total_count());
      features.add({offset + kBaseRate, static_cast<float>(std::round(20 * base_rate) / 20)});
      features.add(
          {offset + kLogBaseRate,
           static_cast<float>(std::round(std::log(divide_or_zero(count, total_count))) / 4)});
    }
    features.end_list();
  }
}

void ChoiceSet::build_tree_features(std::size_t index, std::span<float> tree_features) const {
  const std::size_t width = (tree_features.size() - 3) / 2;
  std::size_t runner_up = index;
  for (std::size_t i = 0; i < probabilities.size(); ++i) {
    if (i != index && (runner_up == index || probabilities[i] > probabilities[runner_up]))
      runner_up = i;
  }
  std::ranges::fill(tree_features, 0);
  for (const auto [feature, value] : features[index])
    tree_features[feature] = tree_features[width + feature] = value;
  if (runner_up != index) {
    for (const auto [feature, value] : features[runner_up]) tree_features[width + feature] -= value;
  }
  tree_features[2 * width] = static_cast<float>(probabilities[index]);
  tree_features[(2 * width) + 1] =
      runner_up == index ? 0 : static_cast<float>(probabilities[runner_up]);
  tree_features[(2 * width) + 2] = static_cast<float>(compute_sum(probabilities));
}

void ChoiceSet::normalize_probabilities() {
  const double sum = compute_sum(probabilities);
  for (double& probability : probabilities) probability /= std::max(1.0, sum);
}

}  // namespace cellfill
