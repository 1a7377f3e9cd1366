#pragma once

#include <cstdint>
#include <vector>

#include "serialization/stored.h"
#include "table/table.h"

namespace cellfill {

// One number that is computed from a cell.
struct Feature {
  // The enumerators' values are stored in model files.
  enum class Encoding : std::uint8_t {
    number = 0,
    one_hot = 1,
    random_code = 2,  // A random number for each category, which keeps different categories apart.
    word = 3,         // Whether the cell contains a word.
    month = 4,
    weekday = 5,
    hour = 6,
    position = 7,  // The row's position in the table's order. It reads no cell.
  };

  std::uint32_t column = 0;
  Encoding encoding = Encoding::number;
  ValueHash key = 0;  // The hash of the category or the word, or the random code's salt.
  // The power transform (value - shift) ^ power, which reduces skewness. `power` is 1 (identity),
  // 0.5, or 0 (logarithm).
  double power = 1;
  double shift = 0;

  // Returns the untransformed value, or NaN if the cell is not observed.
  [[nodiscard]] double compute_value(const Table& table, RowIndex row) const;
  [[nodiscard]] double transform_value(double value) const;
  // The mean of a variable whose transform is normal with this mean and variance.
  [[nodiscard]] double inverse_transform_value(double mean, double variance) const;

  void validate(const Schema& schema) const;
  CELLFILL_STORED(column, encoding, key, power, shift)
};

// The candidate features of a table. It does not depend on the target, so all columns share it.
struct FeatureCatalog {
  static constexpr std::uint8_t kMaxBinCount = 12;
  static constexpr std::uint8_t kMissingBin = kMaxBinCount;

  struct Entry {
    std::vector<Feature> features;
    // By feature, then by sampled row: the value's quantile bin, or kMissingBin.
    std::vector<std::vector<std::uint8_t>> bins;
    bool is_autocorrelated = false;
    bool is_high_cardinality = false;  // It has more categories than one-hot features.
  };

  FeatureCatalog(const Table& table, bool use_order);

  std::vector<Entry> columns;
  std::vector<RowIndex> sample_rows;
};

}  // namespace cellfill
