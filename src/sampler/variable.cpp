#include "sampler/variable.h"

#include <algorithm>
#include <cmath>

#include "table/label_encoder.h"

namespace cellfill {
namespace {

constexpr std::size_t kMinRowsPerNumberedGroup = 3;
// The entropy over its maximum. Groups have similar sizes, unlike the values of a count.
constexpr double kMinNumberedGroupEvenness = 0.93;
// Bounds the influence of an outlier, in standard deviations.
constexpr double kMaxStandardizedValue = 8;

}  // namespace

std::optional<Variable> Variable::create(const Table& table, std::size_t column,
                                         std::span<const RowIndex> rows) {
  const Field& field = table[column].get_field();
  if (field.has_unique_values()) return std::nullopt;
  std::vector<RowIndex> observed_rows;
  std::ranges::copy_if(rows, std::back_inserter(observed_rows),
                       [&](RowIndex row) { return table[column].is_observed(row); });
  const LabelEncoder labels(table[column], observed_rows);
  if (labels.size() < 2) return std::nullopt;

  Variable variable{.column = column};
  if (!field.is_numeric() || labels.size() == 2) {
    variable.kind = labels.size() <= kMaxFeatureCount + 1 ? Kind::category : Kind::group;
    for (LabelId label = 0; label < std::ssize(labels); ++label) {
      variable.level_texts.push_back(labels[label].text);
      variable.levels_by_key[labels[label].key] = label;
    }
    variable.mean = divide_or_zero(labels[0].count, labels.get_total_count());
    variable.stddev = std::sqrt(variable.mean * (1 - variable.mean));
    return variable;
  }

  std::vector<double> values;
  for (const RowIndex row : observed_rows) values.push_back(table[column].get_number(row));
  std::ranges::sort(values);
  variable.mean = compute_mean(values);
  variable.stddev = compute_stddev(values);
  if (!std::isnormal(variable.stddev)) return std::nullopt;
  variable.scale = LatentScale::create_candidates(values).front();
  if (field.kind != LogicalType::number && labels.size() > kMaxFeatureCount / 2 &&
      labels.compute_entropy() >= kMinNumberedGroupEvenness * std::log(labels.size()) &&
      labels.size() * kMinRowsPerNumberedGroup <= values.size())
    std::ranges::unique_copy(values, std::back_inserter(variable.group_numbers));
  return variable;
}

double Variable::encode_cell(const Table& table, RowIndex row) const {
  const Column& cells = table[column];
  if (kind == Kind::numeric) return cells.get_number(row);
  if (!cells.is_observed(row)) return kNaN;
  if (const auto level = levels_by_key.find(cells.get_key(row)); level != levels_by_key.end())
    return level->second;
  // A new group borrows the effects of an arbitrary one, which gives it their variance.
  return kind == Kind::group ? static_cast<double>(cells.get_key(row) % level_texts.size()) : kNaN;
}

double Variable::standardize(double value) const {
  if (kind != Kind::numeric) value = value == 0 ? 1 : 0;
  return std::clamp((value - mean) / stddev, -kMaxStandardizedValue, kMaxStandardizedValue);
}

std::size_t Variable::get_feature_count() const {
  if (kind == Kind::numeric) return scale.is_linear() ? 2 : 3;
  return kind == Kind::category ? level_texts.size() - 1 : 0;
}

void Variable::compute_features(double value, std::span<double> features) const {
  if (kind == Kind::numeric) {
    features[0] = scale.is_linear() ? (value - mean) / stddev : scale.get_score(value);
    features[kSquareFeatureIndex] = square(features[0]) - 1;
    if (!scale.is_linear()) features[2] = standardize(value);
    return;
  }
  for (std::size_t i = 0; i < get_feature_count(); ++i)
    features[i] = value == static_cast<double>(i + 1) ? 1 : 0;
}

std::size_t Variable::get_group_index(double value) const {
  if (kind == Kind::group) return static_cast<std::size_t>(value);
  return std::min<std::size_t>(
      std::ranges::lower_bound(group_numbers, value) - group_numbers.begin(),
      group_numbers.size() - 1);
}

void Variable::validate(const Schema& schema) const {
  check_model(column < schema.size() && kind <= Kind::group && stddev > 0);
  if (kind == Kind::numeric) {
    check_model(schema[column].is_numeric() && schema[column].has_numbers());
    scale.validate();
    return;
  }
  check_model(level_texts.size() >= 2 && get_feature_count() <= kMaxFeatureCount &&
              group_numbers.empty());
  for (const auto& [key, level] : levels_by_key) check_model(level < level_texts.size());
}

}  // namespace cellfill
