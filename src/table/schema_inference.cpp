#include "table/schema_inference.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/option_text.h"
#include "base/parallel.h"
#include "cellfill/error.h"
#include "table/distinct_spellings.h"
#include "table/integer_labels.h"
#include "table/label_aliases.h"
#include "table/marker_notes.h"
#include "table/missing_tokens.h"
#include "table/placeholder_labels.h"
#include "table/sentinel_values.h"
#include "table/setting_errors.h"
#include "table/type_inference.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct SchemaParameters {
  std::size_t max_label_count = 64;  // More distinct numbers than this are measurements.
  // With fewer distinct integers, ">3" is the last label of a scale and 999 is one of a few codes.
  std::size_t min_measurement_integer_count = 8;
  std::size_t min_measurement_decimal_count = 3;
  std::size_t max_punctuation_token_count = 2;  // More form a scale: "*", "**", "***".
};
constexpr SchemaParameters kSchemaInference;

// The options that apply to one column.
struct ColumnOverrides {
  std::vector<std::string> missing;  // Normalized.
  std::vector<std::string> not_missing;
  std::optional<LogicalType> kind;
  DayOrder day_order = DayOrder::unknown;
  std::string type;
  Error::Place type_place;
  std::optional<std::string> bounds;
  Error::Place bounds_place;
  std::vector<TableOptions::Alias> aliases;
  UnitFactors measured_factors;  // Not an option, but inferred from the other columns.
};

// Splits "NAME=VALUE" at its last "=".
std::pair<std::string, std::string> split_setting(const std::string& setting, std::string_view flag,
                                                  std::string_view syntax) {
  const std::size_t offset = setting.rfind('=');
  if (offset == std::string::npos) {
    throw UsageError(fmt::format("\"{}\" has no \"=\".", setting),
                     fmt::format("Write {} {}.", cite_option(flag), syntax));
  }
  return {setting.substr(0, offset), setting.substr(offset + 1)};
}

void set_type_override(ColumnOverrides& overrides, const std::string& type) {
  overrides.type = normalize_text(type);
  overrides.kind.reset();
  overrides.day_order = DayOrder::unknown;
  std::vector<std::string> choices{"date:dmy", "date:mdy"};
  if (overrides.type == choices[0]) overrides.day_order = DayOrder::day_first;
  if (overrides.type == choices[1]) overrides.day_order = DayOrder::month_first;
  if (overrides.day_order != DayOrder::unknown) overrides.kind = LogicalType::date;
  for (auto i = static_cast<int>(LogicalType::category); i <= static_cast<int>(LogicalType::date);
       ++i) {
    choices.emplace_back(get_type_name(static_cast<LogicalType>(i)));
    if (choices.back() == overrides.type) overrides.kind = static_cast<LogicalType>(i);
  }
  if (!overrides.kind) {
    throw UsageError(fmt::format("there is no type \"{}\".", type), suggest_name(type, choices));
  }
}

// The offset of the "=" in "COLUMN=TEXT", where both parts may contain one. It is npos for a token
// without a column.
std::size_t find_token_separator(const std::string& setting, std::span<const std::string> names) {
  for (std::size_t offset = setting.rfind('='); offset != std::string::npos && offset > 0;
       offset = setting.rfind('=', offset - 1)) {
    if (std::ranges::contains(names, normalize_text(setting.substr(0, offset)), normalize_text))
      return offset;
  }
  return setting.rfind('=') == 0 ? std::string::npos : setting.rfind('=');
}

std::vector<ColumnOverrides> parse_overrides(const TableOptions& options,
                                             std::span<const std::string> names) {
  std::vector<ColumnOverrides> all_overrides(names.size());
  const auto add_tokens = [&](const auto& settings, auto ColumnOverrides::* list,
                              std::string_view option) {
    for (const std::string& setting : settings) {
      const std::size_t offset = find_token_separator(setting, names);
      if (offset == std::string::npos) {
        for (ColumnOverrides& overrides : all_overrides)
          (overrides.*list).push_back(normalize_text(setting));
      } else {
        locate_errors(find_setting_place(options, setting), [&] {
          (all_overrides[find_column(names, setting.substr(0, offset), option)].*list)
              .push_back(normalize_text(setting.substr(offset + 1)));
        });
      }
    }
  };
  add_tokens(options.missing, &ColumnOverrides::missing, "--missing");
  add_tokens(options.not_missing, &ColumnOverrides::not_missing, "--not-missing");
  for (const std::string& setting : options.types) {
    const Error::Place place = find_setting_place(options, setting);
    locate_errors(place, [&] {
      const auto [name, type] = split_setting(setting, "--type", "NAME=KIND");
      ColumnOverrides& overrides = all_overrides[find_column(names, name, "--type")];
      set_type_override(overrides, type);
      overrides.type_place = place;
    });
  }
  for (const std::string& setting : options.bounds) {
    const Error::Place place = find_setting_place(options, setting);
    locate_errors(place, [&] {
      const auto [name, bounds] = split_setting(setting, "--bounds", "NAME=LOW:HIGH");
      ColumnOverrides& overrides = all_overrides[find_column(names, name, "--bounds")];
      overrides.bounds = bounds;
      overrides.bounds_place = place;
    });
  }
  for (const TableOptions::Alias& alias : options.aliases)
    all_overrides[find_column(names, alias.column, "the aliases")].aliases.push_back(alias);
  return all_overrides;
}

// Aliases form chains: the spellings that stood for `alias.spelling` now stand for its value.
void add_alias(Field& field, const TableOptions::Alias& alias) {
  if (field.is_numeric()) {
    throw Error(fmt::format("aliases apply to text, but {} is of type {}.", quote_text(field.name),
                            get_type_name(field.kind)),
                "If its values are labels, set its type to code.");
  }
  const ValueHash key = field.hash_value(alias.spelling);
  const ValueHash canonical_key = field.hash_value(alias.value);
  if (key == canonical_key) return;
  for (ValueHash& target : std::views::values(field.aliases)) {
    if (target == key) target = canonical_key;
  }
  field.aliases[key] = canonical_key;
}

void set_bounds(Field& field, std::string_view bounds) {
  if (!field.is_numeric()) {
    throw Error(fmt::format("{} requires numbers or dates, but \"{}\" is of type {}.",
                            cite_option("--bounds"), field.name, get_type_name(field.kind)),
                fmt::format("If it contains numbers, add {} \"{}=number\".", cite_option("--type"),
                            field.name));
  }
  const auto parse_bound = [&](std::string_view side, double default_bound) {
    const double plain_value = field.date_format ? kNaN : NumberFormat().parse(trim(side));
    return side.empty() ? default_bound : std::isnan(plain_value) ? field.parse(side) : plain_value;
  };
  // A time has colons of its own, so try each.
  for (auto offset = bounds.find(':'); offset != std::string_view::npos;
       offset = bounds.find(':', offset + 1)) {
    field.low = parse_bound(bounds.substr(0, offset), -kInfinity);
    field.high = parse_bound(bounds.substr(offset + 1), kInfinity);
    if (field.low <= field.high) return;
  }
  throw UsageError(
      fmt::format("\"{}\" is not a valid range for \"{}\".", bounds, field.name),
      fmt::format("Write {} NAME=LOW:HIGH, with LOW at most HIGH. Either may be empty.",
                  cite_option("--bounds")));
}

// A cell that does not parse in a numeric column is preserved and reported in a note. It is an
// error if the user requested the type.
void report_unparsed_cell(const RawTable& table, const RawColumn& raw, const Field& field,
                          const ColumnOverrides& overrides, std::vector<std::string>& notes) {
  const auto unparsed_text = std::ranges::find_if(raw.texts, [&](const std::string& text) {
    return !field.is_missing(text) && std::isnan(field.parse(text)) && !field.is_censored(text) &&
           !field.is_sentinel(text);
  });
  if (unparsed_text == raw.texts.end()) return;
  const auto row = std::ranges::find(raw.ids, unparsed_text - raw.texts.begin()) - raw.ids.begin();
  const std::string text = truncate_for_display(trim(*unparsed_text), 30);
  const std::string_view expected_type = field.kind == LogicalType::date ? "date" : "number";
  if (overrides.kind) {
    throw Error({"", fmt::format("row {}, column \"{}\"", table.row_numbers[row], field.name)},
                fmt::format("\"{}\" is not a {}, as {} {}={} requires.", text, expected_type,
                            cite_option("--type"), field.name, overrides.type),
                fmt::format("If it marks a missing cell, add {} \"{}\"; otherwise omit {}.",
                            cite_option("--missing"), text, cite_option("--type")));
  }
  notes.push_back(fmt::format(
      "{}: \"{}\" (row {}) is not a {} like the rest, and stays as it is. If it marks a gap, add "
      "{} \"{}\".",
      truncate_for_display(field.name), text, table.row_numbers[row], expected_type,
      cite_option("--missing"), text));
}

// The token -999.0 also matches -999, and any other format of that number in `texts`.
void add_numeric_token_variants(Field& field, std::span<const std::string> texts) {
  for (const std::string& token : std::vector(field.missing_tokens)) {
    const double value = NumberFormat().parse(token);
    if (std::isnan(value) || (token.size() > 1 && token[0] == '0' && is_digit(token[1]))) continue;
    field.missing_tokens.push_back(fmt::to_string(value));
    for (const std::string& text : texts) {
      if (text.starts_with(token[0]) && NumberFormat().parse(trim(text)) == value &&
          !field.is_missing(text))
        field.missing_tokens.push_back(normalize_text(text));
    }
  }
}

// Whether parsing `text` to a double loses one of its digits.
bool exceeds_double_precision(const Field& field, std::string_view text) {
  if (text.size() <= std::numeric_limits<double>::digits10) return false;
  const double value = field.parse(text);
  if (std::isnan(value)) return false;
  const std::string digits = extract_significant_digits(text);
  if (field.date_format) {
    return field.date_format->fraction_digits > 3 &&
           digits != extract_significant_digits(field.format_value(value));
  }
  // A double that was printed with 17 digits, or in its shortest form, reads back exactly.
  return digits.size() > std::numeric_limits<double>::digits10 &&
         digits != extract_significant_digits(fmt::to_string(value)) &&
         (std::abs(value) >= 0x1p53 ||
          digits != extract_significant_digits(fmt::format("{:.{}g}", value, digits.size())));
}

// Keeps spellings apart where the table separates them. Numbers that are separated in this way,
// such as the versions 3.1 and 3.10, are labels unless there are too many of them for that.
void separate_spellings(const RawTable& table, const Schema& schema, std::size_t column,
                        const ColumnOverrides& overrides, Field& field) {
  if (field.is_numeric() && (overrides.kind || field.date_format ||
                             table.columns[column].texts.size() > kSchemaInference.max_label_count))
    return;
  std::vector<ValueHash> keys = find_distinct_spellings(table, schema, column);
  if (keys.empty()) return;
  if (!field.is_numeric()) {
    field.distinct_spelling_keys = std::move(keys);
  } else {
    field.kind = LogicalType::code;
    field.number_format.reset();
    field.unit_factors.clear();
  }
}

// A field with the findings of its inference.
struct FieldInference {
  Field field;
  std::size_t value_count = 0;  // Of the distinct texts that determined the type.
  std::vector<std::string> notes;
  std::vector<MarkerFinding> findings;

  [[nodiscard]] bool has_measurements() const {
    return field.is_numeric() &&
           value_count >= (field.kind == LogicalType::number
                               ? kSchemaInference.min_measurement_decimal_count
                               : kSchemaInference.min_measurement_integer_count);
  }
  void add_finding(MarkerKind kind, std::vector<std::string> texts) {
    if (texts.empty()) return;
    std::ranges::sort(texts);
    texts.erase(std::ranges::unique(texts).begin(), texts.end());
    findings.push_back({.kind = kind, .column_name = field.name, .texts = std::move(texts)});
  }
};

bool has_comparison_sign(std::string_view text) {
  return text.starts_with('<') || text.starts_with('>') || text.starts_with("≤") ||
         text.starts_with("≥");
}

// Infers the type of `field` from `cells`. Punctuation and censored values do not count if the
// other cells are numbers.
FieldInference infer_type_without_markers(const Field& field, std::span<const ValueCount> cells,
                                          const TypeHints& hints,
                                          const ColumnOverrides& overrides) {
  const auto infer_type = [&](std::span<const ValueCount> values) {
    FieldInference result{.field = field, .value_count = values.size()};
    if (auto note = infer_logical_type(result.field, values, hints))
      result.notes.push_back(std::move(*note));
    return result;
  };
  std::vector<ValueCount> values;
  values.reserve(cells.size());
  std::vector<std::string> tokens;
  std::vector<std::string> limits;
  for (const ValueCount& cell : cells) {
    if (has_comparison_sign(cell.text)) {
      limits.emplace_back(cell.text);
    } else if (is_punctuation(cell.text) &&
               !std::ranges::contains(overrides.not_missing, normalize_text(cell.text))) {
      tokens.emplace_back(cell.text);
    } else {
      values.push_back(cell);
    }
  }
  FieldInference result = infer_type(values);
  if (values.size() == cells.size()) return result;
  std::erase_if(limits, [&](const std::string& text) { return !result.field.is_censored(text); });
  const bool has_only_tokens = values.size() + tokens.size() == cells.size();
  const bool is_accepted =
      has_only_tokens ? result.field.has_numbers() && values.size() > 1 : result.has_measurements();
  if ((!is_accepted && !(overrides.kind && result.field.is_numeric())) ||
      tokens.size() > kSchemaInference.max_punctuation_token_count)
    return infer_type(cells);
  for (const std::string& token : tokens)
    result.field.missing_tokens.push_back(normalize_text(token));
  result.add_finding(MarkerKind::punctuation, std::move(tokens));
  result.add_finding(MarkerKind::censored, std::move(limits));
  return result;
}

// `sentinels` are texts of the column that do not count as values.
FieldInference infer_field(const RawTable& table, std::size_t column,
                           const ColumnOverrides& overrides,
                           std::span<const std::string> sentinels = {}) {
  const RawColumn& raw = table.columns[column];
  Field untyped_field;
  untyped_field.name = table.names[column];
  std::vector<std::string>& tokens = untyped_field.missing_tokens;
  tokens = overrides.missing;
  tokens.insert(tokens.end(), kDefaultMissingTokens.begin(), kDefaultMissingTokens.end());
  std::erase_if(tokens, [&](const std::string& token) {
    return token.empty() || std::ranges::contains(overrides.not_missing, token);
  });
  add_numeric_token_variants(untyped_field, raw.texts);
  for (const std::string& text : sentinels) untyped_field.sentinels.push_back(normalize_text(text));

  std::vector<ValueCount> cells;
  cells.reserve(raw.texts.size());
  const std::vector<std::size_t> counts = raw.count_rows_by_id();
  for (std::size_t id = 0; id < raw.texts.size(); ++id) {
    const std::string_view text = trim(raw.texts[id]);
    if (counts[id] > 0 && !untyped_field.is_missing(text) &&
        !std::ranges::contains(sentinels, text))
      cells.push_back({.text = text, .count = counts[id]});
  }
  const TypeHints hints{.kind = overrides.kind,
                        .day_order = overrides.day_order,
                        .decimal_mark = table.decimal_hint,
                        .measured_factors = overrides.measured_factors};
  FieldInference result = infer_type_without_markers(untyped_field, cells, hints, overrides);
  Field& field = result.field;
  if (field.is_numeric()) {
    locate_errors(overrides.type_place,
                  [&] { report_unparsed_cell(table, raw, field, overrides, result.notes); });
  }
  field.is_high_precision =
      field.is_numeric() && std::ranges::any_of(cells, [&](const ValueCount& cell) {
        return exceeds_double_precision(field, cell.text);
      });
  if (overrides.bounds)
    locate_errors(overrides.bounds_place, [&] { set_bounds(field, *overrides.bounds); });
  return result;
}

// Whether the option's normalized `token` denotes `text`, or its number in another format.
bool matches_token(const Field& field, std::string_view token, std::string_view text) {
  return token == normalize_text(text) || field.parse(token) == field.parse(text);
}

// Makes sentinels of the texts of `values`, except those that the user named. The type is inferred
// again, because sentinels distort it: the heights 150 to 200 with 999 look like codes.
void add_sentinel_values(const RawTable& table, std::size_t column,
                         const ColumnOverrides& overrides, std::span<const double> values,
                         MarkerKind kind, FieldInference& inference) {
  if (values.empty()) return;
  const Field& field = inference.field;
  std::vector<std::string> texts;
  for (const std::string& text : table.columns[column].texts) {
    const auto is_named = [&](const std::string& token) {
      return matches_token(field, token, text);
    };
    if (std::ranges::contains(values, field.parse(text)) && !field.is_missing(text) &&
        std::ranges::none_of(overrides.not_missing, is_named))
      texts.emplace_back(trim(text));
  }
  if (texts.empty()) return;
  FieldInference result = infer_field(table, column, overrides, texts);
  if (!field.is_numeric() && !result.has_measurements()) return;
  result.add_finding(kind, std::move(texts));
  inference = std::move(result);
}

// A placeholder that is a default token, as in `initial_field`, is a missing-value token again.
void add_placeholder_labels(std::span<const std::string_view> labels, const Field& initial_field,
                            const ColumnOverrides& overrides, FieldInference& inference) {
  std::vector<std::string> texts;
  for (const std::string_view label : labels) {
    std::string token = normalize_text(label);
    if (initial_field.is_missing(label)) {
      inference.field.missing_tokens.push_back(std::move(token));
    } else if (!std::ranges::contains(overrides.not_missing, token)) {
      inference.field.sentinels.push_back(std::move(token));
      texts.emplace_back(label);
    }
  }
  inference.add_finding(MarkerKind::label, std::move(texts));
}

void add_mixed_format_note(const Field& field, std::vector<std::string>& notes) {
  const std::string name = truncate_for_display(field.name);
  if (!field.other_date_formats.empty()) {
    notes.push_back(fmt::format("{}: its dates are in {} formats. New values look like {}.", name,
                                field.other_date_formats.size() + 1,
                                quote_text(field.format_value(field.origin))));
  }
  if (field.unit_factors.empty() || !field.number_format) return;
  const std::string main_unit = truncate_for_display(field.number_format->suffix);
  std::vector<std::string> conversions;
  for (const auto& [suffix, factor] : field.unit_factors) {
    conversions.push_back(fmt::format("{} is {:.6g}{}", trim("1 " + truncate_for_display(suffix)),
                                      factor, main_unit));
  }
  notes.push_back(fmt::format("{}: its units are mixed, and {}. New values look like {}.", name,
                              join_list(conversions, "and"),
                              quote_text(field.format_value(field.origin))));
}

Schema copy_schema(std::span<const FieldInference> fields) {
  Schema schema;
  for (const FieldInference& inference : fields) schema.push_back(inference.field);
  return schema;
}

}  // namespace

void add_missing_tokens(Field& field, const TableOptions& options,
                        std::span<const std::string> texts) {
  const auto parse_token = [&](const std::string& setting) {
    const std::size_t offset = find_token_separator(setting, {&field.name, 1});
    if (offset == std::string::npos) return normalize_text(setting);
    return normalize_text(setting.substr(0, offset)) == normalize_text(field.name)
               ? normalize_text(setting.substr(offset + 1))
               : "";
  };
  for (const std::string& setting : options.missing)
    field.missing_tokens.push_back(parse_token(setting));
  for (const std::string& setting : options.not_missing) {
    const std::string token = parse_token(setting);
    std::erase(field.missing_tokens, token);
    std::erase_if(field.sentinels,
                  [&](const std::string& text) { return matches_token(field, token, text); });
  }
  std::erase(field.missing_tokens, "");
  add_numeric_token_variants(field, field.sentinels);
  add_numeric_token_variants(field, texts);
}

Inference infer_schema(const RawTable& table, const TableOptions& options,
                       std::span<const std::string> all_names) {
  std::vector<ColumnOverrides> all_overrides = parse_overrides(options, all_names);
  std::unordered_map<std::string_view, ColumnOverrides*> overrides_by_name;
  for (std::size_t i = 0; i < all_names.size(); ++i)
    overrides_by_name[all_names[i]] = &all_overrides[i];
  const auto get_overrides = [&](std::size_t column) -> ColumnOverrides& {
    return *overrides_by_name.at(table.names[column]);
  };
  const std::size_t column_count = table.columns.size();
  std::vector<FieldInference> fields(column_count);
  parallel_for(column_count,
               [&](std::size_t c) { fields[c] = infer_field(table, c, get_overrides(c)); });

  Schema schema = copy_schema(fields);
  std::vector<UnitFactors> factors(column_count);
  parallel_for(column_count,
               [&](std::size_t c) { factors[c] = measure_unit_factors(table, schema, c); });
  for (std::size_t c = 0; c < column_count; ++c) {
    if (factors[c].empty()) continue;
    get_overrides(c).measured_factors = std::move(factors[c]);
    fields[c] = infer_field(table, c, get_overrides(c));
    schema[c] = fields[c].field;
  }

  const std::vector<std::size_t> coordinate_columns = find_zero_coordinate_columns(table, schema);
  parallel_for(column_count, [&](std::size_t c) {
    const bool is_coordinate = std::ranges::contains(coordinate_columns, c);
    if (!schema[c].has_numbers() || schema[c].has_unique_values()) return;
    add_sentinel_values(table, c, get_overrides(c),
                        is_coordinate ? std::vector{0.0} : find_isolated_values(table, schema, c),
                        is_coordinate ? MarkerKind::zero_coordinate : MarkerKind::isolated,
                        fields[c]);
  });

  schema = copy_schema(fields);
  parallel_for(column_count, [&](std::size_t c) {
    Field& field = fields[c].field;
    const bool is_text = !field.has_numbers() && field.kind != LogicalType::empty;
    separate_spellings(table, schema, c, get_overrides(c), field);
    if (!is_text) return;
    std::set<std::string> present_tokens;
    for (const std::string& text : table.columns[c].texts) {
      if (schema[c].is_missing(text)) present_tokens.insert(normalize_text(text));
    }
    std::erase_if(field.missing_tokens, [&](const std::string& token) {
      return present_tokens.contains(token) &&
             std::ranges::contains(kDefaultMissingTokens, token) &&
             !std::ranges::contains(get_overrides(c).missing, token) &&
             is_token_a_value(table, schema, c, token);
    });
  });

  const auto labels = find_placeholder_labels(table, copy_schema(fields));
  Inference inference;
  std::vector<MarkerFinding> findings;
  for (std::size_t c = 0; c < column_count; ++c) {
    add_placeholder_labels(labels[c], schema[c], get_overrides(c), fields[c]);
    inference.schema.push_back(fields[c].field);
    inference.notes.append_range(fields[c].notes);
    findings.append_range(fields[c].findings);
  }
  inference.notes.append_range(format_marker_notes(findings));
  std::vector<std::size_t> untyped_columns = make_index_range(column_count);
  std::erase_if(untyped_columns, [&](std::size_t c) {
    const ColumnOverrides& overrides = get_overrides(c);
    return overrides.kind || overrides.bounds || !overrides.aliases.empty();
  });
  for (std::size_t c = 0; c < column_count; ++c) {
    for (const TableOptions::Alias& alias : get_overrides(c).aliases) {
      locate_errors(find_setting_place(options, alias.column + '=' + alias.spelling),
                    [&] { add_alias(inference.schema[c], alias); });
    }
  }
  for (const Field& field : inference.schema) add_mixed_format_note(field, inference.notes);
  inference.notes.append_range(add_label_aliases(table, untyped_columns, inference.schema));
  inference.notes.append_range(retype_integer_labels(table, untyped_columns, inference.schema));
  std::map<std::string, std::vector<std::string>> columns_by_token;
  for (std::size_t c = 0; c < column_count; ++c) {
    if (inference.schema[c].missing_tokens.size() < schema[c].missing_tokens.size()) {
      const auto token_text = std::ranges::find_if(table.columns[c].texts, [&](const auto& text) {
        return schema[c].is_missing(text) && !inference.schema[c].is_missing(text);
      });
      columns_by_token[std::string(trim(*token_text))].push_back(
          truncate_for_display(schema[c].name));
    }
  }
  for (const auto& [token, names] : columns_by_token) {
    inference.notes.push_back(
        fmt::format("Taken as a value, not a gap: \"{0}\" in {1}. To fill it, add {3} \"{2}={0}\".",
                    token, fmt::join(names, ", "), names[0], cite_option("--missing")));
  }
  return inference;
}

}  // namespace cellfill
