#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/layout.h"
#include "serialization/stored.h"

namespace cellfill {

// A table of a lake, cleaned: a name for each column, and rows of the same width.
struct Relation {
  std::string address;   // The URL, or the file path followed by any archive entry names.
  std::string location;  // The location in the document: "table 3", or a sheet's name.
  std::string title;
  std::string context;  // The page's title and the text just before the table.
  bool local = false;   // True for a data file, false for a web page.
  Line header;
  std::vector<Line> rows;
  // The source row number of each row. Empty means 1, 2, 3 and so on.
  std::vector<std::uint32_t> row_numbers;
  // The absolute paths of the file that was indexed. Empty for a frame, and in older shards.
  std::vector<std::string> source_paths;

  [[nodiscard]] std::size_t get_row_number(std::size_t row) const {
    return row_numbers.empty() ? row + 1 : row_numbers[row];
  }
  // Returns a copy with the header as the first column, and the first column as the header.
  [[nodiscard]] Relation transpose() const;
  // Throws CorruptModelError unless each row has the header's width and a row number.
  void validate() const;
  CELLFILL_STORED(address, location, header, rows, row_numbers)
};

// Joins the rows of a header, top first, into one name for each column.
Line join_header_rows(std::span<const Line> rows, std::size_t width);

// Converts an infobox to one row: `subject`, then one column per line with a label and a value.
Relation build_entity_relation(const std::string& subject, std::span<const Line> lines);

}  // namespace cellfill
