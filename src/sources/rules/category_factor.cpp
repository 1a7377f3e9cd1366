#include "sources/rules/category_factor.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "features/formula_search.h"
#include "serialization/archive.h"
#include "sources/rules/rule_support.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct FactorParameters {
  std::size_t sample_row_count = 300;
  std::size_t max_category_column_count = 8;
  std::size_t input_radius = 8;     // In numeric columns from the result; keeps the search linear.
  double min_match_fraction = 0.9;  // Tolerates manual corrections.
  // A match is evidence if the result has this many rounding units, so that few ratios would match.
  double min_result_units = 50;
  std::size_t min_match_count = 4;
};
constexpr FactorParameters kFactor;

// The factors that give a row's result after rounding.
struct FactorInterval {
  double low;
  double high;

  [[nodiscard]] bool overlaps(FactorInterval other) const {
    return low <= other.high && other.low <= high;
  }
};

// No result if the input is 0, or a number is missing. `unit` is the result's rounding unit.
std::optional<FactorInterval> compute_factor_interval(const Table& table,
                                                      const CategoryFactor& relation, double unit,
                                                      RowIndex row) {
  const double input = table[relation.input_column].get_number(row);
  const double ratio = table[relation.result_column].get_number(row) / input;
  if (!std::isfinite(ratio)) return std::nullopt;
  const double margin = 0.501 * unit / std::abs(input);
  return FactorInterval{ratio - margin, ratio + margin};
}

// Compares each row with the previous one of its category. An exception thus counts twice.
bool test_category_factor(const Table& table, const CategoryFactor& relation,
                          std::span<const RowIndex> rows) {
  const Column& result = table[relation.result_column];
  const Column& input = table[relation.input_column];
  const double unit = get_last_digit_unit(result.get_field());
  HashMap<std::pair<RowIndex, FactorInterval>> previous_rows;
  std::size_t match_count = 0;
  std::size_t mismatch_count = 0;
  for (const RowIndex row : rows) {
    const ValueHash key = table[relation.category_column].get_key(row);
    const auto interval = compute_factor_interval(table, relation, unit, row);
    if (key == 0 || !interval) continue;
    const auto [entry, is_new] = previous_rows.try_emplace(key, row, *interval);
    if (is_new) continue;
    const auto [previous_row, previous_interval] = std::exchange(entry.value(), {row, *interval});
    if (!interval->overlaps(previous_interval)) {
      if (++mismatch_count > 4 + (match_count / 4)) return false;
    } else if (std::abs(result.get_number(row)) >= kFactor.min_result_units * unit &&
               input.get_key(row) != input.get_key(previous_row) &&
               std::abs(result.get_number(row) - result.get_number(previous_row)) > 4 * unit) {
      ++match_count;
    }
  }
  return match_count >= kFactor.min_match_count &&
         divide_or_zero(match_count, match_count + mismatch_count) >= kFactor.min_match_fraction;
}

struct FittedFactor {
  ValueHash category = 0;
  LabelId label = kNoLabel;  // Set if the category column is the target.
  double factor = 0;
  std::uint32_t match_count = 0;
  std::uint32_t row_count = 0;
  CELLFILL_STORED(category, label, factor, match_count, row_count)
};

// The factor with the fewest digits among those that lie in the most `intervals`.
FittedFactor fit_factor(std::span<const FactorInterval> intervals) {
  std::vector<std::pair<double, bool>> bounds;  // The value, and whether it is an upper bound.
  for (const auto [low, high] : intervals)
    bounds.insert(bounds.end(), {{low, false}, {high, true}});
  std::ranges::sort(bounds);
  FittedFactor fitted{.row_count = static_cast<std::uint32_t>(intervals.size())};
  FactorInterval best{};
  std::uint32_t depth = 0;
  for (std::size_t i = 0; i + 1 < bounds.size(); ++i) {
    depth = bounds[i].second ? depth - 1 : depth + 1;
    if (depth <= fitted.match_count) continue;
    fitted.match_count = depth;
    best = {bounds[i].first, bounds[i + 1].first};
  }
  for (int digits = 1; digits <= std::numeric_limits<double>::max_digits10; ++digits) {
    fitted.factor = round_to_digits(std::midpoint(best.low, best.high), digits);
    if (best.overlaps({fitted.factor, fitted.factor})) break;
  }
  return fitted;
}

class CategoryFactorPredictor final : public Predictor {
 public:
  CategoryFactorPredictor() = default;
  CategoryFactorPredictor(const TrainingData& data, CategoryFactor relation,
                          std::span<const RowIndex> rows)
      : relation_(relation),
        target_column_(data.target_column),
        unit_(get_last_digit_unit(data.table[relation.result_column].get_field())) {
    std::map<ValueHash, std::vector<FactorInterval>> intervals;
    for (const RowIndex row : rows) {
      const ValueHash key = data.table[relation.category_column].get_key(row);
      const auto interval = compute_factor_interval(data.table, relation, unit_, row);
      if (key != 0 && interval) intervals[key].push_back(*interval);
    }
    for (const auto& [key, category_intervals] : intervals) {
      FittedFactor fitted = fit_factor(category_intervals);
      fitted.category = key;
      if (predicts_category()) fitted.label = data.labels.find(key);
      if (2 * fitted.match_count > fitted.row_count) factors_.push_back(fitted);
    }
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    std::vector<OutputSpec> specs{{.name = "category's factor",
                                   .kind = OutputKind::copied_value,
                                   .prior = 6,
                                   .is_rule = true}};
    if (!predicts_category())
      specs.push_back({.name = "category's factor, roughly", .kind = OutputKind::point_estimate});
    return specs;
  }
  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return {relation_.category_column};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch;
    for (const RowIndex row : request.rows) {
      batch.push_back(predicts_category() ? predict_category(request.table, row)
                                          : predict_number(request.table, row));
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    const FittedFactor& fitted = factors_[std::get<RuleSupport>(candidate.provenance).rule_index];
    const Column& category = table[relation_.category_column];
    return {.text = fmt::format(
                "{} = {:g} × {} in {} of the {} known rows where {} is {}",
                truncate_for_display(table[relation_.result_column].get_name(), 30), fitted.factor,
                truncate_for_display(table[relation_.input_column].get_name(), 30),
                fitted.match_count, fitted.row_count, truncate_for_display(category.get_name(), 30),
                quote_text(predicts_category() ? value : category.get_text(row)))};
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column &&
                std::max(relation_.result_column, relation_.input_column) < shape.schema.size() &&
                (predicts_category() || shape.schema[target_column_].is_numeric()));
    for (const FittedFactor& fitted : factors_) {
      check_model(!predicts_category() ||
                  (fitted.label >= 0 && std::cmp_less(fitted.label, shape.label_count)));
    }
  }

  CELLFILL_STORED(relation_, target_column_, unit_, factors_)

 private:
  enum Output : std::uint8_t { kExact, kEstimate };

  [[nodiscard]] bool predicts_category() const {
    return target_column_ == relation_.category_column;
  }
  [[nodiscard]] RuleSupport get_support(const FittedFactor& fitted) const {
    return {static_cast<std::uint32_t>(&fitted - factors_.data())};
  }

  // The only category whose factor matches the row.
  [[nodiscard]] CandidateList predict_category(const Table& table, RowIndex row) const {
    const auto interval = compute_factor_interval(table, relation_, unit_, row);
    if (!interval) return {};
    CandidateList candidates;
    for (const FittedFactor& fitted : factors_) {
      if (!interval->overlaps({fitted.factor, fitted.factor})) continue;
      if (!candidates.empty()) return {};
      candidates.push_back({.score = 1, .label = fitted.label, .provenance = get_support(fitted)});
    }
    return candidates;
  }

  [[nodiscard]] CandidateList predict_number(const Table& table, RowIndex row) const {
    const ValueHash key = table[relation_.category_column].get_key(row);
    const auto fitted = std::ranges::lower_bound(factors_, key, {}, &FittedFactor::category);
    if (fitted == factors_.end() || fitted->category != key) return {};
    const double value = target_column_ == relation_.result_column
                             ? table[relation_.input_column].get_number(row) * fitted->factor
                             : table[relation_.result_column].get_number(row) / fitted->factor;
    if (!std::isfinite(value)) return {};
    return {
        {.output_index = kExact, .score = 1, .number = value, .provenance = get_support(*fitted)},
        {.output_index = kEstimate, .number = value, .provenance = get_support(*fitted)}};
  }

  CategoryFactor relation_;
  std::size_t target_column_ = 0;
  double unit_ = 0;                    // To which the result is rounded.
  std::vector<FittedFactor> factors_;  // Ascending by category.
};

}  // namespace

std::vector<CategoryFactor> find_category_factors(const Table& table,
                                                  std::span<const KeyColumn> key_columns,
                                                  const FormulaIndex& formulas) {
  const std::vector<std::size_t> columns = find_amount_columns(table);
  const std::vector<std::size_t> categories =
      select_group_columns(table, key_columns, kFactor.max_category_column_count);
  const std::vector<RowIndex> rows = select_spaced_rows(table, kFactor.sample_row_count);
  const auto find_relation = [&](std::size_t index) -> std::optional<CategoryFactor> {
    const std::size_t result = columns[index];
    for (const std::size_t input : get_nearby_columns(columns, index, kFactor.input_radius)) {
      if (std::ranges::any_of(formulas.get_indices(result), [&](std::size_t formula_index) {
            return std::ranges::binary_search(formulas.get_indices(input), formula_index);
          }))
        continue;
      for (const std::size_t category : categories) {
        const CategoryFactor relation{result, input, category};
        if (category != result && category != input && test_category_factor(table, relation, rows))
          return relation;
      }
    }
    return std::nullopt;
  };
  std::vector<std::optional<CategoryFactor>> by_result(columns.size());
  parallel_for(columns.size(), [&](std::size_t i) { by_result[i] = find_relation(i); });
  std::vector<CategoryFactor> relations;
  for (const auto& relation : by_result) {
    if (relation) relations.push_back(*relation);
  }
  return relations;
}

std::optional<FitResult> fit_category_factor(const TrainingData& data,
                                             std::span<const CategoryFactor> relations) {
  for (const auto member : {&CategoryFactor::result_column, &CategoryFactor::input_column,
                            &CategoryFactor::category_column}) {
    const auto relation = std::ranges::find(relations, data.target_column, member);
    if (relation == relations.end()) continue;
    return cross_fit(data, [&](std::span<const RowIndex> rows) {
      return std::make_shared<const CategoryFactorPredictor>(data, *relation, rows);
    });
  }
  return std::nullopt;
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(CategoryFactorPredictor, "CategoryFactor")
