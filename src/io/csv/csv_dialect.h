#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string_view>

#include "io/csv/csv_syntax.h"

// Detects the conventions of a delimited file from its first records.
namespace cellfill {

// The comma, semicolon, tab or pipe that splits the first records most evenly, or the space of R's
// write.table.
char sniff_delimiter(std::string_view text);

// Whether `records`, a header and then data, start each row with a name that has no header field,
// as R's write.table does.
bool has_row_names(std::span<const CsvRecord> records, char delimiter);

// The offset after the line that contains `offset`.
std::size_t find_next_line(std::string_view text, std::size_t offset);

// Distinguishes comments from records that start with '#', such as "#ff0000,red" or the header
// "#id,name". A comment is a '#' line that lacks the shape of the table's records.
class CommentDetector {
 public:
  CommentDetector() = default;
  // `text` outlives the detector. The table starts at offset `start`.
  CommentDetector(std::string_view text, std::size_t start, char delimiter);

  // `offset` is the start of a record.
  [[nodiscard]] bool is_comment(std::size_t offset) const;

 private:
  [[nodiscard]] bool has_record_shape(std::size_t offset) const;
  [[nodiscard]] bool contains_number(std::size_t offset) const;
  [[nodiscard]] bool is_prose(std::size_t offset) const;
  [[nodiscard]] bool is_preamble_comment(std::size_t offset) const;

  std::string_view text_;
  char delimiter_ = ',';
  std::set<std::size_t> field_counts_;  // Of the sampled records that have several fields.
  std::size_t header_offset_ = 0;
  bool has_hash_values_ = false;    // The first column has values such as "#ff0000".
  bool has_padded_fields_ = false;  // Records have a space after the delimiter.
};

}  // namespace cellfill
