#include "sources/rules/constant_column.h"

#include <fmt/format.h>

#include <algorithm>

#include "serialization/archive.h"
#include "sources/rules/rule_support.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct ConstantParameters {
  std::size_t min_observed_count = 5;
  double min_observed_fraction = 0.7;  // A sparser column marks some rows, and omits the others.
  // Missing cells are not at random if a group without observed cells is less probable than this.
  double min_group_p_value = 0.002;
};
constexpr ConstantParameters kConstant;

class ConstantColumnPredictor final : public Predictor {
 public:
  ConstantColumnPredictor() = default;
  explicit ConstantColumnPredictor(std::size_t observed_count) : observed_count_(observed_count) {}

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "constant", .kind = OutputKind::final_value}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    // Laplace's rule of succession.
    const auto score = static_cast<float>(divide_or_zero(observed_count_ + 1, observed_count_ + 2));
    return CandidateBatch(request.rows.size(), {Candidate{.score = score, .label = 0}});
  }

  [[nodiscard]] Evidence explain_candidate(const Table& /*table*/, RowIndex /*row*/,
                                           const Candidate& /*candidate*/,
                                           std::string_view value) const override {
    return {.text = fmt::format("all {} known rows have {}", observed_count_, quote_text(value))};
  }

  void validate(const ModelShape& shape) const override { check_model(shape.label_count > 0); }

  CELLFILL_STORED(observed_count_)

 private:
  std::size_t observed_count_ = 0;
};

// Whether the column may be a checkbox, in which a blank is the opposite value.
bool is_check_mark(const Field& field, std::string_view text) {
  constexpr std::array<std::string_view, 9> marks{"x", "y", "yes", "true",   "1",
                                                  "*", "✓", "✔",   "checked"};
  return field.kind == LogicalType::boolean || std::ranges::contains(marks, trim(text)) ||
         std::ranges::contains(marks, normalize_text(text));
}

// Whether some value of `column` occurs in too many missing rows, and in no observed row.
bool has_unobserved_group(const TrainingData& data, const Column& column) {
  HashMap<std::size_t> missing_counts;
  for (const RowIndex row : data.missing_rows) ++missing_counts[column.get_key(row)];
  for (const RowIndex row : data.observed_rows) missing_counts.erase(column.get_key(row));
  const double missing_rate = divide_or_zero(data.missing_rows.size(), column.size());
  return std::ranges::any_of(missing_counts, [&](const auto& entry) {
    return std::pow(missing_rate, entry.second - 1) *
               static_cast<double>(data.missing_rows.size()) <
           kConstant.min_group_p_value;
  });
}

}  // namespace

std::optional<FitResult> fit_constant_column(const TrainingData& data) {
  const std::size_t observed_count = data.observed_rows.size();
  if (data.labels.size() != 1 || observed_count < kConstant.min_observed_count ||
      divide_or_zero(observed_count, data.table.get_row_count()) <
          kConstant.min_observed_fraction ||
      is_check_mark(data.get_target_field(), data.labels[0].text) || data.split.is_extrapolating ||
      std::ranges::any_of(
          data.feature_columns,
          [&](std::size_t column) { return has_unobserved_group(data, data.table[column]); }))
    return std::nullopt;
  return skip_validation(data, std::make_shared<const ConstantColumnPredictor>(observed_count));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(ConstantColumnPredictor, "ConstantColumn")
