#include "validation/metrics.h"

#include "text/unicode.h"

namespace cellfill {

double compute_rouge1(std::string_view a, std::string_view b) {
  const auto get_sorted_words = [](std::string_view text) {
    std::vector<std::string> words;
    for (const Word word : tokenize_words(text))
      words.push_back(normalize_text(word.get_text(text)));
    std::ranges::sort(words);
    return words;
  };
  const auto a_words = get_sorted_words(a);
  const auto b_words = get_sorted_words(b);
  if (a_words.empty()) return normalize_text(a) == normalize_text(b) ? 1 : 0;
  std::vector<std::string> common_words;
  std::ranges::set_intersection(a_words, b_words, std::back_inserter(common_words));
  return divide_or_zero(2 * common_words.size(), a_words.size() + b_words.size());
}

void MetricAccumulator::add(const Column& true_column, RowIndex row, std::string_view prediction,
                            double default_value, bool is_filled) {
  const Field& field = true_column.get_field();
  bool is_exact = field.hash_value(prediction) == true_column.get_key(row);
  if (field.is_numeric()) {
    const double true_value = true_values_.emplace_back(true_column.get_number(row));
    const double error =
        (prediction.empty() ? default_value : field.parse(prediction)) - true_value;
    is_exact = error == 0;
    squared_error_sum_ += square(error);
    if (true_value != 0 && field.kind != LogicalType::date)
      relative_errors_.push_back(std::abs(error / true_value));
  } else {
    rouge1_sum_ += compute_rouge1(true_column.get_text(row), prediction);
  }
  ++cell_count_;
  exact_count_ += is_exact ? 1 : 0;
  filled_count_ += is_filled ? 1 : 0;
  exact_filled_count_ += is_exact && is_filled ? 1 : 0;
}

Score MetricAccumulator::compute_score() const {
  Score score{.cells = cell_count_,
              .exact = divide_or_zero(exact_count_, cell_count_),
              .coverage = divide_or_zero(filled_count_, cell_count_)};
  if (filled_count_ > 0)
    score.exact_when_filled = divide_or_zero(exact_filled_count_, filled_count_);
  if (true_values_.empty()) score.rouge1 = divide_or_zero(rouge1_sum_, cell_count_);
  if (const double stddev = compute_stddev(true_values_); stddev > 0) {
    score.nrmse = std::sqrt(divide_or_zero(squared_error_sum_, cell_count_)) / stddev;
    score.r2 = 1 - (divide_or_zero(squared_error_sum_, cell_count_) / square(stddev));
  }
  if (!relative_errors_.empty()) score.mape_accuracy = 100 * (1 - compute_mean(relative_errors_));
  return score;
}

}  // namespace cellfill
