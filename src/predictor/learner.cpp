#include "predictor/learner.h"

#include "base/parallel.h"

namespace cellfill {

void PriorStageResults::add_pseudo_label(const TrainingData& data, RowIndex row,
                                         std::string_view text) {
  const Field& field = data.get_target_field();
  const LabelId label = data.labels.find(field.hash_value(text));
  if (field.is_numeric() || label != kNoLabel)
    pseudo_labels.push_back({row, label, field.is_numeric() ? field.parse(text) : kNaN});
}

FitResult cross_fit(const TrainingData& data, const FitFunction& fit) {
  const ValidationSplit& split = data.split;
  FitResult result{.predictor = nullptr,
                   .oof_candidates = CandidateBatch(split.validation_rows.size())};
  parallel_for(split.fold_count + 1, [&](std::size_t job_index) {
    if (job_index == 0) {
      result.predictor = fit(data.observed_rows);
      return;
    }
    const int fold = static_cast<int>(job_index) - 1;
    std::vector<RowIndex> fold_rows = split.validation_rows;
    std::erase_if(fold_rows, [&](RowIndex row) { return split.fold_ids[row] != fold; });
    CandidateBatch batch =
        predict_in_chunks(*fit(data.get_training_rows(fold)), {data.table, fold_rows});
    for (std::size_t i = 0, batch_index = 0; i < split.validation_rows.size(); ++i) {
      if (split.fold_ids[split.validation_rows[i]] == fold)
        result.oof_candidates[i] = std::move(batch[batch_index++]);
    }
  });
  return result;
}

FitResult validate_with_mask(const TrainingData& data, std::shared_ptr<const Predictor> predictor) {
  CandidateBatch oof_candidates = predict_in_chunks(
      *predictor, {data.table, data.split.validation_rows, data.split.get_mask()});
  return {std::move(predictor), std::move(oof_candidates)};
}

}  // namespace cellfill
