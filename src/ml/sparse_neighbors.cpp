#include "ml/sparse_neighbors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "ml/top_entries.h"

namespace cellfill {
namespace {

struct SparseSearchParameters {
  std::size_t max_posting_count = 800;  // Bounds the cost of a query.
  // Rows rescored per result, since partial sums can misrank them. Part of the stored feature
  // definition: a saved model's neighbors depend on it.
  std::size_t rescore_factor = 2;
};
constexpr SparseSearchParameters kSparseSearch;

// Sorts `keys`, after it drops most of those that come after `max_posting_count` postings. The
// upper 32 bits of a key are its posting count.
void sort_rarest_features(std::vector<std::uint64_t>& keys, std::size_t max_posting_count) {
  std::array<std::size_t, 33> posting_counts{};  // By the bit width of a feature's posting count.
  for (const std::uint64_t key : keys) posting_counts[std::bit_width(key >> 32)] += key >> 32;
  std::size_t max_width = 0;
  for (std::size_t sum = 0; max_width < 31 && sum < max_posting_count;)
    sum += posting_counts[++max_width];
  std::size_t size = 0;
  for (const std::uint64_t key : keys) {
    keys[size] = key;
    size += (key >> 32) >> max_width == 0 ? 1 : 0;
  }
  keys.resize(size);
  std::ranges::sort(keys);
}

// Sets each candidate's value to the dot product of its row and `dense_query`. Several rows are
// summed together, since one sum is bound by the latency of its additions.
void rescore_rows(const SparseMatrix& rows, std::span<const float> dense_query,
                  std::span<SparseEntry> candidates) {
  constexpr std::size_t group_size = 4;
  for (std::size_t first = 0; first < candidates.size(); first += group_size) {
    std::array<SparseRow, group_size> group;
    for (std::size_t g = 0; g < group_size; ++g)
      group[g] = rows[candidates[std::min(first + g, candidates.size() - 1)].index];
    const std::size_t common_size = std::ranges::min(group, {}, &SparseRow::size).size();
    std::array<float, group_size> sums{};
    for (std::size_t i = 0; i < common_size; ++i) {
      for (std::size_t g = 0; g < group_size; ++g)
        sums[g] += dense_query[group[g][i].index] * group[g][i].value;
    }
    for (std::size_t g = 0; g < std::min(group_size, candidates.size() - first); ++g) {
      for (const auto [feature, weight] : group[g].subspan(common_size))
        sums[g] += dense_query[feature] * weight;
      candidates[first + g].value = sums[g];
    }
  }
}

}  // namespace

SparseNeighbors::SparseNeighbors(SparseMatrix rows, std::size_t feature_count)
    : rows_(std::move(rows)),
      postings_(transpose_sparse_matrix(rows_, feature_count)),
      max_posting_count_(kSparseSearch.max_posting_count) {}

void SparseNeighbors::validate(std::size_t feature_count, std::size_t row_count) const {
  validate_sparse_matrix(rows_, feature_count);
  validate_sparse_matrix(postings_, row_count);
  check_model(rows_.size() == row_count && postings_.size() == feature_count);
}

SparseMatrix SparseNeighbors::find_nearest(const SparseMatrix& queries, std::size_t count,
                                           std::span<const std::int8_t> query_fold_ids,
                                           std::span<const std::int8_t> row_fold_ids) const {
  SparseMatrix results;
  std::vector<float> sums(rows_.size());
  std::vector<std::uint32_t> scored_rows;
  std::vector<float> dense_query(postings_.size());
  std::vector<std::uint64_t> order;  // A feature's posting count, then its index, in 32 bits each.
  std::vector<SparseEntry> candidates;
  std::vector<SparseEntry> neighbors;
  for (std::size_t q = 0; q < queries.size(); ++q) {
    order.clear();
    std::size_t posting_count = 0;
    for (const auto [feature, value] : queries[q]) {
      dense_query[feature] = value;
      order.push_back((postings_[feature].size() << 32) | feature);
      posting_count += postings_[feature].size();
    }
    sort_rarest_features(order, max_posting_count_);

    std::size_t remaining_count = std::min(posting_count, max_posting_count_);
    scored_rows.resize(std::max(scored_rows.size(), remaining_count + 1));
    std::size_t scored_count = 0;
    for (const std::uint64_t key : order) {
      const auto feature = static_cast<std::uint32_t>(key);
      const SparseRow postings = postings_[feature].first(std::min(remaining_count, key >> 32));
      const float value = dense_query[feature];
      for (const auto [row, weight] : postings) {
        scored_rows[scored_count] = row;
        scored_count += std::bit_cast<std::uint32_t>(sums[row]) == 0 ? 1 : 0;
        sums[row] += weight * value;
      }
      remaining_count -= postings.size();
    }
    candidates.clear();
    const std::size_t candidate_count = kSparseSearch.rescore_factor * count;
    float min_sum = std::numeric_limits<float>::denorm_min();
    for (const std::uint32_t row : std::span(scored_rows).first(scored_count)) {
      const float sum = std::exchange(sums[row], 0);
      if (!(sum >= min_sum) || (!row_fold_ids.empty() && row_fold_ids[row] == query_fold_ids[q]))
        continue;
      insert_top_entry(candidates, {row, sum}, candidate_count);
      if (candidates.size() == candidate_count) min_sum = candidates.back().value;
    }

    neighbors.clear();
    rescore_rows(rows_, dense_query, candidates);
    for (const SparseEntry& candidate : candidates) insert_top_entry(neighbors, candidate, count);
    results.add_list(neighbors);
    for (const SparseEntry& entry : queries[q]) dense_query[entry.index] = 0;
  }
  return results;
}

}  // namespace cellfill
