#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "serialization/stored.h"
#include "table/table.h"

namespace cellfill {

// One column of a key in the query table, and how its cells are compared with a lake's.
struct KeyPart {
  // The values, and the hashes that they select, are stored in model files.
  enum class Form : std::uint8_t {
    name = 0,    // By hash_entity_name().
    number = 1,  // By value, so leading zeros and digit grouping do not matter.
    time = 2,    // A date or a timestamp, by value.
    day = 3,     // A timestamp, by its date.
  };

  std::size_t column = 0;
  Form form = Form::name;

  // The form that suits the column's type.
  static KeyPart create(const Table& table, std::size_t column);
  // 0 for a null cell.
  [[nodiscard]] ValueHash hash_cell(const Table& table, RowIndex row) const;

  auto operator<=>(const KeyPart&) const = default;
  CELLFILL_STORED(column, form)
};

using LookupKey = std::vector<KeyPart>;

// Hashes a number as the form `number` does. 0 if `text` is not a plain number.
ValueHash hash_number_key(std::string_view text);

// Extends the hash of a key's first parts by one more. The result is 0 if either is.
inline ValueHash extend_key_hash(ValueHash hash, ValueHash part_hash) {
  return hash == 0 || part_hash == 0 ? 0 : combine_hashes(hash, part_hash);
}

// 0 if any part of the row's key is null.
ValueHash hash_row_key(std::span<const KeyPart> key, const Table& table, RowIndex row);

}  // namespace cellfill
