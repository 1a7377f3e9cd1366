#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/hash.h"
#include "cellfill/options.h"
#include "table/table.h"

namespace cellfill {

// The user's policy for one column, checked against its type. A model stores it.
struct ColumnSettings {
  // The values of both enums are stored in model files.
  enum class Fill : std::uint8_t { automatic = 0, never = 1, exact = 2, all = 3 };
  enum class Method : std::uint8_t {
    none = 0,
    constant = 1,
    forward = 2,
    linear = 3,
    median = 4,
    mode = 5
  };

  std::optional<Fill> fill;  // Unset: the options of the run apply.
  Method method = Method::none;
  std::optional<double> min_confidence;
  std::string tolerance;                   // "X" or "X%". Empty if unset.
  std::vector<std::size_t> group_columns;  // A method stays within their groups.
  HashMap<std::string> values_by_group;    // Of the methods constant, median and mode.

  // Whether no source is trained for the column, nor any LLM called.
  [[nodiscard]] bool skips_sources() const { return fill == Fill::never || method != Method::none; }
  [[nodiscard]] bool uses_neighbors() const {
    return method == Method::forward || method == Method::linear;
  }
  [[nodiscard]] bool uses_statistic() const {
    return method == Method::median || method == Method::mode;
  }
  // Sets `values_by_group` to the medians or modes of `column`.
  void compute_group_values(const Table& table, std::size_t column);
  // Returns nullopt if a group column is null.
  [[nodiscard]] std::optional<ValueHash> hash_group(const Table& table, RowIndex row) const;
  // Takes the settings that `other` has.
  void merge(ColumnSettings other);

  void validate(const Schema& schema, std::size_t column) const;
  CELLFILL_STORED(fill, method, min_confidence, tolerance, group_columns, values_by_group)
};

// Returns an entry for each column of `table`, from which medians and modes are computed. Throws
// UsageError for an invalid entry of `options.column_options`.
std::vector<ColumnSettings> create_column_settings(const FillOptions& options, const Table& table);

// Precedes the text of a JSON or TOML number, whose point is a decimal point in any column. It is
// not valid UTF-8, so no text starts with it.
inline constexpr char kPlainNumberMark = '\xfd';

// Returns the text to write for a value that a person typed: that text if it is in the column's
// format, or else the same number or ISO date in that format. Throws Error if it has another type.
std::string convert_typed_value(const Field& field, const std::string& text);

}  // namespace cellfill
