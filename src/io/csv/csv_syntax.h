#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cellfill {

// One line of CSV, or several if a quoted field contains line breaks.
struct CsvRecord {
  std::vector<std::string_view> fields;  // The raw bytes, with any quotes.
  std::size_t end = 0;                   // The offset of the line break.
  std::size_t next = 0;                  // The offset after the line break.
  // The offset of a quote that is never closed, or closed in the middle of a later line's field.
  std::size_t unclosed_quote_offset = std::string_view::npos;
  // If true, each quote is the first or last byte of a field that is enclosed in quotes.
  bool has_only_enclosing_quotes = false;
};

// Splits the record that starts at `offset`. A quote inside an unquoted field is an ordinary
// character. With a space as `delimiter`, \" is an escaped quote, as in R's write.table. A record
// past the column limit keeps only one field more than the limit.
void split_record(std::string_view text, std::size_t offset, char delimiter, CsvRecord& record);

// The same, one byte at a time. It never sets `has_only_enclosing_quotes`.
void split_record_bytewise(std::string_view text, std::size_t offset, char delimiter,
                           CsvRecord& record);

bool is_quoted(std::string_view field);
// A field's text. It may point into `scratch`.
std::string_view unquote(std::string_view field, std::string& scratch, char delimiter = ',');
// Appends text as a field, in quotes if it needs them or `force_quotes`.
void append_field(std::string& out, std::string_view text, char delimiter,
                  bool force_quotes = false);

// Whether a spreadsheet would evaluate `text` as a formula. If `is_seen_value`, it occurs in an
// observed cell, and may be a handle such as "@home".
bool is_spreadsheet_formula(std::string_view text, bool is_seen_value = false);

}  // namespace cellfill
