#include "table/mixed_dates.h"

#include <algorithm>

#include "base/numeric.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxOtherDateFormatCount = 6;  // Bounds the time to parse a cell.

// The literal text after the last field of a time.
std::string_view get_time_zone(const DateFormat& format) {
  if (!format.has('M')) return {};
  return std::string_view(format.pattern).substr(format.pattern.rfind('%') + 2);
}

bool has_same_resolution(const DateFormat& a, const DateFormat& b) {
  return a.has('d') == b.has('d') && a.has('M') == b.has('M') &&
         get_time_zone(a) == get_time_zone(b);
}

std::vector<double> parse_dates(const DateFormat& format, std::span<const ValueCount> cells) {
  std::vector<double> values;
  for (const ValueCount& cell : cells) {
    if (const double value = format.parse(cell.text); !std::isnan(value)) values.push_back(value);
  }
  return values;
}

// "25-03-04" may start with its year, so a two-digit year must give dates near the other ones.
bool has_plausible_years(const DateFormat& format, const DateFormat& main_format,
                         std::span<const ValueCount> cells) {
  if (!format.has('y')) return true;
  const auto [low, high] = std::ranges::minmax(parse_dates(main_format, cells));
  return std::ranges::all_of(parse_dates(format, cells), [&](double value) {
    return value >= low - (high - low) && value <= high + (high - low);
  });
}

}  // namespace

std::vector<DateFormat> find_other_date_formats(const DateFormat& main_format,
                                                std::span<const ValueCount> cells, DayOrder order) {
  std::vector<ValueCount> unparsed_cells(cells.begin(), cells.end());
  const auto remove_parsed_cells = [&](const DateFormat& format) {
    std::erase_if(unparsed_cells,
                  [&](const ValueCount& cell) { return !std::isnan(format.parse(cell.text)); });
  };
  remove_parsed_cells(main_format);
  std::vector<DateFormat> formats;
  for (std::size_t i = 0; i < kMaxOtherDateFormatCount; ++i) {
    const auto guess = guess_date_format(unparsed_cells, order);
    if (!guess) break;
    const DateFormat& format = guess->format;
    remove_parsed_cells(format);
    // The same layout in both day orders makes every day up to 12 ambiguous.
    const auto swaps_day_order = [&](const DateFormat& other) {
      return std::ranges::is_permutation(format.pattern, other.pattern) && format.has('m') &&
             format.pattern.find("%Y") == other.pattern.find("%Y") &&
             format.pattern.find("%d") == other.pattern.find("%m");
    };
    if (swaps_day_order(main_format)) return {};
    if (std::erase_if(formats, swaps_day_order) == 0 && !guess->is_ambiguous &&
        has_same_resolution(format, main_format) && has_plausible_years(format, main_format, cells))
      formats.push_back(format);
  }
  return formats;
}

}  // namespace cellfill
