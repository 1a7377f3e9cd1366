#include "features/training_set.h"

#include "base/random.h"

namespace cellfill {
namespace {

struct TrainingSetParameters {
  // These bound the training time and the model size. Validation rows do not count.
  std::size_t max_observed_row_count = 25000;
  std::size_t max_pseudo_label_count = 25000;
};
constexpr TrainingSetParameters kTrainingSet;

}  // namespace

TrainingSet create_training_set(const TrainingData& data, const PriorStageResults& prior,
                                const FeatureSet& feature_set) {
  std::vector<RowIndex> rows = data.observed_rows;
  std::erase_if(rows, [&](RowIndex row) { return data.split.fold_ids[row] >= 0; });
  rows = Random(data.seed).sample(std::move(rows), kTrainingSet.max_observed_row_count);
  Random(data.seed).shuffle(rows);
  rows.insert_range(rows.begin(), data.split.validation_rows);
  const std::size_t observed_count = rows.size();
  const auto pseudo_labels =
      std::span(prior.pseudo_labels)
          .first(std::min(prior.pseudo_labels.size(), kTrainingSet.max_pseudo_label_count));
  for (const auto& pseudo_label : pseudo_labels) rows.push_back(pseudo_label.row);

  TrainingSet training_set{.data = data,
                           .feature_set = feature_set,
                           .rows = rows,
                           .features = feature_set.build_oof_features(data, prior, rows),
                           .targets = Matrix(rows.size(), feature_set.get_target_count())};
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const bool is_observed = r < observed_count;
    const LabelId label =
        is_observed ? data.label_ids[rows[r]] : pseudo_labels[r - observed_count].label;
    training_set.label_ids.push_back(label);
    training_set.fold_ids.push_back(data.split.fold_ids[rows[r]]);
    if (data.get_target_field().is_numeric()) {
      training_set.targets[r][0] = static_cast<float>(
          is_observed ? data.labels[label].number : pseudo_labels[r - observed_count].number);
    } else if (std::cmp_less(label, feature_set.get_target_count())) {
      training_set.targets[r][label] = 1;
    }
  }
  return training_set;
}

}  // namespace cellfill
