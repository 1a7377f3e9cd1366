#include "sources/models/unique_key_predictor.h"

#include <fmt/format.h>

#include "serialization/archive.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct UniqueKeyParameters {
  // These bound the search, which stops at each combination's first duplicate.
  std::size_t max_column_count = 14;
  std::size_t max_key_size = 5;
  // In a sparser table, nearly every value is unused, which says nothing.
  double max_combinations_per_row = 4;
  double min_expected_duplicate_count = 10;  // The odds of none by chance are then 1 in 22,000.
  double max_frequency_ratio = 2;  // Of a key's most frequent value to the mean, beyond noise.
  std::size_t max_level_count = 1000;
  std::size_t max_unused_label_count = 24;  // More would only enlarge the ranker's input.
};
constexpr UniqueKeyParameters kUniqueKey;

// Returns nothing if a cell of `columns` is not observed.
std::optional<std::uint64_t> hash_key_cells(const Table& table,
                                            std::span<const std::size_t> columns, RowIndex row) {
  std::uint64_t hash = 0;
  for (const std::size_t column : columns) {
    if (!table[column].is_observed(row)) return std::nullopt;
    hash = combine_hashes(hash, table[column].get_key(row));
  }
  return hash;
}

bool is_unique_beyond_chance(const Table& table, const UniqueKey& key, double combination_count) {
  HashSet hashes;
  for (RowIndex row = 0; row < table.get_row_count(); ++row) {
    const auto hash = hash_key_cells(table, key, row);
    if (hash && !hashes.insert(*hash).second) return false;
  }
  return square(static_cast<double>(hashes.size())) / (2 * combination_count) >=
         kUniqueKey.min_expected_duplicate_count;
}

// The columns whose values are about equally frequent, each with its number of values.
std::vector<std::pair<std::size_t, std::size_t>> find_balanced_columns(const Table& table) {
  std::vector<std::pair<std::size_t, std::size_t>> columns;
  for (std::size_t c = 0; c < table.get_column_count(); ++c) {
    if (table[c].get_id_count() > std::min(kUniqueKey.max_level_count, table.get_row_count() / 2))
      continue;
    const LabelEncoder labels(table[c], table[c].get_observed_rows());
    const double mean = divide_or_zero(labels.get_total_count(), labels.size());
    if (labels.size() > 1 &&
        labels[0].count <= (kUniqueKey.max_frequency_ratio * mean) + (2 * std::sqrt(mean)))
      columns.emplace_back(labels.size(), c);
  }
  keep_top_k(columns, kUniqueKey.max_column_count, std::greater());
  return columns;
}

class UniqueKeyPredictor final : public Predictor {
 public:
  UniqueKeyPredictor() = default;
  UniqueKeyPredictor(const TrainingData& data, UniqueKey key)
      : target_column_(data.target_column), other_columns_(std::move(key)) {
    std::erase(other_columns_, target_column_);
    for (LabelId label = 0; label < std::ssize(data.labels); ++label)
      levels_.push_back(data.labels[label].number);
    for (const RowIndex row : data.observed_rows) {
      if (const auto hash = hash_key_cells(data.table, other_columns_, row))
        cells_by_group_[*hash].push_back({row, data.label_ids[row]});
    }
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "unused key value", .prior = 3},
            {.name = "mean of the unused key values", .kind = OutputKind::point_estimate}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch;
    for (const RowIndex row : request.rows) batch.push_back(predict_cell(request, row));
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex /*row*/,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    std::vector<std::string> names;
    for (const std::size_t column : other_columns_)
      names.push_back(truncate_for_display(table[column].get_name()));
    const std::string rule =
        fmt::format("no two rows with the same {} have the same {}", join_list(names, "and"),
                    truncate_for_display(table[target_column_].get_name()));
    return {.text = candidate.output_index == kUnusedValue
                        ? fmt::format("{}, and {} is not used yet", rule, quote_text(value))
                        : fmt::format(
                              "{}, and the unused values average {}", rule,
                              table[target_column_].get_field().format_value(candidate.number))};
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column && levels_.size() == shape.label_count);
    for (const auto& [hash, cells] : cells_by_group_) {
      for (const Cell& cell : cells)
        check_model(static_cast<std::size_t>(cell.label) < levels_.size());
    }
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return other_columns_;
  }

  CELLFILL_STORED(target_column_, other_columns_, levels_, cells_by_group_)

 private:
  enum OutputIndex : std::uint8_t { kUnusedValue, kUnusedMean };

  struct Cell {
    RowIndex row;
    LabelId label;

    CELLFILL_STORED(row, label)
  };

  [[nodiscard]] CandidateList predict_cell(const PredictionRequest& request, RowIndex row) const {
    const auto hash = hash_key_cells(request.table, other_columns_, row);
    const auto group = hash ? cells_by_group_.find(*hash) : cells_by_group_.end();
    if (group == cells_by_group_.end()) return {};
    std::vector<bool> is_used(levels_.size());
    for (const auto [other, label] : group->second) {
      is_used[label] = other != row &&
                       !request.mask.is_masked(row, other, other < row ? row - other : other - row);
    }
    const bool is_numeric = request.table[target_column_].get_field().is_numeric();
    const auto unused_count = static_cast<std::size_t>(std::ranges::count(is_used, false));
    if (unused_count == 0 || unused_count == levels_.size()) return {};
    CandidateList candidates;
    std::vector<double> unused_levels;
    for (LabelId label = 0; label < std::ssize(levels_); ++label) {
      if (is_used[label]) continue;
      unused_levels.push_back(levels_[label]);
      if (unused_count <= (is_numeric ? 1 : kUniqueKey.max_unused_label_count))
        candidates.push_back({.output_index = kUnusedValue, .score = 1, .label = label});
    }
    if (is_numeric) {
      candidates.push_back({.output_index = kUnusedMean,
                            .score = static_cast<float>(compute_stddev(unused_levels)),
                            .number = compute_mean(unused_levels)});
    }
    return candidates;
  }

  std::size_t target_column_ = 0;
  std::vector<std::size_t> other_columns_;
  std::vector<double> levels_;  // By label.
  HashMap<std::vector<Cell>> cells_by_group_;
};

}  // namespace

std::vector<UniqueKey> find_unique_keys(const Table& table) {
  const auto columns = find_balanced_columns(table);
  const auto row_count = static_cast<double>(table.get_row_count());
  std::vector<UniqueKey> keys;
  std::vector<unsigned> key_masks;
  // In this order, every subset of a combination precedes it.
  for (unsigned mask = 1; mask < 1U << columns.size(); ++mask) {
    const auto size = static_cast<std::size_t>(std::popcount(mask));
    if (size < 2 || size > kUniqueKey.max_key_size ||
        std::ranges::any_of(key_masks, [&](unsigned found) { return (mask & found) == found; }))
      continue;
    UniqueKey key;
    double combination_count = 1;
    for (unsigned bits = mask; bits != 0; bits &= bits - 1) {
      combination_count *= static_cast<double>(columns[std::countr_zero(bits)].first);
      key.push_back(columns[std::countr_zero(bits)].second);
    }
    if (combination_count > kUniqueKey.max_combinations_per_row * row_count ||
        !is_unique_beyond_chance(table, key, combination_count))
      continue;
    keys.push_back(std::move(key));
    key_masks.push_back(mask);
  }
  std::ranges::stable_sort(keys, {}, &UniqueKey::size);
  return keys;
}

std::optional<FitResult> fit_unique_key_predictor(const TrainingData& data,
                                                  std::span<const UniqueKey> keys) {
  const auto key = std::ranges::find_if(
      keys, [&](const UniqueKey& key) { return std::ranges::contains(key, data.target_column); });
  if (!data.is_transductive || key == keys.end()) return std::nullopt;
  return validate_with_mask(data, std::make_shared<const UniqueKeyPredictor>(data, *key));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(UniqueKeyPredictor, "UniqueKey")
