#include "imputation/tolerance.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "text/unicode.h"

namespace cellfill {

Tolerance compute_default_tolerance(const Field& field, const LabelEncoder& labels) {
  std::vector<std::pair<double, std::size_t>> counts;
  for (LabelId label = 0; label < std::ssize(labels); ++label) {
    if (!std::isnan(labels[label].number))
      counts.emplace_back(labels[label].number, labels[label].count);
  }
  std::ranges::sort(counts);
  const auto find_quartile = [&](std::size_t index) {
    std::size_t cumulative_count = 0;
    for (const auto& [value, count] : counts) {
      cumulative_count += count;
      if (4 * cumulative_count > index * labels.get_total_count()) return value;
    }
    return 0.0;
  };
  return {std::max((find_quartile(3) - find_quartile(1)) / 10, field.step / 2)};
}

std::vector<std::optional<Tolerance>> parse_tolerances(std::span<const std::string> settings,
                                                       const Schema& schema) {
  std::vector<std::string> names;
  for (const Field& field : schema) names.push_back(field.name);
  std::vector<std::optional<Tolerance>> tolerances(schema.size());
  for (const std::string& setting : settings) {
    const std::size_t separator = setting.rfind('=');
    std::string_view text =
        separator == std::string::npos ? "" : std::string_view(setting).substr(separator + 1);
    const bool is_relative = text.ends_with('%');
    text.remove_suffix(is_relative ? 1 : 0);
    const double amount = NumberFormat().parse(trim(text));
    if (!(amount >= 0)) {
      throw UsageError(fmt::format("{} is not a valid tolerance.", quote_text(setting)),
                       "Write " + cite_option("--tolerance") +
                           " NAME=X or NAME=X%, where X is a number that is not negative.");
    }
    const std::size_t column = find_column(names, setting.substr(0, separator), "--tolerance");
    const bool is_date = schema[column].kind == LogicalType::date;
    if (!schema[column].is_numeric() || (is_date && is_relative)) {
      throw UsageError(fmt::format("the tolerance {} does not apply to a column of type {}.",
                                   quote_text(setting), get_type_name(schema[column].kind)),
                       "A number takes X or X%, and a date takes X in days.");
    }
    tolerances[column] = {is_relative ? amount / 100 : amount * (is_date ? kSecondsPerDay : 1),
                          is_relative};
  }
  return tolerances;
}

}  // namespace cellfill
