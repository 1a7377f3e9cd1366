#include "ensemble/stage_fitting.h"

#include <gtest/gtest.h>

#include "synthetic_data.h"

namespace cellfill {
namespace {

// Estimates the target by one other column.
class ColumnCopyPredictor final : public Predictor {
 public:
  explicit ColumnCopyPredictor(std::size_t column) : column_(column) {}

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "estimate", .kind = OutputKind::point_estimate}};
  }
  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch;
    for (const RowIndex row : request.rows)
      batch.push_back({{.number = request.table[column_].get_number(row)}});
    return batch;
  }
  [[nodiscard]] Evidence explain_candidate(const Table&, RowIndex, const Candidate&,
                                           std::string_view) const override {
    return {};
  }
  void validate(const ModelShape&) const override {}
  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override { return {column_}; }

 private:
  std::size_t column_;
};

class ColumnCopyLearner final : public Learner {
 public:
  ColumnCopyLearner(std::size_t column, std::size_t& last_row_count)
      : column_(column), last_row_count_(last_row_count) {}

  [[nodiscard]] std::vector<FitResult> fit_predictors(const TrainingData& data,
                                                      const PriorStageResults&) const override {
    last_row_count_ = data.observed_rows.size();
    return {validate_with_mask(data, std::make_shared<ColumnCopyPredictor>(column_))};
  }

 private:
  std::size_t column_;
  std::size_t& last_row_count_;
};

struct FittedStage {
  Table table;
  ColumnEnsemble ensemble;
  std::vector<std::size_t> training_row_counts;  // By learner, of its last fit.
};

// The target is column 0. Columns 1 and 2 are noisy copies of it, 3 repeats 2, and 4 is
// independent.
FittedStage fit_copy_stage(std::size_t row_count, const std::vector<std::size_t>& columns) {
  Random random(3);
  FittedStage fitted{.training_row_counts = std::vector<std::size_t>(columns.size())};
  fitted.table = generate_csv_table("y,a,b,c,d", row_count, [&](std::size_t) {
    const double y = sample_normal(random);
    const double a = y + (0.5 * sample_normal(random));
    const double b = y + (0.5 * sample_normal(random));
    return fmt::format("{:.2f},{:.2f},{:.2f},{:.2f},{:.2f}", y, a, b, b, sample_normal(random));
  });
  std::vector<LearnerSpec> specs;
  std::vector<std::unique_ptr<Learner>> learners;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    specs.push_back({.name = std::to_string(i), .stage = 1});
    learners.push_back(
        std::make_unique<ColumnCopyLearner>(columns[i], fitted.training_row_counts[i]));
  }
  const TrainingData data = create_test_data(fitted.table, 0);
  ColumnEnsembleTrainer trainer(data);
  StageFitter{specs, learners, 1}.add_stage(data, {}, trainer);
  fitted.ensemble = std::move(trainer).finish();
  return fitted;
}

TEST(StageFitter, DropsUninformativeAndRedundantPredictorsOfALongColumn) {
  const FittedStage fitted = fit_copy_stage(32'000, {1, 2, 3, 4});
  EXPECT_EQ(fitted.ensemble.get_retained_columns(), (std::set<std::size_t>{0, 1, 3}));
  EXPECT_EQ(fitted.training_row_counts, (std::vector<std::size_t>{32'000, 10'000, 32'000, 10'000}));
  const RowIndex row = 0;
  EXPECT_TRUE(
      fitted.ensemble.predict_cells(fitted.table, {&row, 1}, {.min_yield = StageYield::fills})[0]
          .prediction.beats_baseline);
}

TEST(StageFitter, KeepsEveryPredictorOfAShortColumn) {
  const FittedStage fitted = fit_copy_stage(2000, {1, 2, 3, 4});
  EXPECT_EQ(fitted.ensemble.get_retained_columns(), (std::set<std::size_t>{0, 1, 2, 3, 4}));
  EXPECT_EQ(fitted.training_row_counts, std::vector<std::size_t>(4, 2000));
}

}  // namespace
}  // namespace cellfill
