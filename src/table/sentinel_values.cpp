#include "table/sentinel_values.h"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/format.h>

#include "table/column_dependency.h"

namespace cellfill {
namespace {

// The "body" is a column without its candidates. A "gap" is the distance between the two.
struct SentinelValueParameters {
  std::size_t max_code_count = 4;       // At each end: 96, 97, 98 and 99.
  std::size_t min_body_row_count = 12;  // Fewer rows do not establish a range.
  std::size_t min_row_count = 2;        // A single extreme value is an outlier,
  double min_single_code = 999;         // unless it is a code of this magnitude.
  std::size_t min_weak_row_count = 3;   // For a code that is near the body or has no pattern.
  // A far value exceeds the body's range, and its outer tenth, by these factors. The second keeps
  // the end of a heavy tail.
  double min_gap_to_range = 1.5;
  double min_gap_to_tail = 6;
  double tail_fraction = 0.1;
  double min_unpatterned_gap_to_range = 3;
  double min_overflow_code = 1e20;  // Such as 1e30 or the largest float.
  double min_gap_to_step = 3;       // 9 is a code on a scale up to 6, and -1 on one from 2.
  // A scale's last point is common, unlike the largest value of a count.
  double min_scale_end_fraction = 0.03;
  std::size_t min_scale_end_row_count = 5;
  // A date at a year boundary needs a smaller gap than any other date.
  double min_boundary_gap_years = 10;
  double min_boundary_gap_to_tail = 2;
  double min_date_gap_years = 30;
  double min_date_gap_to_range = 10;
  double min_single_date_gap_years = 100;
  // These two bound the time of the comparisons with other columns.
  std::size_t max_compared_column_count = 64;
  std::size_t max_compared_row_count = 500;
  int min_coordinate_decimals = 3;  // Amounts of money have two.
  double min_origin_degrees = 3;    // The nearest land is 5 degrees from 0,0.
  // Positive pairs may be amounts. Those approach 0,0, relative to their median distance from it.
  double min_origin_distance_ratio = 0.5;
  double min_zero_overlap = 0.9;  // A real position may lie on the prime meridian.
};
constexpr SentinelValueParameters kSentinelValues;

constexpr double kSecondsPerYear = 365.25 * kSecondsPerDay;

struct NumberCount {
  double value;
  std::size_t count;
};

std::size_t sum_counts(std::span<const NumberCount> numbers) {
  std::size_t total = 0;
  for (const NumberCount& number : numbers) total += number.count;
  return total;
}

// Returns each dictionary id's number, or NaN.
std::vector<double> parse_dictionary(const RawColumn& column, const Field& field) {
  std::vector<double> numbers;
  numbers.reserve(column.texts.size());
  for (const std::string& text : column.texts)
    numbers.push_back(field.is_missing(text) ? kNaN : field.parse(text));
  return numbers;
}

// Whether `value` is a run of one high digit (88, -999.9), one of the three integers below a run of
// nines (97, 9998), or the limit of a binary type (255, -32768).
bool has_code_pattern(double value) {
  const double magnitude = std::abs(value);
  if (magnitude >= kSentinelValues.min_overflow_code) return true;
  const double fraction = magnitude - std::floor(magnitude);
  const std::string digits = fmt::format("{:.0f}", std::floor(magnitude));
  if (fraction > 0) {
    return digits.find_first_not_of('9') == std::string::npos &&
           (fraction > 0.89 || magnitude >= kSentinelValues.min_single_code);
  }
  for (const int bit_count : {8, 15, 16, 31, 32, 63}) {
    if (value == std::ldexp(1, bit_count) - 1 || value == -std::ldexp(1, bit_count)) return true;
  }
  return digits.size() > 1 && digits.back() >= '6' &&
         (digits.find_first_not_of('9') >= digits.size() - 1 ||
          digits.find_first_not_of(digits.back()) == std::string::npos);
}

// Whether the date is within two days of a new year, as the epochs and limits of calendars are.
bool is_year_boundary(double seconds) {
  const int month_index = get_month_index(seconds + (2 * kSecondsPerDay));
  return month_index % 12 == 0 && month_index != get_month_index(seconds - kSecondsPerDay);
}

bool is_single_digit(double value) { return std::abs(value) < 10 && value == std::floor(value); }

// The candidates at one end of a column, and their relation to the body.
class ColumnEnd {
 public:
  // Both spans are ascending and not empty.
  ColumnEnd(std::span<const NumberCount> candidates, std::span<const NumberCount> body)
      : candidates_(candidates),
        body_(body),
        is_upper_(candidates.front().value > body.back().value),
        row_count_(sum_counts(candidates)),
        body_row_count_(sum_counts(body)),
        range_(body.back().value - body.front().value),
        gap_(is_upper_ ? candidates.front().value - body.back().value
                       : body.front().value - candidates.back().value) {}

  [[nodiscard]] bool has_sentinel_numbers() const {
    if (are_all_candidates(has_code_pattern) && is_far()) {
      // A positive code is above the body: 99 below the years 1990 to 2020 is a year.
      return (is_upper_ ? candidates_.front().value > 0 : candidates_.back().value < 0) &&
             (row_count_ >= kSentinelValues.min_row_count ||
              std::abs(candidates_.front().value) >= kSentinelValues.min_single_code);
    }
    return row_count_ >= kSentinelValues.min_weak_row_count &&
           (is_upper_ ? is_digit_above_scale() : is_negative_code());
  }

  [[nodiscard]] bool has_sentinel_dates() const {
    const double gap_years = gap_ / kSecondsPerYear;
    // In annual data a year boundary is no evidence.
    const bool is_boundary =
        are_all_candidates(is_year_boundary) &&
        !(is_year_boundary(body_.front().value) && is_year_boundary(body_.back().value));
    if (is_boundary) {
      return gap_years >= (row_count_ >= kSentinelValues.min_row_count
                               ? kSentinelValues.min_boundary_gap_years
                               : kSentinelValues.min_single_date_gap_years) &&
             gap_ >= kSentinelValues.min_boundary_gap_to_tail * compute_tail_width();
    }
    return candidates_.size() == 1 && row_count_ >= kSentinelValues.min_weak_row_count &&
           gap_years >= kSentinelValues.min_date_gap_years &&
           gap_ >= kSentinelValues.min_date_gap_to_range * range_;
  }

 private:
  [[nodiscard]] bool are_all_candidates(bool (*predicate)(double)) const {
    return std::ranges::all_of(candidates_, predicate, &NumberCount::value);
  }

  // Index 0 is the body's value nearest to the candidates.
  [[nodiscard]] const NumberCount& get_from_edge(std::size_t index) const {
    return body_[is_upper_ ? body_.size() - 1 - index : index];
  }

  [[nodiscard]] double compute_tail_width() const {
    std::size_t index = 0;
    for (std::size_t count = get_from_edge(0).count;
         divide_or_zero(count, body_row_count_) < kSentinelValues.tail_fraction;)
      count += get_from_edge(++index).count;
    return std::abs(get_from_edge(0).value - get_from_edge(index).value);
  }

  [[nodiscard]] double compute_min_step() const {
    double step = kInfinity;
    for (std::size_t i = 1; i < body_.size(); ++i)
      step = std::min(step, body_[i].value - body_[i - 1].value);
    return step;
  }

  [[nodiscard]] bool is_far() const {
    return gap_ >= kSentinelValues.min_gap_to_range * range_ &&
           gap_ >= kSentinelValues.min_gap_to_tail * compute_tail_width();
  }

  // 9, or 8 and 9, above a scale of consecutive integers.
  [[nodiscard]] bool is_digit_above_scale() const {
    const std::size_t end_count = get_from_edge(0).count;
    return candidates_.back().value == 9 && are_all_candidates(is_single_digit) &&
           candidates_.front().value == static_cast<double>(10 - candidates_.size()) &&
           gap_ >= kSentinelValues.min_gap_to_step &&
           range_ + 1 == static_cast<double>(body_.size()) && compute_min_step() == 1 &&
           end_count >= kSentinelValues.min_scale_end_row_count &&
           divide_or_zero(end_count, body_row_count_) >= kSentinelValues.min_scale_end_fraction;
  }

  // The only negative values of a column.
  [[nodiscard]] bool is_negative_code() const {
    if (body_.front().value < 0 || candidates_.back().value >= 0) return false;
    if (are_all_candidates(has_code_pattern)) return row_count_ < body_row_count_;
    if (are_all_candidates(
            [](double value) { return is_single_digit(value) || has_code_pattern(value); })) {
      // The lowest values of an integer measurement are sparse too, but are not more frequent than
      // their neighbors.
      return gap_ >= kSentinelValues.min_gap_to_step * compute_min_step() &&
             (gap_ >= range_ || row_count_ > get_from_edge(0).count + get_from_edge(1).count);
    }
    return candidates_.size() == 1 && is_far() &&
           gap_ >= kSentinelValues.min_unpatterned_gap_to_range * range_;
  }

  std::span<const NumberCount> candidates_;
  std::span<const NumberCount> body_;
  bool is_upper_;
  std::size_t row_count_;
  std::size_t body_row_count_;
  double range_;
  double gap_;
};

// Returns the distinct numbers in ascending order. Returns none if neither extreme can be a
// sentinel, which avoids sorting most columns.
std::vector<NumberCount> count_distinct_numbers(const RawColumn& column, const Field& field,
                                                std::span<const double> numbers) {
  const std::vector<std::size_t> counts = column.count_rows_by_id();
  std::vector<NumberCount> cells;
  for (std::size_t id = 0; id < counts.size(); ++id) {
    if (counts[id] > 0 && std::isfinite(numbers[id])) cells.push_back({numbers[id], counts[id]});
  }
  if (cells.empty()) return {};
  const auto is_candidate = [&](const NumberCount& cell) {
    if (field.date_format) return cell.count > 1 || is_year_boundary(cell.value);
    return has_code_pattern(cell.value) || cell.value == 9 ||
           (cell.value < 0 && (cell.count > 1 || is_single_digit(cell.value)));
  };
  const auto [low, high] = std::ranges::minmax(cells, {}, &NumberCount::value);
  if (!is_candidate(low) && !is_candidate(high)) return {};
  std::ranges::sort(cells, {}, &NumberCount::value);
  std::vector<NumberCount> distinct;
  for (const NumberCount& cell : cells) {
    if (distinct.empty() || distinct.back().value != cell.value)
      distinct.push_back({cell.value, 0});
    distinct.back().count += cell.count;
  }
  return distinct;
}

// Returns the largest set of values at the two ends of `numbers` that are sentinels.
std::vector<double> select_isolated_ends(std::span<const NumberCount> numbers, bool is_date) {
  std::vector<double> values;
  for (std::size_t low = 0; low <= kSentinelValues.max_code_count; ++low) {
    for (std::size_t high = 0; high <= kSentinelValues.max_code_count; ++high) {
      if (low + high <= values.size() || low + high + 2 > numbers.size()) continue;
      const auto body = numbers.subspan(low, numbers.size() - low - high);
      const auto is_isolated = [&](std::span<const NumberCount> candidates) {
        if (candidates.empty()) return true;
        const ColumnEnd end(candidates, body);
        return is_date ? end.has_sentinel_dates() : end.has_sentinel_numbers();
      };
      if (sum_counts(body) < kSentinelValues.min_body_row_count ||
          !is_isolated(numbers.first(low)) || !is_isolated(numbers.last(high)))
        continue;
      values.clear();
      for (const NumberCount& number : numbers.first(low)) values.push_back(number.value);
      for (const NumberCount& number : numbers.last(high)) values.push_back(number.value);
    }
  }
  return values;
}

// The rows in which a column has a candidate, and those in which it has another number.
struct CandidateRows {
  std::vector<std::size_t> candidate;
  std::vector<std::size_t> body;
};

CandidateRows split_rows(const RawColumn& column, std::span<const double> numbers,
                         std::span<const double> candidates) {
  CandidateRows rows;
  for (std::size_t row = 0; row < column.ids.size(); ++row) {
    const double number = numbers[column.ids[row]];
    if (std::isnan(number)) continue;
    (std::ranges::contains(candidates, number) ? rows.candidate : rows.body).push_back(row);
  }
  return rows;
}

void downsample_rows(std::vector<std::size_t>& rows) {
  std::erase_if(rows, [size = rows.size()](std::size_t row) {
    return mix_hash(row) % size >= kSentinelValues.max_compared_row_count;
  });
}

// Whether `column` is also far above its range in the candidate rows, as the total of an order of
// 999 items is.
bool is_extreme_in_rows(const RawColumn& column, const Field& field, const CandidateRows& rows) {
  const auto parse_rows = [&](std::span<const std::size_t> indices) {
    std::vector<double> values;
    for (const std::size_t row : indices) {
      const double value = field.parse(column.texts[column.ids[row]]);
      if (!std::isnan(value)) values.push_back(value);
    }
    return values;
  };
  const double median = compute_quantile(parse_rows(rows.candidate), 0.5);
  if (std::isnan(median) || median == 9 || has_code_pattern(median)) return false;
  const std::vector<double> body = parse_rows(rows.body);
  if (body.empty()) return false;
  const auto [low, high] = std::ranges::minmax(body);
  return high > low && median - high > high - low;
}

// Whether another column shows that the positive `candidates` are real: it is extreme in their
// rows, or it is a key that determines them like every other value, as a product does its price.
bool is_confirmed_by_other_column(const RawTable& table, const Schema& schema, std::size_t column,
                                  std::span<const double> numbers,
                                  std::span<const double> candidates) {
  const RawColumn& raw = table.columns[column];
  CandidateRows rows = split_rows(raw, numbers, candidates);
  downsample_rows(rows.candidate);
  downsample_rows(rows.body);
  std::vector<std::uint8_t> is_in_body;
  for (const double number : numbers)
    is_in_body.push_back(std::isnan(number) || std::ranges::contains(candidates, number) ? 0 : 1);
  for (std::size_t c = 0; c < std::min(schema.size(), kSentinelValues.max_compared_column_count);
       ++c) {
    if (c == column) continue;
    const RawColumn& other = table.columns[c];
    if (schema[c].is_numeric()) {
      if (schema[c].number_format && is_extreme_in_rows(other, schema[c], rows)) return true;
    } else if (is_predictive_of_rows(other, schema[c], rows.candidate, rows.body) &&
               is_determined_by_key(raw, is_in_body, group_rows_by_key(other, schema[c]))) {
      return true;
    }
  }
  return false;
}

// A column that has zeros, and the precision and range of a latitude or a longitude.
struct Coordinate {
  std::size_t column;
  std::vector<double> numbers;  // By dictionary id.
  CandidateRows rows;
};

bool is_unknown_position(const RawTable& table, const Coordinate& first, const Coordinate& second) {
  const auto get_number = [&](const Coordinate& coordinate, std::size_t row) {
    return coordinate.numbers[table.columns[coordinate.column].ids[row]];
  };
  const auto has_common_zeros = [&](const Coordinate& source, const Coordinate& target) {
    std::size_t zero_count = 0;
    std::size_t observed_count = 0;
    for (const std::size_t row : source.rows.candidate) {
      zero_count += get_number(target, row) == 0 ? 1 : 0;
      observed_count += std::isnan(get_number(target, row)) ? 0 : 1;
    }
    return zero_count >= kSentinelValues.min_row_count &&
           divide_or_zero(zero_count, observed_count) >= kSentinelValues.min_zero_overlap;
  };
  if (!has_common_zeros(first, second) || !has_common_zeros(second, first)) return false;
  std::vector<double> distances;
  bool has_negative_value = false;
  for (const std::size_t row : first.rows.body) {
    const double x = get_number(first, row);
    const double y = get_number(second, row);
    if (std::isnan(y)) continue;
    distances.push_back(std::hypot(x, y));
    has_negative_value = has_negative_value || x < 0 || y < 0;
    if (distances.back() < kSentinelValues.min_origin_degrees ||
        std::min(std::abs(x), std::abs(y)) > 90)
      return false;
  }
  return distances.size() >= kSentinelValues.min_body_row_count &&
         (has_negative_value ||
          std::ranges::min(distances) >=
              kSentinelValues.min_origin_distance_ratio * compute_quantile(distances, 0.5));
}

// Whether a label predicts the zeros, as "off" does those of a machine's readings.
bool has_explained_zeros(const RawTable& table, const Schema& schema, const CandidateRows& rows) {
  for (std::size_t c = 0; c < std::min(schema.size(), kSentinelValues.max_compared_column_count);
       ++c) {
    if (!schema[c].is_numeric() && !schema[c].has_unique_values() &&
        is_predictive_of_rows(table.columns[c], schema[c], rows.candidate, rows.body))
      return true;
  }
  return false;
}

}  // namespace

std::vector<double> find_isolated_values(const RawTable& table, const Schema& schema,
                                         std::size_t column) {
  const Field& field = schema[column];
  if (field.date_format && !field.date_format->has('Y') && !field.date_format->has('y')) return {};
  const std::vector<double> numbers = parse_dictionary(table.columns[column], field);
  std::vector<double> values = select_isolated_ends(
      count_distinct_numbers(table.columns[column], field, numbers), field.date_format.has_value());
  if (field.date_format) return values;
  const auto positive_values =
      std::ranges::subrange(std::ranges::upper_bound(values, 0.0), values.end());
  if (!positive_values.empty() &&
      is_confirmed_by_other_column(table, schema, column, numbers, positive_values))
    values.erase(positive_values.begin(), values.end());
  return values;
}

std::vector<std::size_t> find_zero_coordinate_columns(const RawTable& table, const Schema& schema) {
  constexpr std::array kZero{0.0};
  std::vector<Coordinate> coordinates;
  for (std::size_t c = 0;
       c < schema.size() && coordinates.size() < kSentinelValues.max_compared_column_count; ++c) {
    const Field& field = schema[c];
    const auto is_zero = [&](const std::string& text) {
      return text.find_first_of("123456789") == std::string::npos && field.parse(text) == 0;
    };
    if (field.kind != LogicalType::number || !field.number_format ||
        field.number_format->max_decimals < kSentinelValues.min_coordinate_decimals ||
        std::ranges::none_of(table.columns[c].texts, is_zero))
      continue;
    std::vector<double> numbers = parse_dictionary(table.columns[c], field);
    if (std::ranges::any_of(numbers, [](double number) { return std::abs(number) > 180; }))
      continue;
    CandidateRows rows = split_rows(table.columns[c], numbers, kZero);
    coordinates.push_back({c, std::move(numbers), std::move(rows)});
  }
  std::vector<std::size_t> columns;
  for (auto first = coordinates.begin(); first != coordinates.end(); ++first) {
    const auto is_paired = [&](const Coordinate& second) {
      return second.column != first->column && is_unknown_position(table, *first, second);
    };
    if (std::ranges::any_of(coordinates, is_paired) &&
        !has_explained_zeros(table, schema, first->rows))
      columns.push_back(first->column);
  }
  return columns;
}

}  // namespace cellfill
