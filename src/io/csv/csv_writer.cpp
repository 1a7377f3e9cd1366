#include "io/csv/csv_writer.h"

#include <algorithm>
#include <utility>

#include "io/conversion.h"
#include "io/csv/csv_syntax.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kStyleSampleRowCount = 1000;
constexpr std::size_t kPatchBatchRowCount = 4096;
constexpr std::size_t kWriteBufferBytes = 1 << 20;

// Prefixes an apostrophe if a spreadsheet would evaluate the text as a formula.
std::string format_csv_cell(const CellPatch& cell) {
  return (std::isnan(cell.number) && is_spreadsheet_formula(cell.text, cell.is_seen_value) ? "'"
                                                                                           : "") +
         cell.text;
}

// The formatting that all sampled observed cells of a column share.
struct ColumnStyle {
  bool is_quoted = false;
  bool is_padded = false;  // One space follows the delimiter, as in "a, b".
};

std::vector<ColumnStyle> infer_column_styles(const CsvLayout& layout) {
  std::vector<ColumnStyle> styles(layout.column_count);
  std::vector<bool> has_value(layout.column_count);
  CsvRecord record;
  for (const std::size_t offset :
       layout.row_offsets.first(std::min(layout.row_offsets.size(), kStyleSampleRowCount))) {
    split_record(layout.file.get_text(), offset, layout.delimiter, record);
    for (std::size_t c = 0; c < std::min(layout.column_count, record.fields.size()); ++c) {
      const std::string_view field = record.fields[c];
      if (trim(field).empty() || field == "NA") continue;  // R quotes all text but NA.
      if (!has_value[c]) styles[c] = {.is_quoted = true, .is_padded = true};
      has_value[c] = true;
      styles[c].is_quoted &= is_quoted(field);
      styles[c].is_padded &= field.starts_with(' ') && field[1] != ' ';
    }
  }
  return styles;
}

class CsvPatcher final : public TableWriter {
 public:
  explicit CsvPatcher(const CsvLayout& layout)
      : layout_(layout), styles_(infer_column_styles(layout)) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    const std::string_view text = layout_.file.get_text();
    const bool adds_columns = !patch.added_columns.empty();
    std::string buffer;
    std::size_t copied_bytes = 0;
    CsvRecord record;
    std::vector<const CellPatch*> cells_by_column(patch.column_order.size());
    const auto copy_until = [&](std::size_t end) {
      const std::string_view unchanged = text.substr(copied_bytes, end - copied_bytes);
      if (end < text.size() && buffer.size() + unchanged.size() < kWriteBufferBytes) {
        buffer += unchanged;
        return;
      }
      layout_.file.write_text(std::exchange(buffer, {}), output);
      layout_.file.write_text(unchanged, output);
    };
    const auto rewrite_record = [&](std::size_t offset, std::span<const CellPatch> cells,
                                    bool is_header) {
      split_record(text, offset, layout_.delimiter, record);
      copy_until(offset);
      const bool omits_first_name = is_header && layout_.has_row_names;
      if (omits_first_name) record.fields.insert(record.fields.begin(), "");
      // A short record is extended only as far as necessary.
      std::size_t field_count = adds_columns ? cells_by_column.size()
                                             : std::min(record.fields.size(), layout_.column_count);
      for (const CellPatch& cell : cells) {
        cells_by_column[cell.column] = &cell;
        field_count = std::max<std::size_t>(field_count, cell.column + 1);
      }
      const std::size_t record_offset = buffer.size();
      append_record(buffer, record.fields, std::span(cells_by_column).first(field_count), patch,
                    is_header);
      if (omits_first_name) buffer.erase(record_offset, 1);
      for (const CellPatch& cell : cells) cells_by_column[cell.column] = nullptr;
      copied_bytes = record.end;
    };
    if (adds_columns && layout_.header_offset != std::string_view::npos)
      rewrite_record(layout_.header_offset, {}, true);
    for (std::size_t row = 0; row < layout_.row_offsets.size();) {
      const std::size_t end_row = std::min(layout_.row_offsets.size(), row + kPatchBatchRowCount);
      const std::vector<CellPatch> batch = patch.take_cells(end_row);
      for (std::span remaining(batch); row < end_row; ++row) {
        if (const auto cells = take_row(remaining, row); adds_columns || !cells.empty())
          rewrite_record(layout_.row_offsets[row], cells, false);
      }
    }
    copy_until(text.size());
  }

 private:
  // `cells_by_column` has an entry for each field to write, which is null if it is not patched.
  void append_record(std::string& output, std::span<const std::string_view> fields,
                     std::span<const CellPatch* const> cells_by_column, const TablePatch& patch,
                     bool is_header) const {
    const std::size_t input_count = layout_.column_count;
    const char delimiter = layout_.delimiter;
    // Quoted names are what identifies these dialects when the output is read again.
    const bool quotes_names =
        is_header && (delimiter == ' ' || layout_.has_row_names) && is_quoted(fields.back());
    for (std::size_t index = 0; index < cells_by_column.size(); ++index) {
      if (index > 0) output += delimiter;
      const std::size_t column = patch.column_order[index];
      if (const CellPatch* cell = cells_by_column[column]) {
        const ColumnStyle style = column < input_count ? styles_[column] : ColumnStyle();
        const std::string text = format_csv_cell(*cell);
        if (style.is_padded && !text.contains(delimiter)) output += ' ';
        append_field(output, text, delimiter, style.is_quoted);
      } else if (column >= input_count) {
        const AddedColumn& added = patch.added_columns[column - input_count];
        append_field(output, is_header ? added.name : added.default_text, delimiter, quotes_names);
      } else if (column < fields.size()) {
        output += fields[column];
      }
    }
    for (std::size_t c = input_count; c < fields.size(); ++c) (output += delimiter) += fields[c];
  }

  CsvLayout layout_;
  std::vector<ColumnStyle> styles_;
};

class CsvConverter final : public TableWriter {
 public:
  // If `file` is set, the output has its encoding, byte order mark and line break.
  CsvConverter(const TableReader& reader, char delimiter, const TextFile* file = nullptr)
      : reader_(reader), delimiter_(delimiter), file_(file) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    RowConverter converter(reader_, patch,
                           {.has_types = false, .format_patched_cell = format_csv_cell});
    const std::string_view original = file_ != nullptr ? file_->get_text() : "";
    const std::string_view line_break =
        original.substr(0, original.find('\n')).ends_with('\r') ? "\r\n" : "\n";
    std::vector<std::string> null_texts(patch.column_order.size());
    for (std::size_t i = 0; i < patch.null_texts.size(); ++i) {
      // Consecutive spaces are one delimiter to R.
      null_texts[i] = delimiter_ == ' ' ? "NA" : patch.null_texts[patch.column_order[i]];
    }
    std::vector<std::vector<RowConverter::Value>> rows(1);
    for (const auto& column : converter.get_columns()) rows[0].push_back({column.name});
    std::string text(original.substr(0, file_ != nullptr ? file_->get_start_offset() : 0));
    // Quoted names are what identifies the space-delimited dialect when it is read again.
    for (bool quotes_all = delimiter_ == ' '; !rows.empty(); rows = converter.read_rows()) {
      for (const auto& row : rows) {
        for (std::size_t c = 0; c < row.size(); ++c) {
          if (c > 0) text += delimiter_;
          const std::string& value = row[c].text.empty() ? null_texts[c] : row[c].text;
          append_field(text, unescape_string(value), delimiter_,
                       quotes_all || value == kEmptyString);
        }
        text += line_break;
      }
      file_ != nullptr ? file_->write_text(text, output) : output.write(text);
      text.clear();
      quotes_all = false;
    }
  }

 private:
  const TableReader& reader_;
  char delimiter_;
  const TextFile* file_;
};

}  // namespace

std::unique_ptr<TableWriter> create_csv_patcher(const CsvLayout& layout) {
  return std::make_unique<CsvPatcher>(layout);
}

std::unique_ptr<TableWriter> create_dialect_converter(const TableReader& reader,
                                                      const CsvLayout& layout) {
  return std::make_unique<CsvConverter>(reader, layout.delimiter, &layout.file);
}

std::unique_ptr<TableWriter> create_csv_converter(const TableReader& reader) {
  return std::make_unique<CsvConverter>(reader, ',');
}

std::unique_ptr<TableWriter> create_tsv_converter(const TableReader& reader) {
  return std::make_unique<CsvConverter>(reader, '\t');
}

}  // namespace cellfill
