// Every source must predict a validation cell without reading it.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <ranges>

#include "llm/llm_session.h"
#include "sources/source_registry.h"
#include "synthetic_data.h"

namespace cellfill {
namespace {

constexpr std::array<RowIndex, 3> kTestedRows{17, 90, 151};

// Each source predicts some column of it. Every tenth row lacks its brand.
Table generate_products() {
  constexpr std::array brands{"Norvik", "Altura", "Pelago", "Quenby"};
  Random random(3);
  return generate_csv_table(
      "id,title,brand,supplier,price,qty,total,level", 200, [&](std::size_t row) {
        const std::size_t brand = random.next_index(brands.size());
        const std::size_t price = 5 + (20 * brand) + random.next_index(20);
        const std::size_t quantity = 1 + random.next_index(9);
        return fmt::format("{},{} lamp {},{},S{},{},{},{},{:.2f}", row + 1, brands.at(brand),
                           100 + row, row % 10 == 4 ? "" : brands.at(brand), brand, price, quantity,
                           price * quantity,
                           std::sin(static_cast<double>(row) / 9) + (random.next_uniform() / 9));
      });
}

std::string format_candidates(const CandidateList& candidates) {
  std::string text;
  for (const Candidate& candidate : candidates) {
    text += fmt::format("{} {} {} {} {};", candidate.output_index, candidate.score, candidate.label,
                        candidate.number, candidate.text);
  }
  return text;
}

// A copy of `data` with the same split, in which the target cell of `row` has another row's value.
TrainingData replace_target_cell(TrainingData data, RowIndex row) {
  const Column target = data.get_target();
  const RowIndex donor = std::ranges::max(data.observed_rows, {}, [&](RowIndex other) {
    return target.get_field().is_numeric()
               ? std::abs(target.get_number(other) - target.get_number(row))
               : (target.get_key(other) == target.get_key(row) ? 0 : 1);
  });
  const std::array cells{std::pair(row, std::string(target.get_text(donor)))};
  data.table.columns[data.target_column] = target.copy_with_cells(cells);
  data.label_ids[row] = data.label_ids[donor];
  return data;
}

class SourceContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(lake_directory);
    std::ofstream file(lake_directory / "products.csv");
    file << "title,brand,price\n";
    for (RowIndex row = 0; row < table.get_row_count(); ++row) {
      const std::string_view title = table[1].get_text(row);
      file << fmt::format("{},{},{}\n", title, title.substr(0, title.find(' ')),
                          table[4].get_text(row));
    }
    file.close();
    options.sources = {GetParam()};
    options.lookup.lakes = {lake_directory};
    options.llm = {
        .model = "mock", .url = "http://127.0.0.1:1/v1", .cache = "off", .dry_run = true};
  }
  void TearDown() override { std::filesystem::remove_all(lake_directory); }

  std::vector<FitResult> fit_source(const TrainingData& data) const {
    const SourceRegistry registry(options);
    return registry.get_learners()
        .at(0)
        .create_learner(data.table, options)
        ->fit_predictors(data, {});
  }

  // The candidates, followed by the prompt that an LLM would have received.
  std::string predict_cell(const Predictor& predictor, const TrainingData& data,
                           RowIndex row) const {
    LlmSession session(options);
    const UncertainCell cell{row};
    const CandidateBatch batch = predictor.predict_candidates(
        {data.table, {&row, 1}, data.split.get_mask(), {&cell, 1}, &session});
    return format_candidates(batch.at(0)) + session.get_usage().prompt;
  }

  Table table = generate_products();
  std::filesystem::path lake_directory =
      std::filesystem::temp_directory_path() / fmt::format("cellfill-contract-{}", getpid());
  FillOptions options;
};

TEST_P(SourceContract, PredictionIgnoresTheTargetCellAndTheOtherRequestedRows) {
  std::size_t prediction_count = 0;
  for (std::size_t column = 0; column < table.get_column_count(); ++column) {
    const TrainingData data = create_test_data(table, column);
    for (const auto& [predictor, oof_candidates] : fit_source(data)) {
      ASSERT_EQ(oof_candidates.size(), data.split.validation_rows.size());
      EXPECT_NO_THROW(predictor->validate(
          {table.columns | std::views::transform(&Column::get_field) | std::ranges::to<Schema>(),
           column, data.labels.size()}));
      for (const RowIndex row : kTestedRows) {
        const std::string expected = predict_cell(*predictor, data, row);
        EXPECT_EQ(predict_cell(*predictor, replace_target_cell(data, row), row), expected);
        prediction_count += expected.empty() ? 0 : 1;
      }
      if (predictor->has_per_call_cost()) continue;
      const CandidateBatch batch =
          predictor->predict_candidates({data.table, kTestedRows, data.split.get_mask()});
      for (std::size_t i = 0; i < kTestedRows.size(); ++i)
        EXPECT_EQ(format_candidates(batch[i]), predict_cell(*predictor, data, kTestedRows.at(i)));
    }
  }
  EXPECT_GT(prediction_count, 0);
}

// Feature selection and early stopping see all rows, so retraining may move a score slightly. It
// must not move it toward the changed value.
TEST_P(SourceContract, OutOfFoldPredictionIgnoresAChangedValidationCell) {
  std::size_t comparison_count = 0;
  for (const std::size_t column : {2, 4, 7}) {
    const TrainingData data = create_test_data(table, column);
    const RowIndex row = kTestedRows[1];
    const TrainingData changed_data = replace_target_cell(data, row);
    const std::vector<FitResult> results = fit_source(data);
    const std::vector<FitResult> changed_results = fit_source(changed_data);
    ASSERT_EQ(results.size(), changed_results.size());

    const auto index = std::ranges::lower_bound(data.split.validation_rows, row) -
                       data.split.validation_rows.begin();
    const LabelId changed_label = changed_data.label_ids[row];
    const double change = data.labels[changed_label].number - data.get_target().get_number(row);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].predictor->has_per_call_cost()) {
        EXPECT_EQ(predict_cell(*changed_results[i].predictor, changed_data, row),
                  predict_cell(*results[i].predictor, data, row));
        ++comparison_count;
      }
      const std::vector<OutputSpec> specs = results[i].predictor->get_output_specs();
      for (const Candidate& changed : changed_results[i].oof_candidates[index]) {
        const bool is_estimate = specs.at(changed.output_index).kind == OutputKind::point_estimate;
        Candidate original;
        for (const Candidate& candidate : results[i].oof_candidates[index]) {
          if (candidate.output_index == changed.output_index && candidate.label == changed.label)
            original = candidate;
        }
        ++comparison_count;
        if (is_estimate && !std::isnan(original.number)) {
          EXPECT_LT((changed.number - original.number) / change, 0.1) << column;
        } else if (changed.label == changed_label) {
          EXPECT_LT(changed.score - original.score, 0.15) << column;
        }
      }
    }
  }
  EXPECT_GT(comparison_count, 0);
}

INSTANTIATE_TEST_SUITE_P(AllSources, SourceContract,
                         testing::Values("rules", "lookup", "patterns", "models", "llm"));

}  // namespace
}  // namespace cellfill
