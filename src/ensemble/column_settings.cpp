#include "ensemble/column_settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/option_marks.h"
#include "table/label_encoder.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 4> kFillNames{"auto", "never", "exact", "all"};
constexpr std::array<std::string_view, 6> kMethodNames{"",       "constant", "forward",
                                                       "linear", "median",   "mode"};

std::ptrdiff_t find_choice(std::span<const std::string_view> names, std::string_view key,
                           const std::string& name) {
  const auto choice = std::ranges::find(names, name);
  if (choice != names.end()) return choice - names.begin();
  throw Error(
      fmt::format("{} is {}.", key, quote_text(name)),
      fmt::format("Use one of {}.", fmt::join(names.subspan(names[0].empty() ? 1 : 0), ", ")));
}

std::string compute_group_value(ColumnSettings::Method method, const Column& column,
                                std::span<const RowIndex> rows) {
  if (method == ColumnSettings::Method::mode) return LabelEncoder(column, rows)[0].text;
  std::vector<double> numbers;
  for (const RowIndex row : rows) numbers.push_back(column.get_number(row));
  std::ranges::sort(numbers);
  return column.get_field().format_value(
      std::midpoint(numbers[(numbers.size() - 1) / 2], numbers[numbers.size() / 2]));
}

ColumnSettings create_settings(const ColumnOptions& options, const Table& table, std::size_t column,
                               std::span<const std::size_t> group_columns) {
  using Method = ColumnSettings::Method;
  const Field& field = table[column].get_field();
  ColumnSettings settings{
      .method = static_cast<Method>(find_choice(kMethodNames, "method", options.method)),
      .min_confidence = options.min_confidence,
      .tolerance = options.tolerance};
  if (!options.fill.empty())
    settings.fill =
        static_cast<ColumnSettings::Fill>(find_choice(kFillNames, "fill", options.fill));
  if (const double threshold = options.min_confidence.value_or(0);
      !(threshold >= 0 && threshold <= 1))
    throw Error(fmt::format("min_confidence is {}.", threshold), "Use a probability from 0 to 1.");
  if (options.value.has_value() != (settings.method == Method::constant))
    throw Error("the method constant and a value belong together.", "Set both or neither.");
  if (settings.method != Method::none && settings.fill == ColumnSettings::Fill::never)
    throw Error("fill is never, but there is a method.", "Remove one.");
  if ((settings.method == Method::linear || settings.method == Method::median) &&
      !field.is_numeric()) {
    throw Error(fmt::format("the method {} needs numbers or dates, but the type is {}.",
                            options.method, get_type_name(field.kind)),
                "Use mode, forward or constant.");
  }
  if (options.value) {
    settings.values_by_group[0] = convert_typed_value(field, *options.value);
  } else if (settings.method != Method::none && !std::ranges::contains(group_columns, column)) {
    settings.group_columns.assign_range(group_columns);
  }
  if (settings.uses_statistic()) settings.compute_group_values(table, column);
  return settings;
}

}  // namespace

void ColumnSettings::compute_group_values(const Table& table, std::size_t column) {
  HashMap<std::vector<RowIndex>> rows_by_group;
  for (const RowIndex row : table[column].get_observed_rows()) {
    if (const auto group = hash_group(table, row)) rows_by_group[*group].push_back(row);
  }
  for (const auto& [group, rows] : rows_by_group)
    values_by_group[group] = compute_group_value(method, table[column], rows);
}

std::optional<ValueHash> ColumnSettings::hash_group(const Table& table, RowIndex row) const {
  ValueHash hash = 0;
  for (const std::size_t column : group_columns) {
    if (table[column].is_null(row)) return std::nullopt;
    hash = combine_hashes(hash, table[column].get_key(row));
  }
  return hash;
}

void ColumnSettings::merge(ColumnSettings other) {
  if (other.min_confidence) min_confidence = other.min_confidence;
  if (!other.tolerance.empty()) tolerance = other.tolerance;
  if (other.method == Method::none) {
    if (other.fill) fill = other.fill;
    return;
  }
  std::tie(fill, method, group_columns, values_by_group) = std::tuple(
      other.fill, other.method, std::move(other.group_columns), std::move(other.values_by_group));
}

void ColumnSettings::validate(const Schema& schema, std::size_t column) const {
  check_model(method <= Method::mode && (method != Method::linear || schema[column].has_numbers()));
  for (const std::size_t group_column : group_columns) check_model(group_column < schema.size());
}

std::vector<ColumnSettings> create_column_settings(const FillOptions& options, const Table& table) {
  std::vector<std::string> names;
  for (const Column& column : table.columns) names.push_back(column.get_name());
  std::vector<ColumnSettings> settings(names.size());
  const std::set<std::string> normalized_names(std::from_range,
                                               names | std::views::transform(normalize_text));
  for (const ColumnOptions& entry : options.column_options) {
    // The column is ignored: check_policy_columns() has rejected unknown names.
    if (!normalized_names.contains(normalize_text(entry.name))) continue;
    try {
      std::vector<std::size_t> group_columns;
      for (const std::string& name : options.group_by)
        group_columns.push_back(find_column(names, name, "--group-by"));
      // Neighboring rows of different series say nothing about each other.
      if (group_columns.empty() && (entry.method == "forward" || entry.method == "linear"))
        group_columns = table.series_key.group_columns;
      const std::size_t column = find_column(names, entry.name, "the policy");
      settings[column].merge(create_settings(entry, table, column, group_columns));
    } catch (const Error& error) {
      throw UsageError(entry.place,
                       "column " + quote_text(entry.name) + ": " + get_marked_finding(error),
                       get_marked_remedy(error));
    }
  }
  return settings;
}

std::string convert_typed_value(const Field& field, const std::string& text) {
  if (text.starts_with(kPlainNumberMark)) {
    const std::string digits = text.substr(1);
    const double number = NumberFormat().parse(digits);
    if (!field.is_numeric() || !(std::abs(field.parse(digits) - number) > 0))
      return convert_typed_value(field, digits);
    if (field.round_to_format(number) == number) return field.format_value(number);
    throw Error("the number " + digits + " does not fit the column's format.",
                "Write it as text, like " + quote_text(field.format_value(field.origin)) + '.');
  }
  if (trim(text).empty()) throw Error("the value is empty.", "Give a value.");
  if (!field.is_numeric()) return text;
  const auto is_valid = [&](double number) {
    return std::isfinite(number) &&
           (field.kind != LogicalType::integer || number == std::round(number));
  };
  if (is_valid(field.parse(text))) return text;
  double number = NumberFormat().parse(trim(text));
  if (field.date_format) {
    number = std::fmax(DateFormat{"%Y-%m-%d"}.parse(trim(text)),
                       DateFormat{"%Y-%m-%d %H:%M:%S"}.parse(trim(text)));
  }
  if (is_valid(number) && field.round_to_format(number) == number)
    return field.format_value(number);
  throw Error(
      fmt::format("{} is not a value of type {}.", quote_text(text), get_type_name(field.kind)),
      "Write it like " + quote_text(field.format_value(field.origin)) + '.');
}

}  // namespace cellfill
