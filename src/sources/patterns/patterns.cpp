#include "sources/patterns/patterns.h"

#include "sources/patterns/span_extractor.h"
#include "sources/patterns/text_classifier.h"
#include "sources/patterns/text_regressor.h"
#include "sources/patterns/text_screening.h"

namespace cellfill {
namespace {

struct PatternsParameters {
  // A column with few distinct values, which repeat often, is a category. Numbers and categories
  // are left to the `models` source, unless they accompany a predictive text.
  std::size_t min_category_count = 12;
  std::size_t max_category_count = 50;
  std::size_t min_rows_per_category = 8;
  // With fewer observed rows the classifier is cheap, so it is trained on any columns.
  std::size_t small_row_count = 100;
  // If a higher fraction of the target's cells is distinct, classification cannot recover them.
  double max_distinct_fraction = 0.97;
};
constexpr PatternsParameters kPatterns;

class PatternsLearner final : public Learner {
 public:
  explicit PatternsLearner(const Table& table) : ngrams_(table) {}

  [[nodiscard]] std::vector<FitResult> fit_predictors(
      const TrainingData& data, const PriorStageResults& /*prior*/) const override {
    std::vector<FitResult> results;
    if (auto extractor = fit_span_extractor(data)) results.push_back(std::move(*extractor));
    const bool is_numeric = data.get_target_field().is_numeric();
    if (!is_numeric && divide_or_zero(data.labels.size(), data.labels.get_total_count()) >=
                           kPatterns.max_distinct_fraction)
      return results;

    std::vector<std::size_t> text_columns;
    std::vector<std::size_t> other_columns;
    for (const std::size_t column : data.feature_columns)
      (is_high_cardinality(data.table[column]) ? text_columns : other_columns).push_back(column);
    std::vector<std::size_t> columns = select_predictive_columns(data, ngrams_, text_columns);
    if (is_numeric) {
      if (!columns.empty()) results.push_back(fit_text_regressor(data, ngrams_, columns));
      return results;
    }
    if (!columns.empty() || data.observed_rows.size() < kPatterns.small_row_count)
      columns.append_range(other_columns);
    if (columns.empty()) return results;

    FitResult& result = results.emplace_back();
    result.predictor =
        std::make_shared<const TextClassifier>(data, ngrams_, columns, result.oof_candidates);
    return results;
  }

 private:
  static bool is_high_cardinality(const Column& column) {
    return !column.get_field().is_numeric() &&
           column.get_id_count() > std::clamp(column.size() / kPatterns.min_rows_per_category,
                                              kPatterns.min_category_count,
                                              kPatterns.max_category_count);
  }

  TableNgrams ngrams_;
};

}  // namespace

std::unique_ptr<Learner> create_patterns_learner(const Table& table,
                                                 const FillOptions& /*options*/) {
  return std::make_unique<PatternsLearner>(table);
}

}  // namespace cellfill
