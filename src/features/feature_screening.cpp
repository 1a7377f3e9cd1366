#include "features/feature_screening.h"

#include <array>
#include <limits>

#include "base/numeric.h"
#include "base/parallel.h"
#include "base/random.h"
#include "table/label_encoder.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct ScreeningParameters {
  std::size_t max_unscreened_column_count = 64;  // Learners can afford this many features.
  std::size_t selected_count = 48;
  // Additional columns reserved for keys and free text, whose association a few bins understate.
  std::size_t high_cardinality_count = 16;
  std::size_t max_categorical_count = 21;  // More than three values per bin is high cardinality.
  std::size_t sample_row_count = 1000;     // About 20 rows per cell of a contingency table.
  std::uint8_t bin_count = 7;              // One more bin contains the missing cells.
  std::size_t max_word_count = 32;         // Per cell; bounds the cost of long text.
  // If scoring every column would read more cells than this, a first pass reads only as many rows
  // as fit, and keeps first_pass_multiplier times the final number of columns.
  std::size_t max_cell_count = 2'500'000;
  std::size_t first_pass_multiplier = 16;
  std::size_t min_first_pass_row_count = 100;  // Two rows per cell of a contingency table.
};
constexpr ScreeningParameters kScreening;
constexpr std::uint8_t kMissingBin = kScreening.bin_count;

std::vector<std::uint8_t> bin_by_quantile(const Column& column, std::span<const RowIndex> rows) {
  std::vector<double> sorted_values;
  for (const RowIndex row : rows) sorted_values.push_back(column.get_number(row));
  std::ranges::sort(sorted_values);
  std::vector<std::uint8_t> bins;
  for (const RowIndex row : rows) {
    const auto rank =
        std::ranges::lower_bound(sorted_values, column.get_number(row)) - sorted_values.begin();
    bins.push_back(kScreening.bin_count * rank / rows.size());
  }
  return bins;
}

// Bins each cell by the MinHash of its words, so that cells with common words tend to have the same
// bin, within a column and across columns. Words that occur in most rows are ignored.
std::vector<std::uint8_t> bin_by_min_hash(const Column& column, std::span<const RowIndex> rows) {
  std::vector<std::vector<std::uint64_t>> word_hashes(rows.size());
  HashMap<std::size_t> word_counts;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string_view text = column.get_text(rows[i]);
    for (const Word word : tokenize_words(text)) {
      if (word_hashes[i].size() == kScreening.max_word_count) break;
      ++word_counts[word_hashes[i].emplace_back(hash_text(normalize_text(word.get_text(text))))];
    }
  }
  std::vector<std::uint8_t> bins;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::vector<std::uint64_t>& hashes = word_hashes[i];
    std::erase_if(hashes, [&](std::uint64_t hash) { return 2 * word_counts[hash] > rows.size(); });
    bins.push_back((hashes.empty() ? column.get_key(rows[i]) : std::ranges::min(hashes)) %
                   kScreening.bin_count);
  }
  return bins;
}

// Returns Pearson's chi-square statistic of two binned columns on the rows at `sample_indices`, as
// a z-score under independence.
double compute_association(std::span<const std::uint8_t> a, std::span<const std::uint8_t> b,
                           std::span<const std::size_t> sample_indices) {
  constexpr std::size_t bin_count = kScreening.bin_count;
  static_assert(kScreening.sample_row_count <= std::numeric_limits<std::uint16_t>::max());
  std::array<std::array<std::uint16_t, bin_count + 1>, bin_count + 1> counts{};
  for (const std::size_t i : sample_indices) ++counts[a[i]][b[i]];
  std::array<double, bin_count> a_totals{};
  std::array<double, bin_count> b_totals{};
  for (std::size_t i = 0; i < bin_count; ++i) {
    for (std::size_t j = 0; j < bin_count; ++j) {
      a_totals[i] += counts[i][j];
      b_totals[j] += counts[i][j];
    }
  }
  double sum = 0;
  for (std::size_t i = 0; i < bin_count; ++i) {
    for (std::size_t j = 0; j < bin_count; ++j)
      sum += square(counts[i][j]) / std::max(1.0, a_totals[i] * b_totals[j]);
  }
  const auto count_free_bins = [](const auto& totals) {
    return static_cast<double>(std::ssize(totals) - std::ranges::count(totals, 0) - 1);
  };
  const double degrees_of_freedom =
      std::max(1.0, count_free_bins(a_totals) * count_free_bins(b_totals));
  return ((compute_sum(a_totals) * (sum - 1)) - degrees_of_freedom) /
         std::sqrt(2 * degrees_of_freedom);
}

}  // namespace

FeatureScreener::FeatureScreener(const Table& table) : column_count_(table.get_column_count()) {
  if (column_count_ <= kScreening.max_unscreened_column_count) return;
  Random random(0);
  std::vector<RowIndex> sample =
      random.sample(make_index_range<RowIndex>(table.get_row_count()), kScreening.sample_row_count);
  random.shuffle(sample);  // The first pass reads a prefix.
  columns_.resize(column_count_);
  parallel_for(column_count_,
               [&](std::size_t i) { columns_[i] = discretize_column(table[i], sample); });
}

FeatureScreener::BinnedColumn FeatureScreener::discretize_column(const Column& column,
                                                                 std::span<const RowIndex> sample) {
  std::vector<RowIndex> observed_rows(sample.begin(), sample.end());
  std::erase_if(observed_rows, [&](RowIndex row) { return !column.is_observed(row); });
  const LabelEncoder labels(column, observed_rows);
  const bool is_numeric = column.get_field().is_numeric();
  BinnedColumn binned{.is_high_cardinality =
                          !is_numeric && labels.size() > kScreening.max_categorical_count};
  std::vector<std::uint8_t> observed_bins;
  if (binned.is_high_cardinality) {
    observed_bins = bin_by_min_hash(column, observed_rows);
  } else if (is_numeric && labels.size() > kScreening.bin_count) {
    observed_bins = bin_by_quantile(column, observed_rows);
  } else {
    for (const RowIndex row : observed_rows)
      observed_bins.push_back(labels.find(column.get_key(row)) % kScreening.bin_count);
  }
  auto next_bin = observed_bins.begin();
  for (const RowIndex row : sample)
    binned.bins.push_back(column.is_observed(row) ? *next_bin++ : kMissingBin);
  return binned;
}

std::vector<std::size_t> FeatureScreener::select_top_columns(
    std::size_t target_column, std::span<const std::size_t> candidates,
    std::span<const std::size_t> sample_indices, std::size_t multiplier) const {
  std::vector<std::pair<double, std::size_t>> scores;
  std::vector<std::pair<double, std::size_t>> reserved_scores;
  for (const std::size_t column : candidates) {
    scores.emplace_back(
        compute_association(columns_[target_column].bins, columns_[column].bins, sample_indices),
        column);
    if (columns_[column].is_high_cardinality) reserved_scores.push_back(scores.back());
  }
  keep_top_k(reserved_scores, multiplier * kScreening.high_cardinality_count, std::greater());
  std::erase_if(scores, [&](const auto& score) {
    return columns_[score.second].is_high_cardinality && score >= reserved_scores.back();
  });
  keep_top_k(scores, multiplier * kScreening.selected_count, std::greater());
  scores.append_range(reserved_scores);
  std::vector<std::size_t> selected_columns;
  for (const auto& [score, column] : scores) selected_columns.push_back(column);
  std::ranges::sort(selected_columns);
  return selected_columns;
}

std::vector<std::size_t> FeatureScreener::select_columns(std::size_t target_column) const {
  std::vector<std::size_t> candidates = make_index_range(column_count_);
  std::erase(candidates, target_column);
  if (columns_.empty()) return candidates;

  const std::vector<std::uint8_t>& target_bins = columns_[target_column].bins;
  std::vector<std::size_t> sample_indices = make_index_range(target_bins.size());
  std::erase_if(sample_indices, [&](std::size_t i) { return target_bins[i] == kMissingBin; });
  const std::size_t first_pass_row_count =
      std::max(kScreening.min_first_pass_row_count, kScreening.max_cell_count / column_count_);
  if (first_pass_row_count < sample_indices.size()) {
    candidates = select_top_columns(target_column, candidates,
                                    std::span(sample_indices).first(first_pass_row_count),
                                    kScreening.first_pass_multiplier);
  }
  return select_top_columns(target_column, candidates, sample_indices, 1);
}

}  // namespace cellfill
