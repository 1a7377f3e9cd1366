#include "sources/lookup/hashed_lake_column.h"

#include <cmath>
#include <ranges>

#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {

constexpr std::size_t kDateFormatSampleCount = 200;

HashedLakeColumn hash_lake_dates(const Relation& relation, std::size_t column, DayOrder order) {
  std::vector<ValueCount> cells;
  for (const Line& row :
       relation.rows | std::views::stride((relation.rows.size() / kDateFormatSampleCount) + 1)) {
    if (!trim(row[column]).empty()) cells.push_back({trim(row[column]), 1});
  }
  HashedLakeColumn result;
  const std::optional<DateGuess> guess = guess_date_format(cells, order);
  if (!guess) return result;
  for (const Line& row : relation.rows) {
    const double seconds = guess->format.parse(trim(row[column]));
    result.add_hash(std::isnan(seconds) ? 0 : hash_number(seconds));
    result.has_times = result.has_times || std::abs(std::fmod(seconds, kSecondsPerDay)) > 0;
  }
  return result;
}

HashedLakeColumn hash_lake_cells(const Relation& relation, std::size_t column, KeyPart::Form form) {
  HashedLakeColumn result;
  bool has_only_integers = true;
  for (const Line& row : relation.rows) {
    const std::string_view cell = std::string_view(row[column]).substr(0, row[column].find('\n'));
    result.add_hash(form == KeyPart::Form::name ? hash_entity_name(cell) : hash_number_key(cell));
    if (form == KeyPart::Form::name || result.hashes.back() == 0) continue;
    const auto number = scan_number(trim(cell), '.');
    has_only_integers = has_only_integers && number && number->value == std::round(number->value);
    if (!has_only_integers) continue;
    result.min_number = std::min(result.min_number, number->value);
    result.max_number = std::max(result.max_number, number->value);
  }
  if (!has_only_integers) result.max_number = kNaN;
  return result;
}

}  // namespace cellfill
