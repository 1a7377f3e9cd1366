#include "validation/amputation.h"

#include "base/random.h"
#include "table/label_encoder.h"

namespace cellfill {
namespace {

// The cells with the highest score are masked. A score is a percentile rank plus uniform noise.
struct AmputationParameters {
  double noise_scale = 0.7;        // Under MAR, rows with a moderate rank can also be masked.
  double mnar_noise_scale = 1e-9;  // Under MNAR, noise only breaks ties.
};
constexpr AmputationParameters kAmputation;

// Returns each row's rank in [0, 1], by value if `column` is numeric and otherwise by rarity.
// A missing cell has rank 0.5.
std::vector<double> compute_percentile_ranks(const Column& column) {
  const std::vector<RowIndex> rows = column.get_observed_rows();
  const LabelEncoder labels(column, rows);
  std::vector<double> values;
  for (const RowIndex row : rows)
    values.push_back(column.get_field().is_numeric() ? column.get_number(row)
                                                     : labels.find(column.get_key(row)));
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  std::vector<double> ranks(column.size(), 0.5);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [first, last] = std::ranges::equal_range(sorted, values[i]);
    ranks[rows[i]] =
        divide_or_zero((first - sorted.begin()) + (last - sorted.begin()), 2 * rows.size());
  }
  return ranks;
}

}  // namespace

Table ampute_cells(const Table& table, std::span<const std::size_t> targets,
                   EvaluateOptions::Mechanism mechanism, double rate, std::uint64_t seed) {
  using enum EvaluateOptions::Mechanism;
  Table masked_table = table;
  for (const std::size_t target : targets) {
    Random random(combine_hashes(seed, target));
    std::vector<double> mask_scores(table.get_row_count());
    if (mechanism == mnar) mask_scores = compute_percentile_ranks(table[target]);
    if (mechanism == mar && table.get_column_count() > 1) {
      mask_scores = compute_percentile_ranks(
          table[(target + 1 + random.next_index(table.get_column_count() - 1)) %
                table.get_column_count()]);
    }
    for (double& score : mask_scores)
      score += random.next_uniform() *
               (mechanism == mnar ? kAmputation.mnar_noise_scale : kAmputation.noise_scale);
    std::vector<RowIndex> rows = table[target].get_observed_rows();
    const auto count = static_cast<std::size_t>(std::ceil(rate * static_cast<double>(rows.size())));
    keep_top_k(rows, count,
               [&](RowIndex a, RowIndex b) { return mask_scores[a] > mask_scores[b]; });
    for (const RowIndex row : rows) masked_table.columns[target].mask_cell(row);
  }
  return masked_table;
}

}  // namespace cellfill
