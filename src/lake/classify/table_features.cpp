#include "lake/classify/table_features.h"

#include <array>

#include "base/hash.h"
#include "base/numeric.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxSampledLineCount = 40;  // Applies to rows and to columns.

enum ContentFlag : std::uint8_t {
  kEmpty,
  kNumber,
  kYear,
  kDay,
  kDigits,
  kColon,
  kSentence,
  kContentFlagCount
};

struct CellFeatures {
  std::uint32_t cell;
  std::uint64_t hash;
  double length;
  std::bitset<HtmlGrid::kFlagCount> flags;
  std::bitset<kContentFlagCount> content;

  [[nodiscard]] std::size_t get_content_type() const { return content.to_ulong() & 0b10011; }
};

CellFeatures compute_cell_features(const HtmlGrid& grid, std::uint32_t index) {
  const HtmlGrid::Cell& cell = grid.cells[index];
  const std::string_view text = std::string_view(cell.text).substr(0, 300);
  const auto digits = static_cast<std::size_t>(std::ranges::count_if(text, is_digit));
  const auto letters = static_cast<std::size_t>(std::ranges::count_if(text, is_ascii_letter));
  CellFeatures cell_features{index, hash_text(text), std::log1p(text.size()), cell.flags, {}};
  cell_features.content.set(kEmpty, text.empty())
      .set(kNumber, digits > letters)
      .set(kDigits, digits > 0);
  cell_features.content.set(
      kYear, digits >= 4 && digits <= 8 && (text.starts_with("19") || text.starts_with("20")));
  cell_features.content.set(kDay, digits == text.size() && digits > 0 && digits <= 2)
      .set(kColon, text.ends_with(':'));
  cell_features.content.set(kSentence, std::ranges::count(text, ' ') > 8);
  return cell_features;
}

using CellGroup = std::vector<const CellFeatures*>;

void append_group_features(const CellGroup& group, std::vector<float>& features) {
  std::vector<double> lengths;
  std::array<std::size_t, std::size_t{HtmlGrid::kFlagCount} + kContentFlagCount> counts{};
  HashSet distinct;
  for (const CellFeatures* cell_features : group) {
    lengths.push_back(cell_features->length);
    distinct.insert(cell_features->hash);
    for (std::size_t t = 0; t < counts.size(); ++t) {
      counts[t] += (t < HtmlGrid::kFlagCount ? cell_features->flags[t]
                                             : cell_features->content[t - HtmlGrid::kFlagCount])
                       ? 1
                       : 0;
    }
  }
  features.push_back(static_cast<float>(compute_mean(lengths)));
  features.push_back(static_cast<float>(compute_stddev(lengths)));
  features.push_back(static_cast<float>(divide_or_zero(distinct.size(), group.size())));
  for (const std::size_t count : counts)
    features.push_back(static_cast<float>(divide_or_zero(count, group.size())));
}

// Appends the uniformity of cell length and content type within each group, excluding first cells.
void append_consistency_features(const std::vector<CellGroup>& groups,
                                 std::vector<float>& features) {
  std::vector<double> length_stddevs;
  std::vector<double> purities;
  std::vector<double> sizes;
  for (const CellGroup& group : groups) {
    std::vector<double> lengths;
    std::array<std::size_t, 32> types{};
    HashSet cells{group[0]->cell};
    for (std::size_t i = 1; i < group.size(); ++i) {
      if (!cells.insert(group[i]->cell).second || group[i]->content[kEmpty]) continue;
      lengths.push_back(group[i]->length);
      ++types[group[i]->get_content_type()];
    }
    sizes.push_back(static_cast<double>(cells.size()));
    if (lengths.empty()) continue;
    length_stddevs.push_back(compute_stddev(lengths));
    purities.push_back(divide_or_zero(std::ranges::max(types), lengths.size()));
  }
  for (const double value :
       {compute_mean(length_stddevs), compute_mean(purities), compute_mean(sizes),
        compute_stddev(sizes), divide_or_zero(std::ranges::count(sizes, 1), sizes.size()),
        divide_or_zero(std::ranges::count(sizes, 2), sizes.size())}) {
    features.push_back(static_cast<float>(value));
  }
}

}  // namespace

std::vector<float> compute_table_features(const HtmlGrid& grid) {
  const std::size_t height = std::min(grid.rows.size(), kMaxSampledLineCount);
  const std::size_t width = std::min(grid.get_column_count(), kMaxSampledLineCount);
  std::vector<CellFeatures> cell_features;
  cell_features.reserve(height * width);
  std::vector<CellGroup> rows(height);
  std::vector<CellGroup> columns(width);
  CellGroup all_cells;
  CellGroup interior_cells;
  for (std::size_t r = 0; r < height; ++r) {
    for (std::size_t c = 0; c < width; ++c) {
      const CellFeatures* cell =
          &cell_features.emplace_back(compute_cell_features(grid, grid.rows[r][c]));
      rows[r].push_back(cell);
      columns[c].push_back(cell);
      all_cells.push_back(cell);
      if (r > 0 && c > 0) interior_cells.push_back(cell);
    }
  }
  std::vector<float> features;
  for (const double value :
       {divide_or_zero(grid.rows.size(), 1), divide_or_zero(grid.get_column_count(), 1),
        divide_or_zero(grid.cells.size(), 1),
        divide_or_zero(grid.rows.size(), grid.get_column_count()),
        std::ranges::max(cell_features, {}, &CellFeatures::length).length,
        grid.caption.empty() ? 0.0 : 1.0}) {
    features.push_back(static_cast<float>(value));
  }
  append_consistency_features(rows, features);
  append_consistency_features(columns, features);
  append_group_features(all_cells, features);
  append_group_features(interior_cells, features);
  for (const auto* groups : {&rows, &columns}) {
    for (const std::size_t i : {0UZ, 1UZ, groups->size()})
      append_group_features((*groups)[std::min(i, groups->size() - 1)], features);
  }
  return features;
}

}  // namespace cellfill
