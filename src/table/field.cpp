#include "table/field.h"

#include <algorithm>
#include <array>
#include <bit>

#include <fmt/format.h>

#include "base/hash.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// A number without a unit is NaN unless it is 0, because it could be in any of the units.
double parse_with_units(const NumberFormat& format, const std::map<std::string, double>& factors,
                        std::string_view text) {
  const auto number = scan_number(text, format.decimal_mark);
  if (!number) return kNaN;
  const auto entry = factors.find(normalize_text(number->suffix));
  if (entry == factors.end()) {
    const bool lacks_unit = number->suffix.empty() && !format.suffix.empty() && number->value != 0;
    return lacks_unit ? kNaN : format.parse(text);
  }
  if (number->prefix != format.prefix) return kNaN;
  // Rounding to 15 digits makes "700 g" and "0.7 kg" the same double.
  return NumberFormat().parse(fmt::format("{:.15g}", number->value * entry->second));
}

}  // namespace

std::string_view get_type_name(LogicalType kind) {
  constexpr std::array<std::string_view, 9> names{
      "empty", "category", "boolean", "code", "identifier", "text", "integer", "number", "date"};
  return names.at(static_cast<std::size_t>(kind));
}

// The top bit is set so that no value's key is 0.
ValueHash hash_normalized_text(std::string_view text) {
  // Printable ASCII with single inner spaces only needs lower case, which avoids an allocation.
  std::array<char, 128> lowercase;
  bool is_plain = text.size() <= lowercase.size() && !text.ends_with(' ');
  char previous = ' ';
  for (std::size_t i = 0; i < std::min(text.size(), lowercase.size()); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    is_plain &= byte >= (previous == ' ' ? '!' : ' ') && byte < 0x80;
    lowercase[i] = previous =
        static_cast<char>(byte + (byte >= 'A' && byte <= 'Z' ? 'a' - 'A' : 0));
  }
  return (is_plain ? hash_text({lowercase.data(), text.size()}) : hash_text(normalize_text(text))) |
         (ValueHash{1} << 63);
}

ValueHash hash_number(double number) {
  return mix_hash(std::bit_cast<std::uint64_t>(number + 0.0)) | (ValueHash{1} << 63);
}

std::string extract_significant_digits(std::string_view text) {
  std::string digits;
  for (const char c : text) {
    if ((c == 'e' || c == 'E') && !digits.empty()) break;
    if (is_digit(c) && (c != '0' || !digits.empty())) digits += c;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

void Field::validate() const {
  check_model(kind <= LogicalType::date && storage <= PhysicalType::nested);
  check_model(date_format.has_value() == (kind == LogicalType::date));
  check_model(!(number_format && date_format) && (!is_numeric() || has_numbers()));
  if (number_format) number_format->validate();
  if (date_format) date_format->validate();
  check_model(std::isfinite(step) && step >= 0 && std::isfinite(origin) && low <= high);
  check_model(
      std::ranges::none_of(missing_tokens, [](const std::string& token) { return token.empty(); }));
  check_model(std::ranges::is_sorted(distinct_spelling_keys));
  check_model((other_date_formats.empty() || date_format) &&
              (unit_factors.empty() || number_format));
  for (const DateFormat& format : other_date_formats) format.validate();
  for (const auto& [suffix, factor] : unit_factors)
    check_model(std::isfinite(factor) && factor > 0);
  for (const auto& [key, canonical_key] : aliases) check_model(canonical_key >> 63 == 1);
}

ValueHash Field::hash_value(std::string_view text, double parsed_number) const {
  const bool is_number = is_numeric() && !std::isnan(parsed_number);
  ValueHash key = is_number ? hash_number(parsed_number) : hash_normalized_text(text);
  if (is_number && is_high_precision)
    key = combine_hashes(key, hash_text(extract_significant_digits(text)));
  if (std::ranges::binary_search(distinct_spelling_keys, key | (ValueHash{1} << 63)))
    key = hash_text(trim(text));
  key |= ValueHash{1} << 63;
  const auto alias = aliases.find(key);
  return alias == aliases.end() ? key : alias->second;
}

bool Field::is_sentinel(std::string_view text) const {
  if (sentinels.empty()) return false;
  // Numbers are compared by value, so that -999 matches -999.0.
  const double number = parse(text);
  const std::string normalized_text = normalize_text(text);
  return std::ranges::any_of(sentinels, [&](const std::string& sentinel) {
    return sentinel == normalized_text || parse(sentinel) == number;
  });
}

bool Field::is_censored(std::string_view text) const {
  text = trim(text);
  for (const std::string_view sign : {"<=", ">=", "<", ">", "≤", "≥"}) {
    if (text.starts_with(sign)) return is_numeric() && !std::isnan(parse(text.substr(sign.size())));
  }
  return false;
}

bool Field::is_missing(std::string_view text) const {
  text = trim(text);
  if (text.empty() || text == kReadOnlyCellSentinel) return true;
  // A prefilter that avoids normalizing most cells. It assumes that normalization shrinks a text at
  // most fourfold.
  const auto may_match = [&](const std::string& token) {
    const auto first = static_cast<unsigned char>(text[0]);
    return first >= 0x80 ? text.size() <= 4 * token.size()
                         : (first | 0x20) == (token[0] | 0x20) && text.size() <= 4 * token.size();
  };
  return std::ranges::any_of(missing_tokens, may_match) &&
         std::ranges::contains(missing_tokens, normalize_text(text));
}

double Field::parse(std::string_view text) const {
  if (date_format) {
    double seconds = date_format->parse(trim(text));
    for (const DateFormat& format : other_date_formats) {
      if (std::isnan(seconds)) seconds = format.parse(trim(text));
    }
    return seconds;
  }
  if (!number_format) return kNaN;
  return unit_factors.empty() ? number_format->parse(trim(text))
                              : parse_with_units(*number_format, unit_factors, trim(text));
}

std::string Field::format_value(double number) const {
  if (date_format) return date_format->format_value(number);
  return number_format.value_or(NumberFormat()).format_value(number);
}

std::string Field::format_difference(double difference) const {
  if (!std::isfinite(difference)) return "∞";
  if (number_format) {
    NumberFormat format = *number_format;
    format.significant_digits = std::min(format.significant_digits, 2);
    const int magnitude =
        difference == 0 ? 0 : static_cast<int>(std::floor(std::log10(std::abs(difference))));
    format.max_decimals = std::clamp(1 - magnitude, 0, format.max_decimals + 1);  // Two digits.
    format.min_decimals = format.width = 0;
    if (const double least = std::pow(10.0, -format.max_decimals);
        difference > 0 && difference < least / 2 && format.significant_digits == 0)
      return "less than " + format.format_value(least);
    constexpr auto scale_names =
        std::to_array<std::string_view>({"million", "billion", "trillion"});
    if (const int index = (magnitude / 3) - 2; index >= 0 && index < std::ssize(scale_names)) {
      format.suffix = ' ' + std::string(scale_names.at(index)) + format.suffix;
      format.max_decimals = magnitude % 3 == 0 ? 1 : 0;
      difference /= std::pow(1000.0, index + 2);
    }
    return format.format_value(difference);
  }
  struct Unit {
    double seconds;
    std::string_view name;
  };
  constexpr std::array<Unit, 4> units{
      {{kSecondsPerDay, "day"}, {3600, "hour"}, {60, "minute"}, {1, "second"}}};
  const auto is_reached = [&](const Unit& unit) { return std::abs(difference) >= unit.seconds; };
  const Unit unit = *std::find_if(units.begin(), units.end() - 1, is_reached);
  const double count = std::round(10 * difference / unit.seconds) / 10;
  return fmt::format("{} {}{}", count, unit.name, count == 1 ? "" : "s");
}

}  // namespace cellfill
