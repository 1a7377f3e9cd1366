#include "sources/patterns/text_regressor.h"

#include "base/random.h"
#include "ml/sparse_linear.h"
#include "serialization/archive.h"
#include "sources/patterns/folds.h"

namespace cellfill {
namespace {

struct TextRegressorParameters {
  std::size_t max_row_count = 20000;  // Bounds the training time.
};
constexpr TextRegressorParameters kTextRegressor;

class TextRegressor final : public Predictor {
 public:
  TextRegressor() = default;
  // `oof_candidates` receives a list for each validation row.
  TextRegressor(const TrainingData& data, const TableNgrams& ngrams, RowVectorizer vectorizer,
                CandidateBatch& oof_candidates)
      : vectorizer_(std::move(vectorizer)) {
    const ValidationSplit& split = data.split;
    oof_candidates.assign(split.validation_rows.size(), {});
    const auto rows = Random(data.seed).sample(data.observed_rows, kTextRegressor.max_row_count);
    std::vector<double> values;
    for (const RowIndex row : rows) values.push_back(data.get_target().get_number(row));
    if (values.empty()) return;
    min_value_ = std::ranges::min(values);
    max_value_ = std::ranges::max(values);
    if (min_value_ == max_value_) return;

    const std::vector<std::int8_t> fold_ids = gather_fold_ids(split, rows);
    const SparseMatrix vectors = vectorizer_.encode_rows(data.table, rows, &ngrams);
    const bool validates_all = rows == split.validation_rows;
    const SparseMatrix validation_vectors =
        validates_all ? SparseMatrix()
                      : vectorizer_.encode_rows(data.table, split.validation_rows, &ngrams);
    std::vector<double> estimates;
    model_ = SparseRegressor({.rows = vectors,
                              .fold_ids = fold_ids,
                              .validation_rows = validates_all ? vectors : validation_vectors,
                              .validation_fold_ids = gather_fold_ids(split, split.validation_rows),
                              .fold_count = split.fold_count,
                              .feature_count = vectorizer_.get_feature_count(),
                              .seed = data.seed},
                             values, estimates);
    for (std::size_t i = 0; i < estimates.size(); ++i)
      oof_candidates[i].push_back({.number = std::clamp(estimates[i], min_value_, max_value_)});
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "regression on words", .kind = OutputKind::point_estimate}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch(request.rows.size());
    const SparseMatrix vectors = vectorizer_.encode_rows(request.table, request.rows);
    for (std::size_t i = 0; i < batch.size() && min_value_ < max_value_; ++i) {
      batch[i].push_back(
          {.number = std::clamp(model_.predict(vectors[i]), min_value_, max_value_)});
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    const double direction = candidate.number - model_.predict({});
    Evidence evidence;
    double max_contribution = 0;
    for (const RowVectorizer::FeatureDescription& description :
         vectorizer_.describe_features(table, row)) {
      const double contribution = direction * model_.get_weight(description.feature);
      if (description.form == Ngram::Form::letters || description.form == Ngram::Form::start ||
          is_identifier_code(table[description.column], row) || contribution <= max_contribution)
        continue;
      max_contribution = contribution;
      evidence.text = description.format_text(table, row) + ", which goes with " +
                      (direction > 0 ? "higher" : "lower") + " values";
    }
    return evidence;
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return vectorizer_.get_columns();
  }

  void validate(const ModelShape& shape) const override {
    vectorizer_.validate(shape.schema.size());
    // With an empty value range there are no candidates, and `model_` may be untrained.
    if (min_value_ < max_value_) model_.validate(vectorizer_.get_feature_count());
  }

  CELLFILL_STORED(vectorizer_, model_, min_value_, max_value_)

 private:
  RowVectorizer vectorizer_;
  SparseRegressor model_;
  double min_value_ = 0;
  double max_value_ = 0;
};

}  // namespace

FitResult fit_text_regressor(const TrainingData& data, const TableNgrams& ngrams,
                             std::span<const std::size_t> columns) {
  std::vector<double> weights(data.table.get_column_count());
  for (const std::size_t column : columns) weights[column] = 1;
  FitResult result;
  result.predictor = std::make_shared<const TextRegressor>(
      data, ngrams, RowVectorizer(ngrams, weights), result.oof_candidates);
  return result;
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(TextRegressor, "TextRegressor")
