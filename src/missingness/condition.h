#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "serialization/stored.h"
#include "table/table.h"

namespace cellfill {

// A predicate on a row, which reads one column or the row's position.
struct Condition {
  // The values are stored in model files.
  enum class Kind : std::uint8_t {
    is_null = 0,
    is_present = 1,
    is_in = 2,      // The cell's key is in `keys`.
    is_not_in = 3,  // The cell is present, and its key is not in `keys`.
    at_most = 4,    // The cell's number, against `threshold`.
    at_least = 5,
    position_at_most = 6,  // The row's position, against `threshold`.
    position_at_least = 7,
    starts_run = 8,  // The previous row has another value in the column.
    continues_run = 9,
    ends_run = 10,  // The next row has another value in the column.
  };
  Kind kind = Kind::is_null;
  std::size_t column = 0;  // Unused by a position.
  double threshold = 0;
  std::vector<ValueHash> keys;  // Ascending.

  [[nodiscard]] bool is_positional() const {
    return kind == Kind::position_at_most || kind == Kind::position_at_least;
  }
  [[nodiscard]] bool is_threshold() const {
    return kind >= Kind::at_most && kind <= Kind::position_at_least;
  }
  [[nodiscard]] bool matches_row(const Table& table, RowIndex row) const;
  // A clause such as `age is at most 15`. `table` is the one that it was found in.
  [[nodiscard]] std::string format_clause(const Table& table) const;

  CELLFILL_STORED(kind, column, threshold, keys)
};

bool matches_all(std::span<const Condition> conditions, const Table& table, RowIndex row);

// Omits each condition without which the others match the same rows of `table`.
std::vector<Condition> remove_implied_conditions(std::vector<Condition> conditions,
                                                 const Table& table);

}  // namespace cellfill
