#pragma once

#include "serialization/stored.h"
#include "sources/lookup/cell_parser.h"
#include "sources/lookup/matching.h"
#include "sources/lookup/unit_conversion.h"

namespace cellfill {

// A column of a matched table that may contain the target's values.
struct ColumnMatch {
  std::size_t table = 0;
  std::size_t column = 0;
  CellParser parser;
  bool keeps_parenthetical = false;  // The target's values include parentheticals.
  double header_similarity = 0;
  // Of the matched entities that have a value in this column, the fraction whose rows agree on it.
  double unambiguous_fraction = 1;
  ValueHash pool_hash = 0;  // Columns with the same header and unit pool their validation results.

  // Returns the cell on which all rows of `row_set` agree, or an empty string.
  [[nodiscard]] std::string_view get_agreed_cell(const MatchedTable& matched_table,
                                                 const MatchedTable::RowSet& row_set) const;
  void validate(std::span<const MatchedTable> tables) const;
  CELLFILL_STORED(table, column, parser, keeps_parenthetical)
};

// The value that a ColumnMatch has for one row of the query table.
struct MatchedValue {
  RowIndex row;
  ValueHash text_hash;
  double number;
};

// The validation result of one ColumnMatch.
struct MatchReliability {
  double match_probability = 0;  // The probability that its value equals the true value.
  std::uint32_t hit_count = 0;
  std::uint32_t test_count = 0;
  bool is_pooled = false;     // The counts are of all columns with its header.
  AffineTransform transform;  // With an infinite error if it gives no estimate.
  HashMap<LabelId> aliases;   // The target's labels for its values that are spelled differently.
  CELLFILL_STORED(match_probability, hit_count, test_count, is_pooled, transform, aliases)
};

// The column matches that pass screening, with their values for the observed rows.
struct ColumnMatchSet {
  std::vector<ColumnMatch> column_matches;
  std::vector<std::vector<MatchedValue>> matched_values;
  std::size_t scanned_column_count = 0;
  ErrorScale error_scale;

  ColumnMatchSet(const TrainingData& data, const MatchedTableSet& table_set);

  [[nodiscard]] std::vector<MatchReliability> estimate_reliabilities(
      const TrainingData& data, const MatchedTableSet& table_set,
      std::span<const RowIndex> training_rows) const;
};

}  // namespace cellfill
