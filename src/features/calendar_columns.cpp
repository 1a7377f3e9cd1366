#include "features/calendar_columns.h"

#include <algorithm>
#include <chrono>
#include <map>

namespace cellfill {
namespace {

// `month` has all twelve values, and `any_month` at least two.
enum class CalendarUnit : std::uint8_t {
  year,
  quarter,
  month,
  any_month,
  week,
  day_of_year,
  day,
  date,
  hour
};

constexpr std::size_t kMaxColumnsPerUnit = 2;  // Bounds the cost on a wide table.

std::vector<CalendarUnit> match_calendar_units(const Column& column) {
  using enum CalendarUnit;
  if (column.get_field().kind == LogicalType::date) return {date};
  if (!column.get_field().number_format) return {};
  double low = kInfinity;
  double high = -kInfinity;
  for (const RowIndex row : column.get_observed_rows()) {
    const double value = column.get_number(row);
    if (value != std::floor(value)) return {};
    low = std::min(low, value);
    high = std::max(high, value);
  }
  std::vector<CalendarUnit> units;
  if (low >= high) return units;
  if (low >= 1500 && high <= 2200) units.push_back(year);
  if (low == 1 && high == 4) units.push_back(quarter);
  if (low == 1 && high == 12) units.push_back(month);
  if (low >= 1 && high <= 12) units.push_back(any_month);
  if ((low == 0 || low == 1) && (high == 52 || high == 53)) units.push_back(week);
  if (low == 1 && (high == 365 || high == 366)) units.push_back(day_of_year);
  if (low == 1 && (high == 30 || high == 31)) units.push_back(day);
  if ((low == 0 || low == 1) && high == low + 23) units.push_back(hour);
  return units;
}

// Numbered series of 30 or 31 rows have the ranges of a month and a day, but include February 30.
bool has_invalid_day(const Column& months, const Column& days) {
  return std::ranges::any_of(months.get_observed_rows(), [&](RowIndex row) {
    return days.is_observed(row) &&
           !(std::chrono::month(static_cast<unsigned>(months.get_number(row))) /
             std::chrono::day(static_cast<unsigned>(days.get_number(row))))
                .ok();
  });
}

}  // namespace

std::vector<std::vector<std::size_t>> find_calendar_columns(const Table& table,
                                                            std::span<const std::size_t> columns) {
  using enum CalendarUnit;
  std::map<CalendarUnit, std::vector<std::size_t>> columns_by_unit;
  for (const std::size_t column : columns) {
    for (const CalendarUnit unit : match_calendar_units(table[column])) {
      if (columns_by_unit[unit].size() < kMaxColumnsPerUnit)
        columns_by_unit[unit].push_back(column);
    }
  }
  const std::vector<std::vector<CalendarUnit>> layouts{{year, quarter},
                                                       {year, month},
                                                       {year, week},
                                                       {year, day_of_year},
                                                       {any_month, day},
                                                       {date, hour},
                                                       {day, hour},
                                                       {year, any_month, day},
                                                       {any_month, day, hour},
                                                       {year, any_month, day, hour}};
  std::vector<std::vector<std::size_t>> results;
  for (const std::vector<CalendarUnit>& layout : layouts) {
    std::vector<std::vector<std::size_t>> prefixes(1);
    for (const CalendarUnit unit : layout) {
      for (const std::vector<std::size_t>& prefix : std::exchange(prefixes, {})) {
        for (const std::size_t column : columns_by_unit[unit]) {
          if (unit == day && !prefix.empty() &&
              has_invalid_day(table[prefix.back()], table[column]))
            continue;
          prefixes.emplace_back(prefix).push_back(column);
        }
      }
    }
    results.append_range(prefixes);
  }
  return results;
}

}  // namespace cellfill
