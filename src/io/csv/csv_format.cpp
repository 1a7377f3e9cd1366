#include "io/csv/csv_format.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/numeric.h"

#include "cellfill/error.h"
#include "io/csv/csv_dialect.h"
#include "io/csv/csv_syntax.h"
#include "io/csv/csv_writer.h"
#include "io/layout.h"
#include "io/text_file.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

class CsvReader final : public TableReader {
 public:
  CsvReader(Bytes bytes, const TableOptions& options)
      : file_(std::move(bytes), options.encoding), text_(file_.get_text()) {
    std::size_t offset = file_.get_start_offset();
    const std::string_view rest = text_.substr(offset);
    if (rest.size() > 5 && rest.starts_with("sep=") && (rest[5] == '\n' || rest[5] == '\r')) {
      delimiter_ = rest[4];
      offset += rest.substr(5).starts_with("\r\n") ? 7 : 6;
    } else {
      delimiter_ = sniff_delimiter(rest);
    }
    comments_ = CommentDetector(text_, offset, delimiter_);
    decimal_hint_ = delimiter_ == ';' ? ',' : '.';
    index_rows(skip_header(offset, options.header));
    if (comment_count_ > 0) {
      notes_.push_back(fmt::format("Comment lines are not taken as data: {}, starting at {}.",
                                   comment_count_,
                                   file_.format_line_location(first_comment_offset_)));
    }
    const std::size_t data_row_count = get_row_count() - count_footer_rows();
    exclude_structure(data_row_count, options);
    row_offsets_.resize(data_row_count);
  }

  [[nodiscard]] FormatTraits get_traits() const override {
    if (delimiter_ == ' ') return {.extension = ".txt"};
    return {.extension = delimiter_ == '\t' ? ".tsv" : ".csv"};
  }
  [[nodiscard]] bool can_store_value(const CellPatch& cell) const override {
    return file_.can_encode(cell.text);
  }
  [[nodiscard]] std::size_t get_row_count() const override { return row_offsets_.size(); }
  [[nodiscard]] std::string format_cell_location(std::size_t row,
                                                 std::size_t /*column*/) const override {
    return file_.format_line_location(row_offsets_[row]);
  }

  [[nodiscard]] CellBlock read_cells(std::span<const std::size_t> rows,
                                     std::span<const std::size_t> columns) const override {
    CellBlock block{.texts = std::vector<std::string_view>(rows.size() * columns.size())};
    CsvRecord record;
    std::string scratch;
    std::size_t byte_count = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      split_record(text_, row_offsets_[rows[i]], delimiter_, record);
      byte_count += record.next - row_offsets_[rows[i]];
      record.fields.resize(names_.size());
      for (std::size_t c = 0; c < columns.size(); ++c) {
        std::string_view text = record.fields[columns[c]];
        if (!record.has_only_enclosing_quotes) {
          text = unquote(text, scratch, delimiter_);
          if (text.data() == scratch.data()) text = block.store_text(scratch);
        } else if (text.starts_with('"')) {
          text = {text.data() + 1, text.size() - 2};
        }
        block.texts[(c * rows.size()) + i] = text;
      }
    }
    file_.record_read(byte_count);
    return block;
  }

  [[nodiscard]] std::unique_ptr<TableWriter> create_preserving_writer() const override {
    return create_csv_patcher(get_layout());
  }
  [[nodiscard]] std::unique_ptr<TableWriter> create_converter(
      const TableReader& source) const override {
    return create_dialect_converter(source, get_layout());
  }

 private:
  [[nodiscard]] CsvLayout get_layout() const {
    return {.file = file_,
            .delimiter = delimiter_,
            .column_count = names_.size(),
            .has_row_names = has_row_names_,
            .header_offset = header_offset_,
            .row_offsets = row_offsets_};
  }
  void split_and_check_record(std::size_t offset, CsvRecord& record) const {
    split_record(text_, offset, delimiter_, record);
    if (record.unclosed_quote_offset != std::string_view::npos) {
      throw Error(
          {"", file_.format_line_location(record.unclosed_quote_offset)},
          fmt::format("the quote that opens {} is not closed.",
                      truncate_for_display(text_.substr(record.unclosed_quote_offset, 120), 30)),
          "Close it with \", or write a quote inside a field as \"\".");
    }
    if (record.fields.size() > kMaxColumnCount || record.end - offset > kMaxRecordBytes) {
      throw Error({"", file_.format_line_location(offset)},
                  "this row is past the limit of 20,000 fields or 64 MiB.",
                  "Check that the file is a table with one row to a line.");
    }
  }

  [[nodiscard]] Line unquote_record(const CsvRecord& record) const {
    Line line;
    std::string scratch;
    for (const std::string_view field : record.fields)
      line.emplace_back(unquote(field, scratch, delimiter_));
    return line;
  }

  // Returns the offset of the first line at or after `offset` that is not a comment.
  std::size_t skip_comments(std::size_t offset) {
    while (offset < text_.size() && comments_.is_comment(offset)) {
      if (offset >= counted_bytes_ && comment_count_++ == 0) first_comment_offset_ = offset;
      offset = find_next_line(text_, offset);
      counted_bytes_ = std::max(counted_bytes_, offset);
    }
    return offset;
  }

  // Returns the offset at which the data starts.
  std::size_t skip_header(std::size_t offset, std::optional<bool> has_header) {
    std::vector<Line> lines;
    std::vector<CsvRecord> records;
    std::vector<std::size_t> line_offsets{skip_comments(offset)};
    while (line_offsets.back() < text_.size() && lines.size() < kLayoutSampleLineCount) {
      CsvRecord record;
      split_and_check_record(line_offsets.back(), record);
      const std::size_t next = skip_comments(record.next);
      if (records.empty() && record.end == line_offsets.back()) {
        line_offsets.back() = next;  // A blank line above the table.
        continue;
      }
      lines.push_back(unquote_record(record));
      line_offsets.push_back(next);
      records.push_back(std::move(record));
    }
    has_row_names_ = has_header != false && has_row_names(records, delimiter_);
    if (has_row_names_) {
      lines[0].insert(lines[0].begin(), "row.names");
      has_header = true;
    }
    const std::size_t data_line = read_header(lines, has_header, [&](std::size_t line) {
      return file_.format_line_location(line_offsets[line]);
    });
    if (data_line > 0) header_offset_ = line_offsets[data_line - 1];
    return line_offsets[data_line + empty_rows_.size()];
  }

  void index_rows(std::size_t offset) {
    std::string scratch;
    const auto is_filled = [&](std::string_view field) {
      return !trim(unquote(field, scratch, delimiter_)).empty();
    };
    for (CsvRecord record; offset < text_.size(); offset = skip_comments(record.next)) {
      split_and_check_record(offset, record);
      file_.record_read(record.next - offset);
      const std::span<const std::string_view> fields = record.fields;
      if (std::ranges::none_of(fields, is_filled)) {
        if (fields.size() > 1) empty_rows_.push_back(row_offsets_.size());
        continue;
      }
      if (fields.size() > names_.size() &&
          std::ranges::any_of(fields.subspan(names_.size()), is_filled)) {
        throw Error(
            {"", fmt::format("row {} ({})", get_row_number(row_offsets_.size()),
                             file_.format_line_location(offset))},
            fmt::format("it has {} fields, and the header has {}.", fields.size(), names_.size()),
            fmt::format("Put quotes around a field that holds {}, or name the extra column.",
                        delimiter_ == '\t' ? "a tab" : fmt::format("\"{}\"", delimiter_)));
      }
      row_offsets_.push_back(offset);
    }
  }

  std::size_t count_footer_rows() {
    if (row_offsets_.empty()) return 0;
    std::vector<Line> lines;
    CsvRecord record;
    record.next = row_offsets_[get_row_count() - std::min(get_row_count(), kLayoutSampleLineCount)];
    while (record.next < text_.size()) {
      split_record(text_, record.next, delimiter_, record);
      lines.push_back(unquote_record(record));
      record.next = skip_comments(record.next);
    }
    const auto footer = std::span(lines).last(count_footer(lines, names_.size()));
    const auto dropped_count =
        static_cast<std::size_t>(std::ranges::count_if(footer, count_filled_cells));
    if (dropped_count == 0) return 0;
    notes_.push_back(
        fmt::format("From {} on are totals or notes, which are not taken as data.",
                    file_.format_line_location(row_offsets_[get_row_count() - dropped_count])));
    return dropped_count;
  }

  TextFile file_;
  std::string_view text_;
  char delimiter_ = ',';
  CommentDetector comments_;
  std::size_t comment_count_ = 0;
  std::size_t first_comment_offset_ = 0;
  std::size_t counted_bytes_ = 0;  // Comments before this offset are in `comment_count_`.
  bool has_row_names_ = false;     // The header has no field for the first column.
  std::size_t header_offset_ = std::string_view::npos;
  std::vector<std::size_t> row_offsets_;  // By data row.
};

}  // namespace

std::unique_ptr<TableReader> open_csv(Bytes bytes, const TableOptions& options) {
  return std::make_unique<CsvReader>(std::move(bytes), options);
}

}  // namespace cellfill
