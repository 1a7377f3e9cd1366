#include "io/csv/csv_dialect.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/numeric.h"
#include "io/physical_type.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kSampleRecordCount = 200;
constexpr std::size_t kSampleBytes = 4UZ << 20;

bool is_number(std::string_view field) { return parse_plain<double>(trim(field)).has_value(); }

// Whether `text` starts with a '#' that is not attached to a value: "# note" or "##key".
bool starts_with_comment_marker(std::string_view text) {
  return text.starts_with("# ") || text.starts_with("##");
}

// The first non-blank records. Lines that start with '#' are excluded, unless the table has hardly
// any others.
std::vector<CsvRecord> sample_records(std::string_view text, char delimiter) {
  std::vector<CsvRecord> records;
  for (const bool includes_hash_values : {false, true}) {
    records.clear();
    std::size_t byte_count = 0;
    for (std::size_t offset = 0; offset < text.size() && records.size() < kSampleRecordCount &&
                                 byte_count < kSampleBytes;) {
      const std::string_view rest = text.substr(offset, kSampleBytes);
      if (includes_hash_values ? starts_with_comment_marker(rest) : rest.starts_with('#')) {
        offset = find_next_line(text, offset);
        continue;
      }
      CsvRecord record;
      split_record(rest, 0, delimiter, record);
      offset += record.next;
      byte_count += record.next;
      if (!trim(rest.substr(0, record.end)).empty()) records.push_back(std::move(record));
    }
    if (records.size() > 1) break;
  }
  return records;
}

// Spaces also occur in one column of text, so they count as delimiters only with positive evidence:
// quoted names, numbered rows, NA fields or several numeric columns.
bool is_space_delimited(std::string_view text, bool has_other_delimiter) {
  const std::vector<CsvRecord> records = sample_records(text, ' ');
  if (records.size() < 2) return false;
  const auto& header = records[0].fields;
  const auto rows = std::span(records).subspan(1);
  const std::size_t width = rows[0].fields.size();
  const auto is_one_quoted_value = [](std::string_view field) {
    std::string scratch;
    return unquote(field, scratch, ' ').size() < field.size();
  };
  const bool is_named = has_row_names(records, ' ');
  if (width < 2 || (header.size() != width && !is_named)) return false;
  if (std::ranges::all_of(header, is_one_quoted_value)) return true;
  if (has_other_delimiter || rows.size() < 3) return false;
  std::vector<bool> is_numeric(width, true);
  bool has_na = false;
  bool is_numbered = is_named;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto& fields = rows[row].fields;
    if (fields.size() != width) return false;
    is_numbered = is_numbered && fields[0] == std::to_string(row + 1);
    for (std::size_t column = 0; column < width; ++column) {
      has_na = has_na || fields[column] == "NA";
      if (fields[column] != "NA" && !is_number(fields[column])) is_numeric[column] = false;
    }
  }
  return has_na || is_numbered || (!is_named && std::ranges::count(is_numeric, true) > 1);
}

}  // namespace

std::size_t find_next_line(std::string_view text, std::size_t offset) {
  while (offset < text.size() && text[offset] != '\n' && text[offset] != '\r') ++offset;
  return std::min(text.size(), offset + (text.substr(offset).starts_with("\r\n") ? 2 : 1));
}

char sniff_delimiter(std::string_view text) {
  char best = ',';
  std::tuple<double, bool> best_score{0, false};
  for (const char delimiter : {',', ';', '\t', '|'}) {
    const std::vector<CsvRecord> records = sample_records(text, delimiter);
    std::map<std::size_t, std::size_t> counts;  // Of the records, by field count.
    std::size_t split_count = 0;
    for (const CsvRecord& record : records) {
      if (record.fields.size() == 1) continue;
      ++counts[record.fields.size()];
      ++split_count;
    }
    if (counts.empty()) continue;
    const auto [width, count] =
        *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    const std::size_t first_width = records.front().fields.size();
    if (first_width == 1 && 2 * split_count <= records.size()) continue;  // One column of text.
    // A tie goes against the comma, which also splits "1,5;2,5" evenly.
    const std::tuple score{
        divide_or_zero(count + split_count, records.size()) + (first_width == width ? 0.2 : 0),
        delimiter != ','};
    if (score > best_score) std::tie(best, best_score) = std::pair(delimiter, score);
  }
  return is_space_delimited(text, std::get<0>(best_score) > 0) ? ' ' : best;
}

bool has_row_names(std::span<const CsvRecord> records, char delimiter) {
  if (records.size() < 2) return false;
  const auto& header = records[0].fields;
  // Without quotes, an extra comma or semicolon is more likely to be part of a value, and a single
  // field above the table is a title.
  const bool needs_quotes = (delimiter != '\t' && delimiter != ' ') || header.size() == 1;
  if (needs_quotes && !std::ranges::all_of(header, is_quoted)) return false;
  if (header.size() == 1 && records[1].fields[0] != "\"1\"") return false;
  std::set<std::string_view> names;
  bool has_last_value = false;  // False if the rows only end in a delimiter.
  for (const CsvRecord& record : records.subspan(1)) {
    const std::string_view name = record.fields[0];
    if (record.fields.size() == 1 && name.empty()) continue;
    if (record.fields.size() != header.size() + 1 || name.empty() ||
        (needs_quotes && !is_quoted(name)) || !names.insert(name).second) {
      return false;
    }
    has_last_value = has_last_value || !trim(record.fields.back()).empty();
  }
  return has_last_value;
}

CommentDetector::CommentDetector(std::string_view text, std::size_t start, char delimiter)
    : text_(text), delimiter_(delimiter), header_offset_(start) {
  for (const CsvRecord& record : sample_records(text.substr(start), delimiter)) {
    const std::size_t count = record.fields.size();
    if (count == 1) continue;
    field_counts_.insert(count);
    if (count > 2 && record.fields.back().empty()) field_counts_.insert(count - 1);
    has_padded_fields_ = has_padded_fields_ || record.fields[1].starts_with(' ');
  }
  while (header_offset_ < text.size() && is_preamble_comment(header_offset_))
    header_offset_ = find_next_line(text, header_offset_);
  std::size_t offset = header_offset_;
  for (std::size_t line = 0; line < kSampleRecordCount && !has_hash_values_; ++line) {
    offset = find_next_line(text, offset);
    const std::string_view rest = text.substr(offset);
    has_hash_values_ = rest.starts_with('#') && !starts_with_comment_marker(rest) &&
                       has_record_shape(offset) && !is_prose(offset);
  }
}

bool CommentDetector::has_record_shape(std::size_t offset) const {
  CsvRecord record;
  split_record(text_, offset, delimiter_, record);
  const auto values = std::span(record.fields).subspan(1);
  // A spreadsheet pads a comment with delimiters.
  if (text_.substr(offset).starts_with("# ") &&
      std::ranges::all_of(values, &std::string_view::empty)) {
    return false;
  }
  if (delimiter_ == ' ' && record.fields[0] == "#") return false;
  return record.unclosed_quote_offset == std::string_view::npos &&
         field_counts_.contains(record.fields.size());
}

bool CommentDetector::contains_number(std::size_t offset) const {
  CsvRecord record;
  split_record(text_, offset, delimiter_, record);
  return std::ranges::any_of(record.fields, is_number);
}

// Whether each delimiter of the line is followed by a space, unlike those of the records.
bool CommentDetector::is_prose(std::size_t offset) const {
  CsvRecord record;
  split_record(text_, offset, delimiter_, record);
  return !has_padded_fields_ &&
         std::ranges::all_of(std::span(record.fields).subspan(1),
                             [](std::string_view field) { return field.starts_with(' '); });
}

// Whether the line is blank or a comment, given that no record precedes it.
bool CommentDetector::is_preamble_comment(std::size_t offset) const {
  const std::string_view rest = text_.substr(offset);
  if (!rest.starts_with('#')) return rest.starts_with('\n') || rest.starts_with('\r');
  if (field_counts_.empty()) return starts_with_comment_marker(rest);
  if (!has_record_shape(offset)) return true;
  // The line has the width of the table. It is the header, unless a better one follows.
  const std::size_t next = find_next_line(text_, offset);
  if (text_.substr(next).starts_with('#')) {
    return is_prose(offset) ||
           (starts_with_comment_marker(rest) && starts_with_comment_marker(text_.substr(next)));
  }
  return !contains_number(next) && (is_prose(offset) || contains_number(offset));
}

bool CommentDetector::is_comment(std::size_t offset) const {
  if (text_[offset] != '#' || offset == header_offset_) return false;
  if (offset < header_offset_) return true;
  if (field_counts_.empty()) return false;  // In a single column, any line can be a value.
  if (has_hash_values_ && !starts_with_comment_marker(text_.substr(offset))) return false;
  return !has_record_shape(offset) || is_prose(offset);
}

}  // namespace cellfill
