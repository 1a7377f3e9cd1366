#include "table/distinct_spellings.h"

#include <algorithm>
#include <array>

#include "text/unicode.h"

namespace cellfill {
namespace {

struct SpellingParameters {
  std::size_t max_sample_row_count = 200;       // Per spelling; enough to measure the overlap.
  std::size_t max_tested_pair_count = 2000;     // Per column; bounds the time.
  std::size_t max_compared_column_count = 256;  // Keeps the time linear in the column count.
  std::size_t min_range_row_count = 5;          // Smaller samples have disjoint ranges by chance.
  double max_overlap_fraction = 0.1;            // Tolerates a few mislabeled rows.
};
constexpr SpellingParameters kSpellings;

struct SpellingRows {
  std::string_view text;
  std::vector<std::size_t> rows;
};
using SpellingPair = std::array<const SpellingRows*, 2>;

// Whether the values of `other` repeat within each spelling and almost never occur with both.
bool is_separated_by_key(const RawColumn& other, const SpellingPair& pair) {
  std::array<HashMap<std::size_t>, 2> counts;
  for (const std::size_t side : {0, 1}) {
    for (const std::size_t row : pair[side]->rows) {
      if (other.ids[row] != 0) ++counts[side][mix_hash(other.ids[row])];
    }
  }
  return std::ranges::all_of(std::array{0, 1}, [&](std::size_t side) {
    std::size_t repeated_count = 0;
    std::size_t overlap_count = 0;
    std::size_t row_count = 0;
    for (const auto& [key, count] : counts[side]) {
      row_count += count;
      if (count > 1) repeated_count += count;
      if (counts[1 - side].contains(key)) overlap_count += count;
    }
    return repeated_count > 0 && 2 * repeated_count >= pair[side]->rows.size() &&
           divide_or_zero(overlap_count, row_count) <= kSpellings.max_overlap_fraction;
  });
}

// Whether the numbers of `other` lie in disjoint ranges for the two spellings.
bool is_separated_by_range(const RawColumn& other, const Field& field, const SpellingPair& pair) {
  std::array<std::vector<double>, 2> values;
  for (const std::size_t side : {0, 1}) {
    for (const std::size_t row : pair[side]->rows) {
      const double value = field.parse(other.texts[other.ids[row]]);
      if (!std::isnan(value)) values[side].push_back(value);
    }
    if (values[side].size() < kSpellings.min_range_row_count) return false;
  }
  const auto is_below = [&](std::size_t side) {
    return compute_quantile(values[side], 1 - (kSpellings.max_overlap_fraction / 2)) <
           compute_quantile(values[1 - side], kSpellings.max_overlap_fraction / 2);
  };
  return is_below(0) || is_below(1);
}

bool is_separated(const RawTable& table, const Schema& schema, std::size_t column,
                  const SpellingPair& pair) {
  for (std::size_t other = 0; other < std::min(schema.size(), kSpellings.max_compared_column_count);
       ++other) {
    if (other == column) continue;
    const RawColumn& cells = table.columns[other];
    if (is_separated_by_key(cells, pair)) return true;
    if (schema[other].is_numeric() && is_separated_by_range(cells, schema[other], pair))
      return true;
  }
  return false;
}

}  // namespace

std::vector<ValueHash> find_distinct_spellings(const RawTable& table, const Schema& schema,
                                               std::size_t column) {
  const RawColumn& cells = table.columns[column];
  const Field& field = schema[column];
  const std::vector<std::size_t> counts = cells.count_rows_by_id();
  std::vector<std::pair<ValueHash, std::uint32_t>> repeated_ids;
  for (std::uint32_t id = 0; id < counts.size(); ++id) {
    if (counts[id] > 1 && !field.is_missing(cells.texts[id]))
      repeated_ids.emplace_back(field.hash_value(cells.texts[id]), id);
  }
  std::ranges::sort(repeated_ids);
  if (std::ranges::adjacent_find(repeated_ids, {}, &std::pair<ValueHash, std::uint32_t>::first) ==
      repeated_ids.end())
    return {};

  std::vector<SpellingRows> spellings(counts.size());
  for (std::size_t row = 0; row < cells.ids.size(); ++row) {
    const std::uint32_t id = cells.ids[row];
    spellings[id].text = trim(cells.texts[id]);
    if (mix_hash(row) % counts[id] < kSpellings.max_sample_row_count)
      spellings[id].rows.push_back(row);
  }
  std::vector<ValueHash> keys;
  std::size_t tested_count = 0;
  for (std::size_t i = 0;
       i < repeated_ids.size() && tested_count < kSpellings.max_tested_pair_count; ++i) {
    const auto [key, id] = repeated_ids[i];
    for (std::size_t j = i + 1; j < repeated_ids.size() && repeated_ids[j].first == key; ++j) {
      const SpellingPair pair{&spellings[id], &spellings[repeated_ids[j].second]};
      if (pair[0]->text == pair[1]->text || (!keys.empty() && keys.back() == key)) continue;
      ++tested_count;
      if (is_separated(table, schema, column, pair)) keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace cellfill
