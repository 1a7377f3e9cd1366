#include "table/integer_labels.h"

#include <algorithm>
#include <map>
#include <optional>

#include <fmt/format.h>

#include "base/option_text.h"
#include "base/parallel.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct IntegerLabelParameters {
  std::size_t min_level_count = 3;  // Two levels have no order to test.
  std::size_t max_level_count = 12;
  double max_level = 99;  // Larger integers are years, prices and the like.
  // These two bound the time per column.
  std::size_t max_sample_row_count = 1000;
  std::size_t max_predictor_count = 16;
  // A predictor with fewer values is a key, from which a rule copies the level in either type.
  std::size_t min_predictor_value_count = 30;
  double min_kappa = 0.5;  // Cohen's kappa of the neighbor's level.
  // Of the squared rank error of the neighbor's mistakes, relative to random mistakes.
  double min_error_ratio = 0.8;
  std::size_t min_error_count = 5;
  double max_rank_correlation = 0.75;  // Above it, a predictor shows that the levels are ordered.
};
constexpr IntegerLabelParameters kIntegerLabels;

// The value of each sampled row of `column`, or NaN.
std::vector<double> parse_sampled_rows(const RawColumn& column, const Field& field) {
  std::vector<double> values;
  const std::size_t stride = (column.ids.size() / kIntegerLabels.max_sample_row_count) + 1;
  std::vector<std::optional<double>> values_by_id(column.texts.size());
  for (std::size_t row = 0; row < column.ids.size(); row += stride) {
    const std::string& text = column.texts[column.ids[row]];
    std::optional<double>& value = values_by_id[column.ids[row]];
    if (!value)
      value = field.is_missing(text) || field.is_sentinel(text) ? kNaN : field.parse(text);
    values.push_back(*value);
  }
  return values;
}

// The sample indices in ascending order of `values`, with ties in random order. Empty if the
// values repeat so often that they are keys.
std::vector<std::size_t> sort_sample(const std::vector<double>& values) {
  std::vector<std::size_t> order = make_index_range(values.size());
  std::erase_if(order, [&](std::size_t i) { return std::isnan(values[i]); });
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(values[i], mix_hash(i)); });
  std::size_t value_count = 1;
  for (std::size_t i = 1; i < order.size(); ++i)
    value_count += values[order[i]] != values[order[i - 1]] ? 1 : 0;
  if (value_count < std::max(kIntegerLabels.min_predictor_value_count, order.size() / 4))
    order.clear();
  return order;
}

// Replaces each value by its level's rank. Returns false unless the levels are few and small.
bool convert_to_ranks(std::vector<double>& values) {
  std::map<double, double> ranks;
  for (const double value : values) {
    if (value < 0 || value > kIntegerLabels.max_level) return false;
    if (!std::isnan(value)) ranks[value] = 0;
  }
  for (double next_rank = 0; auto& [value, rank] : ranks) rank = next_rank++;
  for (double& value : values) value = std::isnan(value) ? kNaN : ranks[value];
  return ranks.size() >= kIntegerLabels.min_level_count &&
         ranks.size() <= kIntegerLabels.max_level_count;
}

enum class LevelRelation : std::uint8_t { none, ordinal, nominal };

// `ranks` are the level ranks of the rows, in the order of one predictor.
LevelRelation classify_relation(const std::vector<double>& ranks) {
  if (ranks.size() < kIntegerLabels.min_predictor_value_count) return LevelRelation::none;
  const auto row_count = static_cast<double>(ranks.size());
  const double mean = compute_mean(ranks);
  const double stddev = compute_stddev(ranks);
  std::vector<double> fractions(kIntegerLabels.max_level_count);
  double covariance = 0;
  double squared_error = 0;
  std::size_t error_count = 0;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    fractions[static_cast<std::size_t>(ranks[i])] += 1 / row_count;
    covariance += (ranks[i] - mean) * static_cast<double>(i) / square(row_count);
    if (i == 0 || ranks[i] == ranks[i - 1]) continue;
    ++error_count;
    squared_error += square(ranks[i] - ranks[i - 1]);
  }
  // The relative position is uniform, with the variance 1/12.
  if (std::abs(covariance) * std::sqrt(12) >= kIntegerLabels.max_rank_correlation * stddev)
    return LevelRelation::ordinal;
  const double chance_error_rate = 1 - dot(fractions, fractions);
  const double kappa = 1 - (divide_or_zero(error_count, row_count) / chance_error_rate);
  if (kappa < kIntegerLabels.min_kappa || error_count < kIntegerLabels.min_error_count)
    return LevelRelation::none;
  const double chance_squared_error = 2 * square(stddev) / chance_error_rate;
  return divide_or_zero(squared_error, error_count) >=
                 kIntegerLabels.min_error_ratio * chance_squared_error
             ? LevelRelation::nominal
             : LevelRelation::ordinal;
}

bool has_plain_integers(const Field& field) {
  return field.kind == LogicalType::integer && field.number_format &&
         field.number_format->prefix.empty() && field.number_format->suffix.empty();
}

}  // namespace

std::vector<std::string> retype_integer_labels(const RawTable& table,
                                               std::span<const std::size_t> columns,
                                               Schema& schema) {
  std::vector<std::size_t> targets(columns.begin(), columns.end());
  std::erase_if(targets, [&](std::size_t c) {
    return !has_plain_integers(schema[c]) ||
           table.columns[c].texts.size() > 2 * kIntegerLabels.max_level_count;
  });
  if (targets.empty()) return {};
  std::vector<std::pair<std::string, std::vector<std::size_t>>> predictors;
  for (std::size_t c = 0;
       c < schema.size() && predictors.size() < kIntegerLabels.max_predictor_count; ++c) {
    if (!schema[c].is_numeric() || schema[c].date_format ||
        table.columns[c].texts.size() < kIntegerLabels.min_predictor_value_count)
      continue;
    predictors.emplace_back(schema[c].name,
                            sort_sample(parse_sampled_rows(table.columns[c], schema[c])));
  }
  std::vector<std::string> notes(targets.size());
  parallel_for(targets.size(), [&](std::size_t t) {
    Field& field = schema[targets[t]];
    std::vector<double> ranks = parse_sampled_rows(table.columns[targets[t]], field);
    if (!convert_to_ranks(ranks)) return;
    const std::string* predictor_name = nullptr;
    for (const auto& [name, order] : predictors) {
      std::vector<double> sorted_ranks;
      for (const std::size_t i : order) {
        if (!std::isnan(ranks[i])) sorted_ranks.push_back(ranks[i]);
      }
      const LevelRelation relation = classify_relation(sorted_ranks);
      if (relation == LevelRelation::ordinal) return;
      if (relation == LevelRelation::nominal && predictor_name == nullptr) predictor_name = &name;
    }
    if (predictor_name == nullptr) return;
    field.kind = LogicalType::code;
    notes[t] = fmt::format(
        "{0}: taken as labels, because {1} predicts its values but not their order. If they are "
        "amounts, add {2} \"{0}=integer\".",
        truncate_for_display(field.name), truncate_for_display(*predictor_name),
        cite_option("--type"));
  });
  std::erase(notes, "");
  return notes;
}

}  // namespace cellfill
