#include "sources/rules/small_table_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "serialization/archive.h"
#include "sources/rules/rule_support.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct LineParameters {
  std::size_t min_point_count = 5;
  std::size_t max_observed_count = 19;
  double min_r_squared = 0.98;
  double max_p_value = 0.001;      // For the best of all the columns.
  double max_extrapolation = 0.5;  // As a fraction of the input's observed range.
};
constexpr LineParameters kLine;

// The least-squares line from one column to the target.
struct Line {
  std::size_t input_column = 0;
  double slope = 0;
  double intercept = 0;
  double min_input = kInfinity;
  double max_input = -kInfinity;
  double r_squared = 0;
  std::size_t point_count = 0;  // Distinct inputs.
  CELLFILL_STORED(input_column, slope, intercept, min_input, max_input, r_squared, point_count)
};

Line fit_line(const TrainingData& data, std::size_t input_column, std::span<const RowIndex> rows) {
  Line line{.input_column = input_column};
  std::vector<double> inputs;
  std::vector<double> targets;
  for (const RowIndex row : rows) {
    const double input = data.table[input_column].get_number(row);
    if (std::isnan(input)) continue;
    line.point_count += std::ranges::contains(inputs, input) ? 0 : 1;
    inputs.push_back(input);
    targets.push_back(data.get_target().get_number(row));
  }
  if (line.point_count < 2) return line;
  const auto [min_input, max_input] = std::ranges::minmax(inputs);
  const double margin = kLine.max_extrapolation * (max_input - min_input);
  line.min_input = min_input - margin;
  line.max_input = max_input + margin;
  const double input_mean = compute_mean(inputs);
  const double target_mean = compute_mean(targets);
  for (double& input : inputs) input -= input_mean;
  for (double& target : targets) target -= target_mean;
  line.slope = divide_or_zero(dot(inputs, targets), dot(inputs, inputs));
  line.intercept = target_mean - (line.slope * input_mean);
  line.r_squared = divide_or_zero(line.slope * dot(inputs, targets), dot(targets, targets));
  return line;
}

class SmallTableLinePredictor final : public Predictor {
 public:
  SmallTableLinePredictor() = default;
  explicit SmallTableLinePredictor(Line line) : line_(line) {}

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "line", .kind = OutputKind::point_estimate}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch(request.rows.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const double input = request.table[line_.input_column].get_number(request.rows[i]);
      if (input >= line_.min_input && input <= line_.max_input)
        batch[i].push_back({.number = line_.intercept + (line_.slope * input)});
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex /*row*/,
                                           const Candidate& /*candidate*/,
                                           std::string_view /*value*/) const override {
    return {.text = fmt::format(
                "a straight line through {} values of {}, with R² = {:.3f}", line_.point_count,
                truncate_for_display(table[line_.input_column].get_name()), line_.r_squared)};
  }

  void validate(const ModelShape& shape) const override {
    check_model(line_.input_column < shape.schema.size() &&
                shape.schema[shape.target_column].is_numeric());
  }

  CELLFILL_STORED(line_)

 private:
  Line line_;
};

}  // namespace

std::optional<FitResult> fit_small_table_line(const TrainingData& data) {
  if (!data.get_target_field().is_numeric() || data.observed_rows.size() > kLine.max_observed_count)
    return std::nullopt;
  std::optional<std::size_t> best_column;
  double best_p_value = kLine.max_p_value / static_cast<double>(data.table.get_column_count());
  for (const std::size_t column : data.feature_columns) {
    if (!data.table[column].get_field().is_numeric()) continue;
    const Line line = fit_line(data, column, data.observed_rows);
    if (line.point_count < kLine.min_point_count || line.r_squared < kLine.min_r_squared) continue;
    // An upper bound on the p-value of the correlation.
    const double p_value =
        std::pow(std::max(0.0, 1 - line.r_squared), divide_or_zero(line.point_count - 2, 2));
    if (p_value >= best_p_value) continue;
    best_column = column;
    best_p_value = p_value;
  }
  if (!best_column) return std::nullopt;
  return cross_fit(data, [&](std::span<const RowIndex> rows) {
    return std::make_shared<const SmallTableLinePredictor>(fit_line(data, *best_column, rows));
  });
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(SmallTableLinePredictor, "SmallTableLine")
