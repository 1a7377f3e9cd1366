#include "table/number_format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <unicode/uchar.h>

#include "base/hash.h"
#include "base/numeric.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxNumberBytes = 64;  // In bytes, with prefix and suffix.
constexpr int kMaxDecimalCount = 17;
// Values outside this range are written with an exponent.
constexpr double kTinyMagnitude = 1e-5;
constexpr double kHugeMagnitude = 1e40;

struct NumberFormatParameters {
  // The decimal counts are these quantiles, which excludes floating-point artifacts.
  double lower_quantile = 0.02;
  double upper_quantile = 0.98;
  int min_significant_digits = 3;  // Fewer would make the rounding error exceed 1%.
};
constexpr NumberFormatParameters kNumberFormats;

bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool consume_minus(std::string_view& text) {
  return consume_prefix(text, "-") || consume_prefix(text, "−");
}

std::size_t count_leading_digits(std::string_view text) {
  return std::ranges::find_if_not(text, is_digit) - text.begin();
}

// Moves the digits at the start of `text` to `plain`, and returns their number.
int consume_digits(std::string_view& text, std::string& canonical_text) {
  const std::size_t digit_count = count_leading_digits(text);
  canonical_text += text.substr(0, digit_count);
  text.remove_prefix(digit_count);
  return static_cast<int>(digit_count);
}

// Consumes digit groups such as ",234,567", or ",34,567" in the Indian system.
void consume_digit_groups(std::string_view& text, char decimal_mark, std::string& canonical_text,
                          ParsedNumber& number) {
  const std::array<std::string_view, 6> marks{
      decimal_mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "’"};
  for (const std::string_view mark : marks) {
    for (std::string_view rest = text; consume_prefix(rest, mark);) {
      const std::size_t digit_count = count_leading_digits(rest);
      const bool is_lakh_group =
          digit_count == 2 && mark == "," && rest.substr(digit_count).starts_with(mark);
      if (digit_count != 3 && !is_lakh_group) break;
      number.group = mark;
      number.digits += consume_digits(rest, canonical_text);
      text = rest;
    }
    if (!number.group.empty()) return;
  }
}

bool consume_exponent(std::string_view& text, std::string& canonical_text) {
  std::string_view rest = text;
  if (!consume_prefix(rest, "e") && !consume_prefix(rest, "E")) return false;
  const bool negative = consume_minus(rest);
  if (!negative) consume_prefix(rest, "+");
  if (count_leading_digits(rest) == 0 || count_leading_digits(rest) > 3) return false;
  canonical_text += negative ? "e-" : "e";
  consume_digits(rest, canonical_text);
  text = rest;
  return true;
}

// The fast path of scan_number(), for at most 15 digits with an optional minus sign and fraction.
// The digits and the power of ten are exact doubles, so their quotient is correctly rounded.
std::optional<ParsedNumber> scan_plain_decimal(std::string_view text, char decimal_mark) {
  static constexpr auto powers_of_ten = std::to_array(
      {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14});
  const bool is_negative = consume_prefix(text, "-");
  if (text.empty() || text.size() > powers_of_ten.size() || !is_digit(text[0])) return std::nullopt;
  std::int64_t mantissa = 0;
  std::size_t digit_count = text.size();  // Before the mark.
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_digit(text[i])) {
      mantissa = (10 * mantissa) + (text[i] - '0');
    } else if (text[i] == decimal_mark && digit_count == text.size()) {
      digit_count = i;
    } else {
      return std::nullopt;
    }
  }
  const std::size_t decimal_count = text.size() - std::min(text.size(), digit_count + 1);
  return ParsedNumber{.value = static_cast<double>(is_negative ? -mantissa : mantissa) /
                               powers_of_ten[decimal_count],
                      .digits = static_cast<int>(digit_count),
                      .decimals = static_cast<int>(decimal_count),
                      .has_leading_zero = digit_count > 1 && text[0] == '0'};
}

bool is_same_affix(std::string_view a, std::string_view b) {
  return a == b || normalize_text(a) == normalize_text(b);
}

template <typename Key>
Key find_mode(const std::map<Key, std::size_t>& counts) {
  if (counts.empty()) return {};
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

using Affixes = std::pair<std::string_view, std::string_view>;
using CountedNumber = std::pair<ParsedNumber, std::size_t>;

// The prefix and suffix of most rows. A tie goes to the lowest pair.
Affixes find_common_affixes(std::span<const CountedNumber> numbers) {
  auto hash_affixes = [](const Affixes& affixes) {
    return combine_hashes(hash_text(affixes.first), hash_text(affixes.second));
  };
  tsl::robin_map<Affixes, std::size_t, decltype(hash_affixes)> counts;
  std::size_t plain_count = 0;
  Affixes mode;
  std::size_t mode_count = 0;
  for (const auto& [number, count] : numbers) {
    // With a decimal point, "1,5" parses as 1 with the suffix ",5", which is not a unit.
    if (number.suffix.starts_with('.') || number.suffix.starts_with(',')) continue;
    const Affixes affixes(number.prefix, number.suffix);
    const std::size_t total =
        (number.prefix.empty() && number.suffix.empty() ? plain_count : counts[affixes]) += count;
    if (total > mode_count || (total == mode_count && affixes < mode))
      std::tie(mode, mode_count) = std::tie(affixes, total);
  }
  return mode;
}

// Returns the format of `cells` under the decimal `mark`, and the number of rows that it parses.
std::pair<NumberFormat, std::size_t> fit_number_format(std::span<const ValueCount> cells,
                                                       char mark) {
  std::vector<CountedNumber> numbers;
  numbers.reserve(cells.size());
  for (const ValueCount& cell : cells) {
    if (const auto number = scan_number(cell.text, mark)) numbers.emplace_back(*number, cell.count);
  }
  NumberFormat format;
  format.decimal_mark = mark;
  std::tie(format.prefix, format.suffix) = find_common_affixes(numbers);

  std::size_t parsed_count = 0;
  std::map<std::string_view, std::size_t> groups;
  std::map<NegativeStyle, std::size_t> negatives;
  std::array<std::size_t, kMaxDecimalCount + 1> decimals{};
  std::size_t tiny_count = 0;  // Of cells whose digits the maximum decimals would truncate.
  int tiny_digit_count = 0;
  for (const auto& [number, count] : numbers) {
    const bool has_no_affix = number.prefix.empty() && number.suffix.empty();
    if (!has_no_affix && !(is_same_affix(number.prefix, format.prefix) &&
                           is_same_affix(number.suffix, format.suffix))) {
      continue;
    }
    parsed_count += count;
    int decimal_count = number.decimals;
    if (number.is_scientific && number.value != 0) {
      decimal_count -= static_cast<int>(std::floor(std::log10(std::abs(number.value))));
    }
    decimals[std::clamp(decimal_count, 0, kMaxDecimalCount)] += count;
    if (decimal_count > kMaxDecimalCount && number.value != 0 &&
        std::abs(number.value) < kTinyMagnitude) {
      tiny_count += count;
      const auto magnitude = static_cast<int>(std::floor(std::log10(std::abs(number.value))));
      tiny_digit_count = std::max(tiny_digit_count, decimal_count + magnitude + 1);
    }
    if (number.digits > 3) groups[number.group] += count;
    if (number.value < 0) negatives[number.negative] += count;
    if (number.has_leading_zero) format.width = std::max(format.width, number.digits);
  }
  format.group = find_mode(groups);
  format.negative = find_mode(negatives);

  // Outliers, such as 0.30000000000000004, do not determine the decimals.
  std::size_t cumulative_count = 0;
  for (int decimal_count = 0; decimal_count <= kMaxDecimalCount;
       cumulative_count += decimals[decimal_count++]) {
    if (divide_or_zero(cumulative_count, parsed_count) <= kNumberFormats.lower_quantile)
      format.min_decimals = decimal_count;
    if (divide_or_zero(cumulative_count, parsed_count) < kNumberFormats.upper_quantile)
      format.max_decimals = decimal_count;
  }
  if (divide_or_zero(tiny_count, parsed_count) > kNumberFormats.lower_quantile)
    format.significant_digits =
        std::clamp(tiny_digit_count, kNumberFormats.min_significant_digits, kMaxDecimalCount);
  return {format, parsed_count};
}

}  // namespace

std::optional<ParsedNumber> scan_number(std::string_view text, char decimal_mark) {
  if (const auto plain_number = scan_plain_decimal(text, decimal_mark)) return plain_number;
  if (text.size() > kMaxNumberBytes) return std::nullopt;
  ParsedNumber number;
  bool negative = false;
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
    negative = true;
    number.negative = NegativeStyle::brackets;
  } else if (consume_minus(text)) {
    negative = true;
  } else {
    consume_prefix(text, "+");
  }

  std::size_t offset = std::ranges::find_if(text, is_digit) - text.begin();
  if (offset == text.size()) return std::nullopt;
  if (offset > 0 && text[offset - 1] == decimal_mark &&
      (offset == 1 || !is_ascii_letter(text[offset - 2]))) {
    --offset;
  }
  number.prefix = text.substr(0, offset);
  text.remove_prefix(offset);
  if (number.prefix.ends_with('-') && is_currency(number.prefix.substr(0, offset - 1))) {
    number.prefix.remove_suffix(1);
    negative = true;
    number.negative = NegativeStyle::minus_after_prefix;
  }

  std::string canonical_text;
  number.digits = consume_digits(text, canonical_text);
  number.has_leading_zero = number.digits > 1 && canonical_text.front() == '0';
  if (number.digits > 0 && number.digits <= 3 && canonical_text.front() != '0' && !text.empty()) {
    consume_digit_groups(text, decimal_mark, canonical_text, number);
  }
  if (text.starts_with(decimal_mark) && (text.size() == 1 || is_digit(text[1]))) {
    text.remove_prefix(1);
    canonical_text += '.';
    number.decimals = consume_digits(text, canonical_text);
  }
  number.is_scientific = consume_exponent(text, canonical_text);
  number.suffix = text;
  if (std::from_chars(canonical_text.data(), canonical_text.data() + canonical_text.size(),
                      number.value)
          .ec != std::errc()) {
    return std::nullopt;
  }
  if (negative && number.value != 0) number.value = -number.value;
  return number;
}

void NumberFormat::validate() const {
  check_model((decimal_mark == '.' || decimal_mark == ',') && negative <= NegativeStyle::brackets);
  for (const int digit_count : {min_decimals, max_decimals, significant_digits})
    check_model(digit_count >= 0 && digit_count <= kMaxDecimalCount);
  check_model(width >= 0 && std::cmp_less_equal(width, kMaxNumberBytes));
}

double NumberFormat::parse(std::string_view text) const {
  const auto number = scan_number(text, decimal_mark);
  if (!number) return kNaN;
  if (number->prefix.empty() && number->suffix.empty()) return number->value;
  return is_same_affix(number->prefix, prefix) && is_same_affix(number->suffix, suffix)
             ? number->value
             : kNaN;
}

std::string NumberFormat::format_value(double value) const {
  if (significant_digits > 0 || std::abs(value) >= kHugeMagnitude) {
    std::string text = significant_digits > 0 ? fmt::format("{:.{}g}", value, significant_digits)
                                              : fmt::to_string(value);
    std::ranges::replace(text, '.', decimal_mark);
    return value < 0 ? "-" + prefix + text.substr(1) + suffix : prefix + text + suffix;
  }
  std::string digits = fmt::format("{:.{}f}", std::abs(value), max_decimals);
  const std::size_t point_offset = std::min(digits.find('.'), digits.size());
  std::string fraction = digits.substr(std::min(point_offset + 1, digits.size()));
  const bool is_zero = digits.find_first_not_of("0.") == std::string::npos;
  digits.resize(point_offset);
  while (std::cmp_greater(fraction.size(), min_decimals) && fraction.back() == '0') {
    fraction.pop_back();
  }
  if (std::cmp_less(point_offset, width)) digits.insert(0, width - point_offset, '0');
  for (std::size_t offset = digits.size(); offset > 3 && !group.empty(); offset -= 3) {
    digits.insert(offset - 3, group);
  }
  if (!fraction.empty()) digits += decimal_mark + fraction;

  if (value >= 0 || is_zero) return prefix + digits + suffix;
  if (negative == NegativeStyle::brackets) return "(" + prefix + digits + suffix + ")";
  return (negative == NegativeStyle::minus_first ? "-" + prefix : prefix + "-") + digits + suffix;
}

NumberFormat guess_number_format(std::span<const ValueCount> cells, char decimal_hint) {
  const auto [hinted, hinted_count] = fit_number_format(cells, decimal_hint);
  std::size_t row_count = 0;
  for (const ValueCount& cell : cells) row_count += cell.count;
  if (hinted_count == row_count) return hinted;
  const auto [other, other_count] = fit_number_format(cells, decimal_hint == '.' ? ',' : '.');
  return other_count > hinted_count ? other : hinted;
}

bool is_currency(std::string_view prefix) {
  const std::u32string sign = decode_utf8(trim(prefix));
  const auto is_symbol = [](char32_t c) {
    return u_charType(static_cast<UChar32>(c)) == U_CURRENCY_SYMBOL;
  };
  const auto is_uppercase = [](char32_t c) { return c >= 'A' && c <= 'Z'; };
  if (sign.size() <= 3 && std::ranges::any_of(sign, is_symbol)) return true;
  return sign.size() == 3 && prefix.ends_with(' ') && std::ranges::all_of(sign, is_uppercase);
}

}  // namespace cellfill
