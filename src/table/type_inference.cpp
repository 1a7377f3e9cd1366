#include "table/type_inference.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include <fmt/format.h>

#include "base/hash.h"
#include "base/option_text.h"
#include "table/mixed_dates.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct TypeInferenceParameters {
  std::size_t min_parsed_value_count = 8;  // With fewer distinct numbers, a word makes a category.
  // One or two words are placeholders, and may be frequent. More indicate a text column unless
  // rare.
  std::size_t max_placeholder_count = 2;
  double max_placeholder_fraction = 0.5;
  double max_unparsed_fraction = 0.05;
  std::size_t min_step_value_count = 4;    // Fewer values have a large common divisor by chance.
  std::size_t max_boolean_text_count = 8;  // Allows case variants of two words.
  // A column with this fraction of distinct values has too few repeats to be a category. In a
  // column with few rows, all values must be distinct.
  double min_unique_fraction = 0.7;
  std::size_t min_rows_for_unique_fraction = 20;
  std::size_t min_rows_for_uniqueness = 5;
  // Unique values with this many spaces, or more bytes, on average are prose and not identifiers.
  std::size_t min_text_space_count = 3;
  std::size_t max_identifier_bytes = 40;
  std::size_t min_flag_row_count = 10;    // In fewer rows, a count has only two values by chance.
  std::size_t min_identifier_digits = 8;  // Measurements rarely have this many digits in every row.
  // Repeated numbers of one width that are sparse in their range are codes.
  std::size_t min_code_digits = 3;
  double min_rows_per_code = 5;
  double max_code_density = 0.1;
};
constexpr TypeInferenceParameters kTypeInference;

std::size_t count_rows(std::span<const ValueCount> cells) {
  return std::transform_reduce(cells.begin(), cells.end(), 0UZ, std::plus(),
                               [](const ValueCount& cell) { return cell.count; });
}

// A numeric column may contain a few rare words, or one or two frequent ones ("unknown").
bool can_parse_most_cells(const Field& field, std::span<const ValueCount> cells) {
  std::size_t unparsed_row_count = 0;
  std::size_t unparsed_value_count = 0;
  for (const ValueCount& cell : cells) {
    if (!std::isnan(field.parse(cell.text))) continue;
    unparsed_row_count += cell.count;
    ++unparsed_value_count;
  }
  const double unparsed_fraction = divide_or_zero(unparsed_row_count, count_rows(cells));
  const bool has_enough_values =
      cells.size() >= unparsed_value_count + kTypeInference.min_parsed_value_count;
  return unparsed_value_count == 0 ||
         (has_enough_values &&
          unparsed_fraction <= (unparsed_value_count <= kTypeInference.max_placeholder_count
                                    ? kTypeInference.max_placeholder_fraction
                                    : kTypeInference.max_unparsed_fraction));
}

// Whether no number format, even with mixed units, parses both `a` and `b`.
bool are_affixes_incompatible(const ParsedNumber& a, const ParsedNumber& b) {
  if ((a.prefix.empty() && a.suffix.empty()) || (b.prefix.empty() && b.suffix.empty()))
    return false;
  if (hash_normalized_text(a.prefix) != hash_normalized_text(b.prefix)) return true;
  const auto may_have_unit = [](const ParsedNumber& number) {
    return number.prefix.empty() || is_currency(number.prefix);
  };
  return hash_normalized_text(a.suffix) != hash_normalized_text(b.suffix) && !may_have_unit(a) &&
         !may_have_unit(b);
}

// Whether can_parse_most_cells() is certain to fail for every number format with `decimal_mark`.
// It bounds the unparsed cells from below, pair by pair, and so rejects a column of text early.
bool excludes_number_formats(std::span<const ValueCount> cells, char decimal_mark) {
  const std::size_t row_count = count_rows(cells);
  std::size_t unparsed_row_count = 0;
  std::size_t unparsed_value_count = 0;
  for (std::size_t i = 0; i + 1 < cells.size(); i += 2) {
    const auto first = scan_number(cells[i].text, decimal_mark);
    const auto second = scan_number(cells[i + 1].text, decimal_mark);
    if (first && second && !are_affixes_incompatible(*first, *second)) continue;
    unparsed_row_count += std::min(cells[i].count, cells[i + 1].count);
    if (++unparsed_value_count > kTypeInference.max_placeholder_count &&
        divide_or_zero(unparsed_row_count, row_count) > kTypeInference.max_unparsed_fraction)
      return true;
  }
  return false;
}

// Whether `name` indicates a code: "zip", "customerId", "part no".
bool is_code_column_name(std::string_view name) {
  const std::string normalized_name = normalize_text(split_camel_case(name));
  const std::vector<Word> words = tokenize_words(normalized_name);
  constexpr auto code_suffixes = std::to_array<std::string_view>(
      {"id",       "code", "key",   "no",        "nr",   "number", "zip", "zipcode",
       "postcode", "plz",  "phone", "telephone", "tel",  "fax",    "sku", "isbn",
       "ean",      "upc",  "gtin",  "barcode",   "fips", "ssn"});
  if (words.empty()) return false;
  const std::string_view last = words.back().get_text(normalized_name);
  if (words.size() == 1 && (last == "number" || last == "no")) return false;
  return words.front().get_text(normalized_name) == "id" ||
         std::ranges::contains(code_suffixes, last);
}

// Sets the coarsest grid that contains all `values`, such as 0.5, 100 or one day.
void set_step(Field& field, const std::vector<double>& values) {
  if (values.empty()) return;
  field.origin = values.front();
  const double unit = std::pow(10.0, field.number_format ? -field.number_format->max_decimals : 0);
  const bool is_continuous = (field.date_format && field.date_format->fraction_digits > 0) ||
                             (field.number_format && field.number_format->significant_digits > 0);
  long long unit_gcd = 0;
  for (const double value : values) {
    const double units = std::abs(value - field.origin) / unit;
    if (units > 1e15 || is_continuous) return;
    if (unit_gcd != 1) unit_gcd = std::gcd(unit_gcd, std::llround(units));
  }
  field.step = unit * static_cast<double>(values.size() >= kTypeInference.min_step_value_count ||
                                                  field.date_format
                                              ? unit_gcd
                                              : 1);
}

LogicalType infer_text_type(std::span<const ValueCount> cells) {
  constexpr auto boolean_words =
      std::to_array<std::string_view>({"true", "false", "yes", "no", "y", "n", "t", "f"});
  const std::size_t row_count = count_rows(cells);
  const double min_unique_fraction = row_count >= kTypeInference.min_rows_for_unique_fraction
                                         ? kTypeInference.min_unique_fraction
                                         : 1;
  const auto is_unique_count = [&](std::size_t value_count) {
    return row_count >= kTypeInference.min_rows_for_uniqueness &&
           divide_or_zero(value_count, row_count) >= min_unique_fraction;
  };
  HashSet keys;
  if (is_unique_count(cells.size())) {
    keys.reserve(cells.size());
    for (auto cell = cells.begin(); cell != cells.end() && !is_unique_count(keys.size()); ++cell)
      keys.insert(hash_normalized_text(cell->text));
  }
  std::size_t space_count = 0;
  std::size_t byte_count = 0;
  bool is_boolean = cells.size() <= kTypeInference.max_boolean_text_count;
  bool all_have_digits = true;
  for (const ValueCount& cell : cells) {
    space_count += std::ranges::count(cell.text, ' ');
    byte_count += cell.text.size();
    is_boolean = is_boolean && std::ranges::contains(boolean_words, normalize_text(cell.text));
    all_have_digits = all_have_digits && std::ranges::any_of(cell.text, is_digit);
  }
  if (is_boolean) return LogicalType::boolean;
  if (is_unique_count(keys.size())) {
    return space_count >= kTypeInference.min_text_space_count * cells.size() ||
                   byte_count > kTypeInference.max_identifier_bytes * cells.size()
               ? LogicalType::text
               : LogicalType::identifier;
  }
  return all_have_digits && space_count == 0 ? LogicalType::code : LogicalType::category;
}

// Whether the numbers are labels, based on their format, their distribution and the column name.
bool are_numbers_labels(const Field& field, const NumberFormat& format,
                        std::span<const ValueCount> cells, const std::vector<double>& values) {
  if (!format.prefix.empty() && !is_currency(format.prefix)) return true;
  if (format.max_decimals > 0 || !format.prefix.empty() || !format.suffix.empty()) return false;
  if (format.width > 0) return true;
  const auto has_exponent = [&](const ValueCount& cell) {
    return scan_number(cell.text, format.decimal_mark).value_or(ParsedNumber()).is_scientific;
  };
  if (!format.group.empty() || std::ranges::all_of(cells, has_exponent)) return false;
  const auto [low, high] = std::ranges::minmax(values);
  if (low < 0) return false;
  if (is_code_column_name(field.name)) return true;
  if (values.size() == 2 && high <= 2 && count_rows(cells) >= kTypeInference.min_flag_row_count)
    return true;  // A flag.

  const auto count_digits = [](double value) { return fmt::formatted_size("{:.0f}", value); };
  if (count_digits(low) > std::numeric_limits<double>::digits10) return true;
  if (count_digits(low) != count_digits(high)) return false;
  const double rows_per_value = divide_or_zero(count_rows(cells), values.size());
  if (count_digits(low) >= kTypeInference.min_identifier_digits && field.step == 1) return true;
  // Few values of one width, scattered over a wide range: 110, 305, 720, 940.
  const double density =
      divide_or_zero(values.size(), ((high - low) / std::max(field.step, 1.0)) + 1);
  return count_digits(low) >= kTypeInference.min_code_digits &&
         rows_per_value >= kTypeInference.min_rows_per_code &&
         density < kTypeInference.max_code_density;
}

std::vector<double> parse_values(const Field& field, std::span<const ValueCount> cells) {
  std::vector<double> values;
  for (const ValueCount& cell : cells) {
    if (const double value = field.parse(cell.text); !std::isnan(value)) values.push_back(value);
  }
  return values;
}

}  // namespace

std::optional<std::string> infer_logical_type(Field& field, std::span<const ValueCount> cells,
                                              const TypeHints& hints) {
  if (cells.empty()) {
    field.kind = LogicalType::empty;
    return std::nullopt;
  }
  const bool is_date_requested = hints.kind == LogicalType::date;
  const bool is_number_requested =
      hints.kind == LogicalType::number || hints.kind == LogicalType::integer;
  if (is_date_requested || !hints.kind) {
    const auto guess = guess_date_format(cells, hints.day_order);
    field.date_format = guess ? guess->format : DateFormat{.pattern = "%Y-%m-%d", .unpadded = {}};
    if (guess && !guess->is_ambiguous)
      field.other_date_formats = find_other_date_formats(guess->format, cells, hints.day_order);
    if (is_date_requested || (guess && can_parse_most_cells(field, cells))) {
      if (guess && guess->is_ambiguous) {
        field.date_format.reset();
        field.kind = LogicalType::code;
        return fmt::format(
            "{0}: \"{1}\" could be day/month or month/day, so its dates are only copied. Add "
            "{2} \"{0}=date:dmy\" or {2} \"{0}=date:mdy\".",
            truncate_for_display(field.name), cells.front().text, cite_option("--type"));
      }
      field.kind = LogicalType::date;
      set_step(field, parse_values(field, cells));
      return std::nullopt;
    }
    field.date_format.reset();
    field.other_date_formats.clear();
  }

  if (!is_number_requested && excludes_number_formats(cells, '.') &&
      excludes_number_formats(cells, ',')) {
    field.kind = hints.kind.value_or(infer_text_type(cells));
    return std::nullopt;
  }
  NumberFormat format = guess_number_format(cells, hints.decimal_mark);
  if (hints.kind == LogicalType::integer) format.min_decimals = format.max_decimals = 0;
  field.number_format = format;
  // A few repeated sizes, such as "512 GB" and "1 TB", are labels.
  const bool has_amounts =
      cells.size() >= kTypeInference.min_parsed_value_count || cells.size() == count_rows(cells);
  if (hints.kind == LogicalType::number || (!hints.kind && has_amounts)) {
    Field converting_field = field;
    add_unit_factors(converting_field, cells, hints.measured_factors);
    if (!converting_field.unit_factors.empty() && can_parse_most_cells(converting_field, cells))
      field = std::move(converting_field);
  }
  if (is_number_requested || can_parse_most_cells(field, cells)) {
    const std::vector<double> values = parse_values(field, cells);
    set_step(field, values);
    if (is_number_requested || (!hints.kind && !are_numbers_labels(field, format, cells, values))) {
      const auto is_integer = [](double value) { return value == std::floor(value); };
      const bool are_all_integers = std::ranges::all_of(values, is_integer);
      field.kind =
          hints.kind.value_or(are_all_integers ? LogicalType::integer : LogicalType::number);
      if (field.kind == LogicalType::integer) field.step = std::max(1.0, std::round(field.step));
      return std::nullopt;
    }
    const LogicalType kind = infer_text_type(cells);
    field.kind = hints.kind.value_or(kind == LogicalType::category ? LogicalType::code : kind);
    return std::nullopt;
  }
  field.number_format.reset();
  field.kind = hints.kind.value_or(infer_text_type(cells));
  return std::nullopt;
}

}  // namespace cellfill
