#include "imputation/fill_policy.h"

#include <gtest/gtest.h>

#include "ensemble/column_ensemble_trainer.h"
#include "synthetic_data.h"

namespace cellfill {
namespace {

TEST(FillPolicy, AcceptsOrRejectsWithAReason) {
  const Table table = generate_csv_table("category,identifier,number", 30, [](std::size_t row) {
    return fmt::format("{},id{:c}{},{}.5", row % 3 == 0 ? "x" : "y", 'a' + (row % 26), row, row);
  });
  const auto exact = [](double confidence, bool beats_baseline = true) {
    return Prediction{.form = Prediction::Form::exact,
                      .text = "x",
                      .confidence = confidence,
                      .beats_baseline = beats_baseline};
  };
  const auto estimate = [&](double confidence, bool beats_baseline = true) {
    Prediction prediction = exact(confidence, beats_baseline);
    prediction.form = Prediction::Form::estimate;
    return prediction;
  };
  struct Case {
    std::string_view name;
    std::size_t column;
    Prediction prediction;
    FillPolicy::ColumnPolicy policy;
    std::string_view expected_reason;
  };
  const std::vector<Case> cases{
      {"probable value", 0, exact(0.6), {}, ""},
      {"improbable value", 0, exact(0.4), {}, "more likely wrong than right"},
      {"improbable value, fill_all", 0, exact(0.4), {.fill_all = true}, ""},
      {"uninformative row", 0, exact(0.7, false), {}, "the row says nothing about it"},
      {"raised threshold", 0, exact(0.8), {.min_confidence = 0.9}, "confidence below 0.9"},
      {"lowered threshold", 0, exact(0.4), {.min_confidence = 0.3}, ""},
      {"no prediction, fill_all", 0, {}, {.fill_all = true}, ""},
      {"guessed identifier", 1, exact(0.4), {.fill_all = true}, "an identifier is not invented"},
      {"estimate, exact only",
       2,
       estimate(0.3),
       {.is_exact_only = true},
       "only exact values are written"},
      {"estimate", 2, estimate(0.3), {}, ""},
      {"useless estimate", 2, estimate(0.3, false), {}, "no better than the median"},
  };
  for (const auto& [name, column, prediction, policy, expected_reason] : cases) {
    const TrainingData data = create_test_data(table, column);
    const ColumnEnsemble ensemble = ColumnEnsembleTrainer(data).finish();
    const FillPolicy table_policy{.columns = std::vector(table.get_column_count(), policy)};
    const FillDecision decision =
        decide_fill(ensemble, 0, {.prediction = prediction}, table_policy);
    EXPECT_EQ(decision.reason, expected_reason) << name;
    EXPECT_EQ(decision.is_filled, expected_reason.empty()) << name;
  }
}

}  // namespace
}  // namespace cellfill
