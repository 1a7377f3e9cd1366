#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "sampler/latent_scale.h"
#include "table/table.h"

namespace cellfill {

// One column as the joint model sees it. A cell is encoded as its number or as the index of its
// level, and as NaN if it is null.
struct Variable {
  enum class Kind : std::uint8_t {
    numeric = 0,
    category = 1,  // A few levels, or any column with two values.
    group = 2,     // Many levels. It has random effects on later variables, and no parents.
  };

  std::size_t column = 0;
  Kind kind = Kind::numeric;
  // Of a category or a group, by descending count.
  std::vector<std::string> level_texts;
  HashMap<std::uint32_t> levels_by_key;
  LatentScale scale;  // Of a numeric variable.
  // Ascending. The values of a numeric variable that may be the numbers of groups.
  std::vector<double> group_numbers;
  // Of the observed cells; for a level, of the indicator of level 0.
  double mean = 0;
  double stddev = 1;

  // Returns nullopt for a column that is constant, an identifier or free text.
  static std::optional<Variable> create(const Table& table, std::size_t column,
                                        std::span<const RowIndex> rows);

  [[nodiscard]] double encode_cell(const Table& table, RowIndex row) const;
  [[nodiscard]] double standardize(double value) const;

  // A category has one indicator for each level but the first. A numeric variable has its score,
  // the score's square and, unless its scale is linear, its standardized value.
  static constexpr std::size_t kMaxFeatureCount = 12;
  static constexpr std::size_t kSquareFeatureIndex = 1;
  [[nodiscard]] std::size_t get_feature_count() const;
  void compute_features(double value, std::span<double> features) const;

  // The number of groups that it can define; 0 if none.
  [[nodiscard]] std::size_t get_group_count() const {
    return kind == Kind::group ? level_texts.size() : group_numbers.size();
  }
  [[nodiscard]] std::size_t get_group_index(double value) const;

  void validate(const Schema& schema) const;
  CELLFILL_STORED(column, kind, level_texts, levels_by_key, scale, group_numbers, mean, stddev)
};

}  // namespace cellfill
