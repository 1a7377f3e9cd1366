#include "sources/patterns/span_search.h"

#include <algorithm>

#include "base/random.h"
#include "ml/matrix.h"
#include "text/entity_keys.h"

namespace cellfill {
namespace {

struct SpanSearchParameters {
  std::size_t sample_row_count = 400;  // Enough to detect `min_gain_fraction`.
  std::size_t early_exit_index = 100;  // A column without gain at this sample row is skipped.
  // A column's gain is the number of sample rows in which it contains their own value, minus the
  // number in which it contains another row's. These three minima exclude random matches.
  double min_gain = 2;
  double min_gain_fraction = 0.03;  // Of the sample rows.
  double min_relative_gain = 0.1;   // Of the best column's gain.
  // The time is proportional to the number of columns and to the number of words in a span.
  std::size_t max_column_count = 3;
  std::size_t max_word_count = 8;
  double word_count_quantile = 0.98;       // Ignores unusually long values.
  std::size_t frequency_row_count = 5000;  // Bounds the size of the stored WordCounts.
};
constexpr SpanSearchParameters kSpanSearch;

// Whether the target's values occur in the accented cells of the selected columns more often
// without their accents than with them.
bool is_spelled_without_accents(const TrainingData& data, const SpanSearch& search,
                                std::span<const RowIndex> rows) {
  int vote_sum = 0;
  for (const RowIndex row : rows) {
    for (const std::size_t column : search.columns) {
      const std::string_view cell = data.table[column].get_text(row);
      if (std::ranges::all_of(cell, [](unsigned char c) { return c < 0x80; })) continue;
      const std::string_view value = data.get_target().get_text(row);
      const std::uint64_t hash = hash_span_content(value);
      const auto contains_value = [&](bool ignores_accents) {
        return std::ranges::contains(
                   hash_span_contents(cell, {search.max_word_count, ignores_accents}), hash)
                   ? 1
                   : 0;
      };
      vote_sum += contains_value(true) - contains_value(false);
    }
  }
  return vote_sum >= kSpanSearch.min_gain;
}

}  // namespace

std::string SpanSearch::format_value(std::string_view text) const {
  std::string result(text);
  if (removes_accents) result = remove_accents(std::move(result));
  for (char& c : result) {
    if (!is_ascii_letter(c) || letter_case == Case::mixed) continue;
    c = static_cast<char>(letter_case == Case::upper ? c & ~0x20 : c | 0x20);
  }
  return result;
}

SpanSearch plan_span_search(const TrainingData& data) {
  const std::vector<RowIndex> rows =
      Random(data.seed).sample(data.observed_rows, kSpanSearch.sample_row_count);
  SpanSearch search{.uses_all_features = true};
  std::vector<double> word_counts;
  std::vector<std::uint64_t> value_hashes;
  bool has_upper = false;
  bool has_lower = false;
  for (const RowIndex row : rows) {
    const std::string_view text = data.get_target().get_text(row);
    word_counts.push_back(static_cast<double>(tokenize_words(text).size()));
    value_hashes.push_back(hash_span_content(text));
    has_upper = has_upper || std::ranges::any_of(text, [](char c) { return c >= 'A' && c <= 'Z'; });
    has_lower = has_lower || std::ranges::any_of(text, [](char c) { return c >= 'a' && c <= 'z'; });
  }
  if (has_upper != has_lower)
    search.letter_case = has_upper ? SpanSearch::Case::upper : SpanSearch::Case::lower;
  search.max_word_count = std::min(
      kSpanSearch.max_word_count,
      static_cast<std::size_t>(compute_quantile(word_counts, kSpanSearch.word_count_quantile)) + 1);

  std::vector<SparseEntry> gains;
  std::vector<std::size_t> span_counts(data.table.get_column_count());
  for (const std::size_t column : data.feature_columns) {
    if (data.table[column].get_field().is_numeric()) continue;
    double gain = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto hashes =
          hash_span_contents(data.table[column].get_text(rows[i]), search.get_span_options());
      const auto count_match = [&](std::size_t index) {
        return std::ranges::contains(hashes, value_hashes[index]) ? 1 : 0;
      };
      gain += count_match(i) - count_match((i + (rows.size() / 2)) % rows.size());
      span_counts[column] += hashes.size();
      if (i == kSpanSearch.early_exit_index && gain <= 0) break;
    }
    if (gain >= kSpanSearch.min_gain &&
        divide_or_zero(gain, rows.size()) >= kSpanSearch.min_gain_fraction)
      gains.push_back({static_cast<std::uint32_t>(column), static_cast<float>(gain)});
  }
  keep_top_k(gains, kSpanSearch.max_column_count, has_greater_weight);
  for (const auto [column, gain] : gains) {
    if (gain < kSpanSearch.min_relative_gain * gains[0].value) break;
    search.columns.push_back(column);
    search.spans_per_row += (span_counts[column] / rows.size()) + 1;
  }
  if (search.columns.empty()) return search;

  const auto counted_rows =
      Random(data.seed).sample(data.observed_rows, kSpanSearch.frequency_row_count);
  search.removes_accents = is_spelled_without_accents(data, search, counted_rows);
  WordCounts counts;
  for (const RowIndex row : counted_rows) {
    for (const std::size_t column : search.columns)
      counts.add_cell(data.table[column].get_text(row));
  }
  search.counts = std::make_shared<const WordCounts>(std::move(counts));
  return search;
}

}  // namespace cellfill
