#include "table/date_format.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <vector>

#include <fmt/format.h>

#include "base/numeric.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

namespace chrono = std::chrono;

constexpr std::array<std::string_view, 12> kMonths{"January",   "February", "March",    "April",
                                                   "May",       "June",     "July",     "August",
                                                   "September", "October",  "November", "December"};
constexpr std::string_view kPatternCodes = "YymdbBHIMSpf";
constexpr int kMaxFractionDigits = 9;
constexpr double kMaxAbsoluteSeconds = 9e11;  // Within the range of std::chrono::year.

struct DateFormatParameters {
  std::size_t max_text_bytes = 40;  // Fits a timestamp with nanoseconds and a time zone.
  std::size_t sample_count = 12;    // Cells that propose a pattern; each is scored on all cells.
  int max_compact_year = 2100;      // Above it, eight digits are more likely an identifier.
};
constexpr DateFormatParameters kDateFormats;

// Returns 1 to 12 if the ASCII letters `word` are an English month name or its abbreviation,
// otherwise 0.
int parse_month_name(std::string_view word) {
  std::string name = normalize_text(word);
  if (name.empty()) return 0;
  name[0] = static_cast<char>(name[0] - 'a' + 'A');
  for (int month = 0; month < 12; ++month) {
    const std::string_view full = kMonths[month];
    if (name == full || name == full.substr(0, 3) || (month == 8 && name == "Sept"))
      return month + 1;
  }
  return 0;
}

template <typename Predicate>
std::string_view consume_while(std::string_view& text, Predicate predicate,
                               std::size_t max_length = 99) {
  const auto length =
      static_cast<std::size_t>(std::ranges::find_if_not(text, predicate) - text.begin());
  const std::string_view prefix = text.substr(0, std::min(length, max_length));
  text.remove_prefix(prefix.size());
  return prefix;
}

int parse_digits(std::string_view digits) {
  int value = 0;
  for (const char digit : digits) value = (value * 10) + (digit - '0');
  return value;
}

double convert_to_seconds(chrono::year_month_day date) {
  return static_cast<double>(chrono::sys_days(date).time_since_epoch().count()) * kSecondsPerDay;
}

chrono::year_month_day convert_to_date(double seconds) {
  return chrono::sys_days(chrono::days(static_cast<int>(std::floor(seconds / kSecondsPerDay))));
}

// A set of pattern codes, which are ASCII letters.
struct CodeSet {
  std::uint64_t bits = 0;

  void insert(char code) { bits |= std::uint64_t{1} << (code - 'A'); }
  [[nodiscard]] bool contains(char code) const { return ((bits >> (code - 'A')) & 1) != 0; }
};

// Parses the fields of one date and records their formatting.
struct DateParser {
  int year = 1970, month = 1, day = 1, hour = 0, minute = 0;
  double second = 0;
  CodeSet one_digit_codes;    // The codes that were written with one digit.
  CodeSet zero_padded_codes;  // The codes with a leading zero.
  int fraction_digits = 0;
  bool is_uppercase = false;

  bool consume_field(char code, std::string_view& text) {
    if (code == 'b' || code == 'B' || code == 'p') {
      const std::string_view word = consume_while(text, is_ascii_letter);
      if (code != 'p') {
        is_uppercase = word.size() > 1 && word[1] < 'a';
        month = parse_month_name(word);
        return month != 0;
      }
      const std::string meridiem = normalize_text(word);
      hour = (hour % 12) + (meridiem == "pm" ? 12 : 0);
      return meridiem == "am" || meridiem == "pm";
    }
    const std::size_t max_length = code == 'Y' ? 4 : 2;
    const std::string_view digits =
        consume_while(text, is_digit, code == 'f' ? kMaxFractionDigits : max_length);
    const bool is_fixed_width = code == 'Y' || code == 'y' || code == 'M' || code == 'S';
    if (digits.empty() || (is_fixed_width && digits.size() != max_length)) return false;
    if (digits.size() == 1) one_digit_codes.insert(code);
    if (digits.size() == 2 && digits[0] == '0') zero_padded_codes.insert(code);
    const int value = parse_digits(digits);
    switch (code) {
      case 'Y':
        year = value;
        break;
      case 'y':
        year = value + (value < 69 ? 2000 : 1900);
        break;  // The POSIX pivot year.
      case 'm':
        month = value;
        break;
      case 'd':
        day = value;
        break;
      case 'M':
        minute = value;
        break;
      case 'S':
        second = value;
        break;
      case 'f':
        fraction_digits = static_cast<int>(digits.size());
        second += value / std::pow(10.0, fraction_digits);
        break;
      default:
        hour = value;
    }
    return true;
  }

  double parse(std::string_view pattern, std::string_view text) {
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] == '%') {
        if (!consume_field(pattern[++i], text)) return kNaN;
      } else if (text.starts_with(pattern[i])) {
        text.remove_prefix(1);
      } else {
        return kNaN;
      }
    }
    const auto date = chrono::year(year) / month / day;
    if (!text.empty() || !date.ok() || hour > 23 || minute > 59 || second >= 61) return kNaN;
    return convert_to_seconds(date) + (hour * 3600) + (minute * 60) + second;
  }
};

// The pattern of "14:05:09.25+01:00" or "2:05 PM".
std::optional<std::string> infer_time_pattern(std::string_view text) {
  const std::string normalized_text = normalize_text(text);
  const bool has_meridiem = normalized_text.ends_with("am") || normalized_text.ends_with("pm");
  consume_while(text, is_digit);
  std::string pattern = has_meridiem ? "%I" : "%H";
  for (const std::string_view part : {":%M", ":%S", ".%f"}) {
    if (!text.starts_with(part[0])) break;
    text.remove_prefix(1);
    consume_while(text, is_digit);
    pattern += part;
  }
  if (has_meridiem) return pattern + (text.starts_with(' ') ? " %p" : "%p");
  if (text.find_first_not_of("0123456789:+- ZUTCGM") != std::string_view::npos) return std::nullopt;
  return pattern + std::string(text);
}

// The patterns that the date part of a cell could have, day first before month first.
std::vector<std::string> infer_date_patterns(std::string_view text) {
  std::string layout;  // With Y for four digits, n for one or two, and b or B for a month's name.
  std::string fields;
  while (!text.empty()) {
    char field = 0;
    if (is_digit(text[0])) {
      const std::string_view digits = consume_while(text, is_digit);
      if (digits.size() == 8 && layout.empty() && text.empty()) {
        const bool is_plausible_year = digits.starts_with("19") || digits.starts_with("20");
        return is_plausible_year ? std::vector<std::string>{"%Y%m%d"} : std::vector<std::string>{};
      }
      if (digits.size() == 3 || digits.size() > 4) return {};
      field = digits.size() == 4 ? 'Y' : 'n';
    } else if (const std::string_view word = consume_while(text, is_ascii_letter); !word.empty()) {
      if (parse_month_name(word) == 0 && word != "T") return {};
      if (word == "T") layout += 'T';
      if (word != "T") field = word.size() > 3 && normalize_text(word) != "sept" ? 'B' : 'b';
    } else {
      if (text[0] == '%' || text[0] == '#') return {};
      layout += text[0];
      text.remove_prefix(1);
    }
    if (field != 0) {
      layout += '#';
      fields += field;
    }
  }
  const bool has_full_month_name = fields.contains('B');
  std::ranges::replace(fields, 'B', 'b');
  const bool has_decimal_mark = layout.find_first_of(".,") != std::string::npos;

  struct Order {
    std::string_view fields, codes;
  };
  constexpr std::array<Order, 13> orders{{{"Ynn", "Ymd"},
                                          {"nnY", "dmY"},
                                          {"nnY", "mdY"},
                                          {"nnn", "dmy"},
                                          {"nnn", "mdy"},
                                          {"nbY", "dbY"},
                                          {"nbn", "dby"},
                                          {"bnY", "bdY"},
                                          {"Ybn", "Ybd"},
                                          {"bY", "bY"},
                                          {"Yn", "Ym"},
                                          {"nY", "mY"},
                                          {"bn", "by"}}};
  std::vector<std::string> patterns;
  for (const Order& order : orders) {
    if (order.fields != fields || (has_decimal_mark && (fields == "Yn" || fields == "nY")))
      continue;
    if (fields == "bn" && layout != "#-#") continue;  // "Jan-24" is a month, "Jan 24" a day.
    std::string& pattern = patterns.emplace_back();
    std::size_t next = 0;
    for (const char c : layout) {
      if (c == '#') pattern += '%';
      pattern += c == '#' ? order.codes[next++] : c;
    }
    if (has_full_month_name) pattern[pattern.find("%b") + 1] = 'B';
  }
  return patterns;
}

std::vector<std::string> infer_patterns(std::string_view text) {
  if (text.size() > kDateFormats.max_text_bytes) return {};
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return infer_date_patterns(text);
  std::size_t start = colon;
  while (start > 0 && is_digit(text[start - 1])) --start;
  const auto time = infer_time_pattern(text.substr(start));
  if (!time) return {};
  std::vector<std::string> patterns =
      start == 0 ? std::vector<std::string>(1) : infer_date_patterns(text.substr(0, start));
  for (std::string& pattern : patterns) pattern += *time;
  return patterns;
}

std::pair<DateFormat, std::size_t> fit_date_format(const std::string& pattern,
                                                   std::span<const ValueCount> cells) {
  DateFormat format{.pattern = pattern, .unpadded = {}};
  CodeSet one_digit_codes;
  CodeSet zero_padded_codes;
  std::size_t parsed_count = 0;
  for (const ValueCount& cell : cells) {
    DateParser parser;
    if (std::isnan(parser.parse(pattern, cell.text))) continue;
    if (pattern == "%Y%m%d" &&
        (cell.text.size() != 8 || parser.year > kDateFormats.max_compact_year))
      continue;
    parsed_count += cell.count;
    one_digit_codes.bits |= parser.one_digit_codes.bits;
    zero_padded_codes.bits |= parser.zero_padded_codes.bits;
    format.fraction_digits = std::max(format.fraction_digits, parser.fraction_digits);
    format.is_uppercase = parser.is_uppercase;
  }
  const bool has_unpadded_date = one_digit_codes.contains('d') || one_digit_codes.contains('m');
  for (const char code : {'m', 'd', 'H', 'I'}) {
    const bool follows_date_padding = has_unpadded_date && (code == 'm' || code == 'd');
    if (one_digit_codes.contains(code) ||
        (follows_date_padding && !zero_padded_codes.contains(code))) {
      format.unpadded += code;
    }
  }
  return {format, parsed_count};
}

}  // namespace

void DateFormat::validate() const {
  check_model(fraction_digits >= 0 && fraction_digits <= kMaxFractionDigits);
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%')
      check_model(i + 1 < pattern.size() && kPatternCodes.contains(pattern[i + 1]));
  }
}

double DateFormat::parse(std::string_view text) const { return DateParser().parse(pattern, text); }

std::string DateFormat::format_value(double seconds) const {
  if (std::isnan(seconds) || std::abs(seconds) > kMaxAbsoluteSeconds) return {};
  const double ticks_per_second = std::pow(10.0, fraction_digits);
  double whole_seconds = std::floor(seconds);
  auto fraction = std::llround((seconds - whole_seconds) * ticks_per_second);
  if (static_cast<double>(fraction) >= ticks_per_second) {
    fraction = 0;
    ++whole_seconds;
  }
  const chrono::year_month_day date = convert_to_date(whole_seconds);
  const auto time = static_cast<int>(whole_seconds - convert_to_seconds(date));
  const auto month = static_cast<int>(static_cast<unsigned>(date.month()));
  const int hour = time / 3600;

  std::string result;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      result += pattern[i];
      continue;
    }
    const char code = pattern[++i];
    const auto append_number = [&](long long value, int width = 2) {
      const fmt::format_int digits(std::abs(value));
      if (value < 0) result += '-';
      const int padding = width - static_cast<int>(digits.size()) - (value < 0 ? 1 : 0);
      if (padding > 0 && !unpadded.contains(code)) result.append(padding, '0');
      result.append(digits.data(), digits.size());
    };
    switch (code) {
      case 'Y':
        append_number(static_cast<int>(date.year()), 4);
        break;
      case 'y':
        append_number(static_cast<int>(date.year()) % 100);
        break;
      case 'm':
        append_number(month);
        break;
      case 'd':
        append_number(static_cast<unsigned>(date.day()));
        break;
      case 'H':
        append_number(hour);
        break;
      case 'I':
        append_number(((hour + 11) % 12) + 1);
        break;
      case 'M':
        append_number(time / 60 % 60);
        break;
      case 'S':
        append_number(time % 60);
        break;
      case 'f':
        append_number(fraction, fraction_digits);
        break;
      case 'p':
        result += hour < 12 ? "AM" : "PM";
        break;
      default:
        for (const char c : kMonths[month - 1].substr(0, code == 'b' ? 3 : 99)) {
          result += is_uppercase && c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
        }
    }
  }
  return result;
}

std::optional<DateGuess> guess_date_format(std::span<const ValueCount> cells, DayOrder order) {
  std::vector<std::string> patterns;
  for (std::size_t i = 0; i < cells.size(); i += (cells.size() / kDateFormats.sample_count) + 1) {
    for (std::string& pattern : infer_patterns(cells[i].text)) {
      if (std::ranges::find(patterns, pattern) == patterns.end()) patterns.push_back(pattern);
    }
  }
  // "May" is its own abbreviation, so patterns with full names win ties.
  std::ranges::stable_partition(patterns, [](const auto& p) { return p.find("%B") != p.npos; });

  std::optional<DateGuess> best;
  std::size_t best_count = 0;
  for (const std::string& pattern : patterns) {
    const bool month_first = pattern.starts_with("%m") && pattern.contains("%d");
    const bool day_first = pattern.starts_with("%d") && pattern.contains("%m");
    if (order == (month_first ? DayOrder::day_first : DayOrder::month_first) &&
        (month_first || day_first)) {
      continue;
    }
    auto [format, parsed_count] = fit_date_format(pattern, cells);
    if (parsed_count > best_count) {
      best_count = parsed_count;
      best = DateGuess{.format = std::move(format)};
    } else if (best && parsed_count == best_count && month_first && pattern[2] != '.') {
      best->is_ambiguous = true;  // Dotted dates are always day first.
    }
  }
  return best;
}

int get_month_index(double seconds) {
  const chrono::year_month_day date = convert_to_date(seconds);
  return static_cast<int>(((date.year() / date.month()) - (chrono::year(1970) / 1)).count());
}

double add_months(double seconds, int months) {
  const chrono::year_month_day date = convert_to_date(seconds);
  chrono::year_month_day shifted_date = date + chrono::months(months);
  if (!shifted_date.ok() || date == date.year() / date.month() / chrono::last) {
    shifted_date = shifted_date.year() / shifted_date.month() / chrono::last;
  }
  return seconds - convert_to_seconds(date) + convert_to_seconds(shifted_date);
}

}  // namespace cellfill
