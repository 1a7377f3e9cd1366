#include "sources/patterns/text_screening.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/random.h"

namespace cellfill {
namespace {

struct TextScreeningParameters {
  std::size_t min_row_count = 100;  // With fewer the test has little power, and training is cheap.
  std::size_t sample_row_count = 4000;  // Detects an n-gram that explains 0.3% of the variance.
  double min_z_score = 2;               // An unrelated column passes about once in 25 tests.
  float smoothing = 1;                  // Added to the row count of an n-gram.
};
constexpr TextScreeningParameters kTextScreening;

struct ScreeningSample {
  std::vector<RowIndex> rows;            // Ordered by target value.
  std::vector<std::size_t> run_offsets;  // The first row of each target value, then rows.size().
};

ScreeningSample draw_screening_sample(const TrainingData& data) {
  ScreeningSample sample{
      .rows = Random(data.seed).sample(data.observed_rows, kTextScreening.sample_row_count)};
  const bool is_numeric = data.get_target_field().is_numeric();
  std::vector<std::pair<double, RowIndex>> keys;
  for (const RowIndex row : sample.rows)
    keys.emplace_back(is_numeric ? data.get_target().get_number(row) : data.label_ids[row], row);
  std::ranges::sort(keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    sample.rows[i] = keys[i].second;
    if (i == 0 || keys[i].first != keys[i - 1].first) sample.run_offsets.push_back(i);
  }
  sample.run_offsets.push_back(keys.size());
  return sample;
}

// A test of independence between the n-grams of one column and the target. Each row contributes the
// similarity of its target to those of the other rows of each of its n-grams, less the similarity
// that is expected of random rows.
class NgramAssociation {
 public:
  NgramAssociation(const Column& column, const TableNgrams::ColumnNgrams& ngrams,
                   const ScreeningSample& sample)
      : sample_(sample), features_(ngrams.vocabulary->size()) {
    for (const RowIndex row : sample.rows) {
      for (const std::uint32_t feature :
           row_features_.emplace_back(ngrams.cell_features[column.get_id(row)]))
        ++features_[feature].row_count;
    }
  }

  // The similarity of two targets is 1 if they are equal, and otherwise 0.
  double test_labels() && {
    for (std::size_t run = 0; run + 1 < sample_.run_offsets.size(); ++run) {
      const auto rows = get_run(run);
      if (rows.size() == 1) continue;
      const auto rate =
          static_cast<float>(divide_or_zero(rows.size() - 1, row_features_.size() - 1));
      add_to_sums(rows, 1);
      for (const auto features : rows) add_row_term(features, 1, rate);
      add_to_sums(rows, -1);
    }
    return compute_z_score();
  }

  // The similarity of two targets is the product of their centered ranks.
  double test_ranks() && {
    const std::vector<std::size_t>& offsets = sample_.run_offsets;
    const auto get_rank = [&](std::size_t run) {
      return static_cast<float>(divide_or_zero(offsets[run] + offsets[run + 1], offsets.back()) -
                                1);
    };
    for (std::size_t run = 0; run + 1 < offsets.size(); ++run)
      add_to_sums(get_run(run), get_rank(run));
    for (std::size_t run = 0; run + 1 < offsets.size(); ++run) {
      const float rank = get_rank(run);
      const float other_mean = -rank / static_cast<float>(offsets.back() - 1);
      for (const auto features : get_run(run)) add_row_term(features, rank, other_mean);
    }
    return compute_z_score();
  }

 private:
  using Features = std::span<const std::uint32_t>;
  struct FeatureSums {
    float row_count = 0;
    float value_sum = 0;
  };

  [[nodiscard]] std::span<const Features> get_run(std::size_t run) const {
    const std::size_t offset = sample_.run_offsets[run];
    return std::span(row_features_).subspan(offset, sample_.run_offsets[run + 1] - offset);
  }

  void add_to_sums(std::span<const Features> rows, float value) {
    for (const Features features : rows) {
      for (const std::uint32_t feature : features) features_[feature].value_sum += value;
    }
  }

  // `value` is the row's own part of each sum, and `other_mean` the mean of all other rows' parts.
  void add_row_term(Features features, float value, float other_mean) {
    float term = 0;
    for (const std::uint32_t feature : features) {
      const auto [row_count, value_sum] = features_[feature];
      term += (value_sum - value - ((row_count - 1) * other_mean)) /
              (row_count + kTextScreening.smoothing);
    }
    term_sum_ += value * term;
    squared_term_sum_ += square(value * term);
  }

  // Each pair of rows is part of two terms, which doubles the variance of their sum.
  [[nodiscard]] double compute_z_score() const {
    return divide_or_zero(term_sum_, std::sqrt(2 * squared_term_sum_));
  }

  const ScreeningSample& sample_;
  std::vector<Features> row_features_;  // By index in the sample.
  std::vector<FeatureSums> features_;
  double term_sum_ = 0;
  double squared_term_sum_ = 0;
};

}  // namespace

std::vector<std::size_t> select_predictive_columns(const TrainingData& data,
                                                   const TableNgrams& ngrams,
                                                   std::span<const std::size_t> columns) {
  if (columns.empty() || data.observed_rows.size() < kTextScreening.min_row_count)
    return {columns.begin(), columns.end()};
  const ScreeningSample sample = draw_screening_sample(data);
  std::vector<double> z_scores(columns.size());
  parallel_for(columns.size(), [&](std::size_t i) {
    NgramAssociation association(data.table[columns[i]], ngrams[columns[i]], sample);
    z_scores[i] = data.get_target_field().is_numeric() ? std::move(association).test_ranks()
                                                       : std::move(association).test_labels();
  });
  std::vector<std::size_t> selected_columns;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (z_scores[i] >= kTextScreening.min_z_score) selected_columns.push_back(columns[i]);
  }
  return selected_columns;
}

}  // namespace cellfill
