#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"

namespace cellfill {

// A column's cells as text, with each distinct text stored once.
struct RawColumn {
  std::vector<std::string> texts{""};  // texts[0] is always the empty one.
  std::vector<std::uint32_t> ids;      // By row index: an index into `texts`.

  [[nodiscard]] std::vector<std::size_t> count_rows_by_id() const;  // The row count of each text.
};

class RawColumnBuilder {
 public:
  void add(std::string_view text);
  [[nodiscard]] RawColumn finish() && { return std::move(column_); }

 private:
  RawColumn column_;
  HashMap<std::uint32_t> ids_;
};

// Rows of a file before type inference.
struct RawTable {
  std::vector<std::string> names;
  std::vector<RawColumn> columns;
  std::vector<std::size_t> row_numbers;  // In the file. Data rows count from 0.
  char decimal_hint = '.';               // The file format's default decimal mark.
};

// Returns the index of `name`: an exact match, or else a unique case-insensitive one. Otherwise
// throws an Error that suggests the nearest name and cites `option`, which is a flag such as
// "--type" or a description.
std::size_t find_column(std::span<const std::string> names, std::string_view name,
                        std::string_view option);

}  // namespace cellfill
