#include "table/mixed_units.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "table/column_dependency.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct UnitParameters {
  std::size_t max_measured_unit_count = 4;     // More suffixes are names of things.
  std::size_t max_compared_column_count = 32;  // Keeps the time linear in the column count.
  std::size_t max_sample_row_count = 2000;
  std::size_t min_rows_per_unit = 8;  // Fewer rows are proportional by chance.
  // The standard deviation of log(value / other column), in absolute terms and relative to that of
  // log(value). These keep the factor's error near 1%.
  double max_ratio_stddev = 0.1;
  double max_relative_ratio_stddev = 0.25;
  int max_decimals = 17;  // The limit of NumberFormat.
};
constexpr UnitParameters kUnits;

struct UnitDefinition {
  std::string_view symbol;  // Normalized.
  double scale;             // In multiples of `base`.
  std::string_view base{};
};

constexpr auto kMetricBases = std::to_array<std::string_view>(
    {"g",  "l",   "m", "s",   "mol", "w", "wh",  "v", "a",   "ah", "hz",
     "pa", "bar", "j", "cal", "n",   "ω", "ohm", "b", "bit", "bps"});
constexpr auto kMetricPrefixes = std::to_array<UnitDefinition>({{"", 1},
                                                                {"p", 1e-12},
                                                                {"n", 1e-9},
                                                                {"μ", 1e-6},
                                                                {"u", 1e-6},
                                                                {"mc", 1e-6},
                                                                {"m", 1e-3},
                                                                {"c", 1e-2},
                                                                {"d", 1e-1},
                                                                {"h", 1e2},
                                                                {"k", 1e3},
                                                                {"g", 1e9},
                                                                {"t", 1e12},
                                                                {"ki", 0x1p10},
                                                                {"mi", 0x1p20},
                                                                {"gi", 0x1p30},
                                                                {"ti", 0x1p40}});
constexpr auto kNamedUnits = std::to_array<UnitDefinition>({{"t", 1e6, "g"},
                                                            {"lb", 453.59237, "g"},
                                                            {"lbs", 453.59237, "g"},
                                                            {"oz", 28.349523125, "g"},
                                                            {"in", 0.0254, "m"},
                                                            {"ft", 0.3048, "m"},
                                                            {"yd", 0.9144, "m"},
                                                            {"mi", 1609.344, "m"},
                                                            {"sec", 1, "s"},
                                                            {"min", 60, "s"},
                                                            {"h", 3600, "s"},
                                                            {"hr", 3600, "s"},
                                                            {"pb", 1e15, "b"}});
// After an amount of money: "$1.2M".
constexpr auto kMoneyMultipliers =
    std::to_array<UnitDefinition>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"b", 1e9}, {"bn", 1e9}});

struct ScaledUnit {
  std::string base;
  double scale;
};

// "M" is mega, except in the uppercase spellings "MG", "ML", "MM", "MS" and "MAH". Data sizes have
// no milli.
bool has_mega_prefix(std::string_view text, std::string_view base) {
  if (base.starts_with('b') && base != "bar") return true;
  constexpr auto milli_bases = std::to_array<std::string_view>({"g", "l", "m", "s", "mol", "ah"});
  return text.starts_with('M') && !std::ranges::contains(milli_bases, base);
}

// Parses "kg", "mg/dL" and the like.
std::optional<ScaledUnit> parse_unit(std::string_view text, bool is_money) {
  text = trim(text);
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos) {
    const auto numerator = parse_unit(text.substr(0, slash), is_money);
    const auto denominator = parse_unit(text.substr(slash + 1), false);
    if (!numerator || !denominator) return std::nullopt;
    return ScaledUnit{numerator->base + '/' + denominator->base,
                      numerator->scale / denominator->scale};
  }
  const std::string symbol = normalize_text(text);
  for (const UnitDefinition& unit : is_money ? std::span<const UnitDefinition>(kMoneyMultipliers)
                                             : std::span<const UnitDefinition>(kNamedUnits)) {
    if (unit.symbol == symbol) return ScaledUnit{std::string(unit.base), unit.scale};
  }
  if (is_money) return std::nullopt;
  for (const std::string_view base : kMetricBases) {
    if (!symbol.ends_with(base)) continue;
    const std::string_view prefix = std::string_view(symbol).substr(0, symbol.size() - base.size());
    const auto* entry = std::ranges::find(kMetricPrefixes, prefix, &UnitDefinition::symbol);
    if (entry == kMetricPrefixes.end()) continue;
    return ScaledUnit{std::string(base),
                      prefix == "m" && has_mega_prefix(text, base) ? 1e6 : entry->scale};
  }
  return std::nullopt;
}

// Returns no factor if two suffixes differ only in case and are different units: "mW" and "MW".
UnitFactors find_unit_factors(const NumberFormat& format, std::span<const ValueCount> cells,
                              const UnitFactors& measured_factors) {
  const bool is_money = !format.prefix.empty();
  const auto main_unit = parse_unit(format.suffix, is_money);
  std::map<std::string_view, std::optional<ScaledUnit>> units;
  const std::string main_suffix = normalize_text(format.suffix);
  UnitFactors factors{{main_suffix, 1}};
  for (const ValueCount& cell : cells) {
    if (!main_unit) break;
    const auto number = scan_number(cell.text, format.decimal_mark);
    if (!number || number->prefix != format.prefix || units.contains(number->suffix)) continue;
    const auto& unit = units[number->suffix] = parse_unit(number->suffix, is_money);
    if (!unit || unit->base != main_unit->base) continue;
    const double factor = unit->scale / main_unit->scale;
    if (factors.emplace(normalize_text(number->suffix), factor).first->second != factor) return {};
  }
  if (const auto main_entry = measured_factors.find(main_suffix);
      main_entry != measured_factors.end()) {
    for (const auto& [suffix, factor] : measured_factors)
      factors.emplace(suffix, factor / main_entry->second);
  }
  factors.erase(main_suffix);
  return factors;
}

std::size_t count_parsed_rows(const Field& field, std::span<const ValueCount> cells) {
  std::size_t row_count = 0;
  for (const ValueCount& cell : cells)
    row_count += std::isnan(field.parse(cell.text)) ? 0 : cell.count;
  return row_count;
}

// The decimals with which the main unit resolves the cells in `factors`' units.
int count_required_decimals(const NumberFormat& format, const UnitFactors& factors,
                            std::span<const ValueCount> cells) {
  int decimal_count = format.max_decimals;
  for (const ValueCount& cell : cells) {
    const auto number = scan_number(cell.text, format.decimal_mark);
    const auto entry = number ? factors.find(normalize_text(number->suffix)) : factors.end();
    if (!number || entry == factors.end()) continue;
    const auto shift = static_cast<int>(std::lround(std::log10(entry->second)));
    decimal_count = std::max(decimal_count, number->decimals - shift);
  }
  return std::min(decimal_count, kUnits.max_decimals);
}

struct UnitSample {
  std::vector<std::size_t> rows;
  std::vector<double> log_values;
};

// Returns the constant ratio of the sample's values to `other`, or NaN if there is none.
double measure_ratio(const UnitSample& sample, const RawColumn& other, const Field& other_field) {
  std::vector<double> log_ratios;
  for (std::size_t i = 0; i < sample.rows.size(); ++i) {
    const double value = other_field.parse(other.texts[other.ids[sample.rows[i]]]);
    if (value > 0) log_ratios.push_back(sample.log_values[i] - std::log(value));
  }
  if (log_ratios.size() < kUnits.min_rows_per_unit ||
      compute_stddev(log_ratios) >=
          std::min(kUnits.max_ratio_stddev,
                   kUnits.max_relative_ratio_stddev * compute_stddev(sample.log_values)))
    return kNaN;
  return std::exp(compute_mean(log_ratios));
}

// By normalized suffix. Empty unless most observed cells are positive numbers with a unit.
std::map<std::string, UnitSample> sample_units(const RawColumn& column, const Field& field,
                                               char decimal_mark) {
  std::map<std::string, UnitSample> samples;
  std::ptrdiff_t balance = kUnits.min_rows_per_unit;  // Cells with a unit minus those without.
  const std::size_t stride = (column.ids.size() / kUnits.max_sample_row_count) + 1;
  for (std::size_t row = 0; row < column.ids.size(); row += stride) {
    const std::string_view text = trim(column.texts[column.ids[row]]);
    if (field.is_missing(text)) continue;
    const auto number = scan_number(text, decimal_mark);
    const bool has_unit = number && number->value > 0 && number->prefix.empty() &&
                          !number->suffix.empty() && std::ranges::none_of(number->suffix, is_digit);
    balance += has_unit ? 1 : -1;
    if (balance < 0 || samples.size() > kUnits.max_measured_unit_count) return {};
    if (!number || !has_unit) continue;
    UnitSample& sample = samples[normalize_text(number->suffix)];
    sample.rows.push_back(row);
    sample.log_values.push_back(std::log(number->value));
  }
  return samples;
}

}  // namespace

void add_unit_factors(Field& field, std::span<const ValueCount> cells,
                      const UnitFactors& measured_factors) {
  const NumberFormat format = field.number_format.value_or(NumberFormat());
  if (format.prefix.empty() ? format.suffix.empty() : !is_currency(format.prefix)) return;
  const Field initial_field = field;
  std::size_t best_row_count = 0;
  // The main unit's cells may have no decimals, and then do not determine the decimal mark.
  for (const char mark : {format.decimal_mark, format.decimal_mark == '.' ? ',' : '.'}) {
    NumberFormat marked_format = format;
    marked_format.decimal_mark = mark;
    if (mark != format.decimal_mark && (format.max_decimals > 0 || !format.group.empty())) break;
    Field candidate = initial_field;
    candidate.unit_factors.merge(find_unit_factors(marked_format, cells, measured_factors));
    if (candidate.unit_factors.empty()) continue;
    marked_format.max_decimals =
        count_required_decimals(marked_format, candidate.unit_factors, cells);
    candidate.number_format = marked_format;
    const std::size_t row_count = count_parsed_rows(candidate, cells);
    if (row_count <= best_row_count) continue;
    best_row_count = row_count;
    field = std::move(candidate);
  }
}

UnitFactors measure_unit_factors(const RawTable& table, const Schema& schema, std::size_t column) {
  const Field& field = schema[column];
  if (field.date_format || !field.unit_factors.empty()) return {};
  const auto samples = std::max(sample_units(table.columns[column], field, '.'),
                                sample_units(table.columns[column], field, ','),
                                [](const auto& a, const auto& b) { return a.size() < b.size(); });
  if (samples.size() < 2) return {};
  std::vector<std::size_t> others =
      make_index_range(std::min(schema.size(), kUnits.max_compared_column_count));
  std::erase(others, column);
  const auto& [main_suffix, main_sample] = *std::ranges::max_element(
      samples, {}, [](const auto& entry) { return entry.second.rows.size(); });
  UnitFactors factors{{main_suffix, 1}};
  for (const auto& [suffix, sample] : samples) {
    // A suffix that follows from the row names a different thing, not a different unit.
    const auto predicts_unit = [&](std::size_t c) {
      return !schema[c].is_numeric() &&
             is_predictive_of_rows(table.columns[c], schema[c], sample.rows, main_sample.rows);
    };
    if (suffix == main_suffix) continue;
    if (std::ranges::any_of(others, predicts_unit)) return {};
    for (const std::size_t c : others) {
      if (!schema[c].is_numeric() || factors.contains(suffix)) continue;
      const double factor = measure_ratio(main_sample, table.columns[c], schema[c]) /
                            measure_ratio(sample, table.columns[c], schema[c]);
      if (std::isnormal(factor)) factors[suffix] = factor;
    }
  }
  return factors.size() == samples.size() ? factors : UnitFactors();
}

}  // namespace cellfill
