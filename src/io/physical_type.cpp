#include "io/physical_type.h"

#include <fmt/format.h>

#include "text/unicode.h"

namespace cellfill {
namespace {

const DateFormat& get_iso_format(PhysicalType storage) {
  static const DateFormat date{.pattern = "%Y-%m-%d"};
  static const DateFormat moment{.pattern = "%Y-%m-%d %H:%M:%S"};
  static const DateFormat time{.pattern = "%H:%M:%S"};
  return storage == PhysicalType::date ? date : (storage == PhysicalType::time ? time : moment);
}

// The text of a string that consists of two quotation marks, which kEmptyString would shadow. It
// ends in U+FDD0, a noncharacter that Unicode reserves for internal use.
constexpr std::string_view kEscapedQuotes = "\"\"\xef\xb7\x90";

// Takes the fraction of a second from `text`, in any date format, because `seconds` is a double
// and resolves only microseconds.
Instant recover_instant(std::string_view text, double seconds) {
  const std::size_t point = text.find('.', text.find(':'));
  if (point != std::string_view::npos) {
    std::string digits(text.substr(point + 1));
    digits.erase(std::ranges::find_if_not(digits, is_digit), digits.end());
    digits.resize(9, '0');
    const std::int32_t nanoseconds = parse_plain<std::int32_t>(digits).value_or(0);
    const double whole_seconds = seconds - (nanoseconds / 1e9);
    if (std::abs(whole_seconds - std::round(whole_seconds)) < 1e-3)
      return {std::llround(whole_seconds), nanoseconds};
  }
  const std::int64_t microseconds = std::llround((seconds - std::floor(seconds)) * 1e6);
  return {static_cast<std::int64_t>(std::floor(seconds)) + (microseconds / 1000000),
          static_cast<std::int32_t>(microseconds % 1000000 * 1000)};
}

}  // namespace

std::string_view escape_string(std::string_view value) {
  if (value == kEmptyString) return kEscapedQuotes;
  return value.empty() ? kEmptyString : value;
}

std::string_view unescape_string(std::string_view text) {
  if (text == kEscapedQuotes) return kEmptyString;
  return text == kEmptyString ? "" : text;
}

PhysicalType select_physical_type(const Field& field) {
  if (field.storage != PhysicalType::unknown || field.kind == LogicalType::empty)
    return field.storage;
  if (field.kind == LogicalType::boolean) return PhysicalType::boolean;
  if (const auto& dates = field.date_format) {
    const bool has_time = dates->has('M');
    const bool has_zone = has_time && dates->pattern[dates->pattern.size() - 2] != '%';
    if (has_zone || !dates->has('d')) return PhysicalType::text;
    return has_time ? PhysicalType::timestamp : PhysicalType::date;
  }
  const auto& numbers = field.number_format;
  if (!numbers || !numbers->prefix.empty() || !numbers->suffix.empty() || numbers->width > 1)
    return PhysicalType::text;
  return field.kind == LogicalType::number ? PhysicalType::number : PhysicalType::integer;
}

PhysicalType unify_types(std::optional<PhysicalType> a, PhysicalType b) {
  if (!a || a == b) return b;
  const auto [low, high] = std::minmax(*a, b);
  if (high == PhysicalType::nested ||
      (low == PhysicalType::integer && high == PhysicalType::number) ||
      (low == PhysicalType::date && high == PhysicalType::timestamp))
    return high;
  return PhysicalType::unknown;
}

std::string format_plain_text(PhysicalType storage, std::string_view text, double number) {
  if (std::isnan(number)) return std::string(text);
  // `text` may have more digits than `number`, so it takes precedence wherever the two agree.
  if (is_temporal(storage)) {
    const auto instant = parse_instant(text);
    if (instant && std::abs(static_cast<double>(instant->seconds) - number) <= 1)
      return std::string(text);
    return format_instant(recover_instant(text, number), storage);
  }
  if (storage != PhysicalType::integer && storage != PhysicalType::number) return std::string(text);
  const std::string_view digits = text.substr(0, text.find(' '));  // Without a unit.
  const double parsed = parse_plain<double>(digits).value_or(kNaN);
  if (std::abs(parsed - number) <= std::abs(number) * 1e-15 &&
      is_valid_text(PhysicalType::number, digits) &&
      (storage != PhysicalType::integer || digits.find_first_of(".eE") == std::string_view::npos))
    return std::string(digits);
  if (storage == PhysicalType::integer && number == std::round(number))
    return fmt::format("{:.0f}", number + 0.0);
  return fmt::format("{}", number);
}

bool is_valid_text(PhysicalType storage, std::string_view text) {
  if (storage == PhysicalType::boolean) return parse_boolean(text).has_value();
  if (is_temporal(storage)) return parse_instant(text).has_value();
  if (storage != PhysicalType::integer && storage != PhysicalType::number) return true;
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.empty() || !is_digit(digits[0]) || !is_digit(digits.back()) ||
      (digits.size() > 1 && digits[0] == '0' && is_digit(digits[1])))
    return false;
  return storage == PhysicalType::integer ? parse_plain<std::int64_t>(text).has_value()
                                          : parse_plain<double>(text).has_value();
}

std::size_t count_significant_digits(std::string_view number) {
  number = number.substr(0, number.find_first_of("eE"));
  const std::size_t first = number.find_first_of("123456789");
  if (first == std::string_view::npos) return 0;
  return std::ranges::count_if(number.substr(first, number.find_last_of("123456789") + 1 - first),
                               is_digit);
}

std::string format_instant(Instant instant, PhysicalType storage, int digits) {
  if (storage == PhysicalType::date && (instant.seconds % 86400 != 0 || instant.nanoseconds != 0))
    storage = PhysicalType::timestamp;
  std::string text = get_iso_format(storage).format_value(static_cast<double>(instant.seconds));
  if (instant.nanoseconds == 0 && digits == 0) return text;
  const std::string fraction = fmt::format("{:09}", instant.nanoseconds);
  return text + '.' +
         fraction.substr(0, std::max<std::size_t>(digits, fraction.find_last_not_of('0') + 1));
}

std::optional<Instant> parse_instant(std::string_view text) {
  if (text.ends_with('Z')) text.remove_suffix(1);
  const std::size_t point = std::min(text.find('.'), text.size());
  const double seconds =
      get_iso_format(point == 10 ? PhysicalType::date
                                 : (point == 8 ? PhysicalType::time : PhysicalType::timestamp))
          .parse(text.substr(0, point));
  std::string fraction(text.substr(std::min(point + 1, text.size())));
  if (fraction.find_first_not_of('0', 9) != std::string::npos) return std::nullopt;
  fraction.resize(9, '0');
  const auto nanoseconds = parse_plain<std::uint32_t>(fraction);
  if (std::isnan(seconds) || !nanoseconds) return std::nullopt;
  return Instant{static_cast<std::int64_t>(seconds), static_cast<std::int32_t>(*nanoseconds)};
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string normalized = normalize_text(text);
  return normalized == "true" || normalized == "false" ? std::optional(normalized == "true")
                                                       : std::nullopt;
}

}  // namespace cellfill
