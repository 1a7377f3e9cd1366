// A data set of delimited text or JSON files, each of which has its own reader.

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/numeric.h"
#include "io/file_set/parts.h"
#include "io/formats.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxPartNoteCount = 5;
constexpr std::size_t kDecimalMarkSampleRowCount = 1000;

bool is_number_text(std::string_view text) {
  return trim(text).find_first_not_of("0123456789.,+-") == std::string_view::npos;
}

// The decimal mark of the first of `texts` that has an unambiguous one, or 0.
char detect_decimal_mark(std::span<const std::string_view> texts) {
  for (const std::string_view cell : texts) {
    const std::string_view text = trim(cell);
    const std::size_t index = text.find_last_of(".,");
    if (!is_number_text(text) || index == std::string_view::npos) continue;
    const std::size_t decimal_count = text.size() - index - 1;  // Three may be a digit group.
    if (text.find(text[index]) == index && decimal_count != 0 && decimal_count != 3)
      return text[index];
  }
  return 0;
}

std::string swap_decimal_marks(std::string_view text) {
  std::string swapped(text);
  if (!is_number_text(text)) return swapped;
  for (char& c : swapped) {
    if (c == '.' || c == ',') c = c == '.' ? ',' : '.';
  }
  return swapped;
}

char get_decimal_hint(const TableReader& reader) { return reader.read_table({}, {}).decimal_hint; }

class TextPartsReader final : public TableReader {
 public:
  TextPartsReader(PartSet set, const TableOptions& options)
      : set_(std::move(set)), readers_(set_.parts.size()), swapped_columns_(set_.parts.size()) {
    for (std::size_t index = 0; index < readers_.size(); ++index)
      locate_part_errors(set_.parts[index].path, [&] { open_part(index, options); });
    decimal_hint_ = get_decimal_hint(get_first_reader());
    names_ = make_names_unique(set_.names);
    std::size_t note_count = 0;
    for (std::size_t index = 0; index < readers_.size(); ++index) {
      if (!readers_[index]) continue;
      inherit_layout(set_.parts[index], *readers_[index]);
      for (const std::string& note : readers_[index]->get_notes()) {
        if (note_count++ < kMaxPartNoteCount)
          notes_.push_back(set_.parts[index].relative_path.string() + ": " + note);
      }
    }
    if (note_count > kMaxPartNoteCount) {
      notes_.push_back(
          fmt::format("Further notes on the layout of files: {}.", note_count - kMaxPartNoteCount));
    }
    set_.for_each_null_key([&](std::size_t row, std::size_t column) { exclude_cell(row, column); });
    unify_decimal_marks();
  }

  [[nodiscard]] FormatTraits get_traits() const override { return get_first_reader().get_traits(); }
  [[nodiscard]] std::size_t get_row_count() const override { return set_.get_row_count(); }

  [[nodiscard]] PhysicalType get_physical_type(std::size_t column) const override {
    return column < types_.size() ? types_[column].value_or(PhysicalType::unknown)
                                  : PhysicalType::unknown;
  }

  [[nodiscard]] bool can_store_value(const CellPatch& cell) const override {
    if (set_.is_key(cell.column)) return false;
    const std::size_t index = set_.find_part_index(cell.row);
    const Part& part = set_.parts[index];
    CellPatch part_cell = cell;
    part_cell.row -= part.first_row;
    part_cell.column = cell.column < part.columns.size()
                           ? part.columns[cell.column]
                           : cell.column - names_.size() + part.columns.size();
    return readers_[index]->can_store_value(part_cell);
  }

  [[nodiscard]] std::string format_cell_location(std::size_t row,
                                                 std::size_t column) const override {
    const std::size_t index = set_.find_part_index(row);
    const Part& part = set_.parts[index];
    const std::string location = readers_[index]->format_cell_location(
        row - part.first_row, column < part.columns.size() ? part.columns[column] : 0);
    return part.relative_path.string() + (location.empty() ? "" : ", " + location);
  }

  [[nodiscard]] CellBlock read_cells(std::span<const std::size_t> rows,
                                     std::span<const std::size_t> columns) const override {
    CellBlock block{.texts = std::vector<std::string_view>(rows.size() * columns.size())};
    std::map<std::size_t, std::vector<std::size_t>> positions_by_part;  // Indices into `rows`.
    for (std::size_t i = 0; i < rows.size(); ++i)
      positions_by_part[set_.find_part_index(rows[i])].push_back(i);
    for (const auto& [index, positions] : positions_by_part) {
      const Part& part = set_.parts[index];
      std::vector<std::size_t> part_rows;
      for (const std::size_t position : positions)
        part_rows.push_back(rows[position] - part.first_row);
      std::vector<std::size_t> part_columns;
      for (const std::size_t column : columns) {
        if (column < part.columns.size()) part_columns.push_back(part.columns[column]);
      }
      const auto part_block =
          std::make_shared<const CellBlock>(readers_[index]->read_cells(part_rows, part_columns));
      block.owners.push_back(part_block);
      auto part_text = part_block->texts.begin();
      for (std::size_t c = 0; c < columns.size(); ++c) {
        const bool is_stored = columns[c] < part.columns.size();
        const bool is_swapped =
            is_stored && swapped_columns_[index].contains(part.columns[columns[c]]);
        for (const std::size_t position : positions) {
          std::string_view& text = block.texts[(c * rows.size()) + position];
          text = is_stored ? *part_text++ : std::string_view(set_.get_key_value(part, columns[c]));
          if (is_swapped) text = block.store_text(swap_decimal_marks(text));
        }
      }
    }
    return block;
  }

  [[nodiscard]] std::unique_ptr<TableWriter> create_preserving_writer() const override {
    return create_converter(*this);
  }
  [[nodiscard]] std::unique_ptr<TableWriter> create_converter(
      const TableReader& source) const override {
    return get_first_reader().create_converter(source);
  }
  [[nodiscard]] std::unique_ptr<TableOutput> create_native_output(
      const std::string& path, const AccessLimit& limit) const override {
    return create_part_set_output(set_, path, limit,
                                  std::bind_front(&TextPartsReader::write_part, this));
  }

 private:
  [[nodiscard]] const TableReader& get_first_reader() const {
    return *readers_[set_.get_first_index()];
  }

  void open_part(std::size_t index, const TableOptions& options) {
    const LoadedFile& file = set_.parts[index].file;
    if (trim(*file.bytes).empty() || *file.bytes == "\uFEFF") {
      set_.register_part(index, {}, 0);
      return;
    }
    readers_[index] = open_loaded_table(file, options, set_.parts[index].path);
    const TableReader& reader = *readers_[index];
    if (reader.get_traits().extension == ".xlsx")
      throw Error("a workbook cannot be part of a data set.", "Fill it separately.");
    set_.register_part(index, reader.get_column_names(), reader.get_row_count());
    if (reader.get_column_names().empty()) {
      readers_[index].reset();
    } else if (reader.get_traits().escapes_strings != get_traits().escapes_strings) {
      throw Error(
          "its format differs from that of " + set_.parts[set_.get_first_index()].path + '.',
          "Move it out of the data set, or start its name with \"_\".");
    }
  }

  // Takes over the column types, the empty rows and the excluded cells of a part.
  void inherit_layout(const Part& part, const TableReader& reader) {
    types_.resize(part.columns.size());
    for (std::size_t column = 0; column < types_.size(); ++column) {
      const PhysicalType type = reader.get_physical_type(part.columns[column]);
      if (type != PhysicalType::unknown) types_[column] = unify_types(types_[column], type);
    }
    const std::size_t earlier_count = empty_rows_.size();
    for (std::size_t row = 0; row <= part.row_count; ++row)
      empty_rows_.resize(earlier_count + reader.get_row_number(row) - row, part.first_row + row);
    if (reader.get_notes().empty()) return;  // A reader reports each exclusion in a note.
    std::size_t first_row = part.first_row;
    reader.for_each_block(make_index_range(part.row_count), part.columns, [&](auto blocks) {
      for (const CellBlock& block : blocks) {
        const std::size_t row_count = block.texts.size() / part.columns.size();
        for (std::size_t i = 0; i < block.texts.size(); ++i) {
          if (block.texts[i] == kReadOnlyCellSentinel)
            exclude_cell(first_row + (i % row_count), i / row_count);
        }
        first_row += row_count;
      }
    });
  }

  // A column has one number format, so where files of different dialects disagree on its decimal
  // mark, cells are translated to that of the first file, and fills are translated back.
  void unify_decimal_marks() {
    if (std::ranges::all_of(readers_, [&](const auto& reader) {
          return !reader || get_decimal_hint(*reader) == decimal_hint_;
        }))
      return;
    std::vector<char> table_marks(set_.stored_column_count);
    for (std::size_t index = 0; index < readers_.size(); ++index) {
      const Part& part = set_.parts[index];
      if (part.row_count == 0) continue;
      const auto rows = make_index_range(std::min(part.row_count, kDecimalMarkSampleRowCount));
      const CellBlock block = readers_[index]->read_cells(rows, part.columns);
      for (std::size_t column = 0; column < table_marks.size(); ++column) {
        const char mark =
            detect_decimal_mark(std::span(block.texts).subspan(column * rows.size(), rows.size()));
        if (table_marks[column] == 0) table_marks[column] = mark;
        if (mark != 0 && mark != table_marks[column])
          swapped_columns_[index].insert(part.columns[column]);
      }
    }
  }

  void write_part(std::size_t index, const TablePatch& patch, OutputFile& file) const {
    TablePatch translated = patch;
    translated.take_cells = [&](std::size_t end_row) {
      std::vector<CellPatch> cells = patch.take_cells(end_row);
      for (CellPatch& cell : cells) {
        if (swapped_columns_[index].contains(cell.column))
          cell.text = swap_decimal_marks(cell.text);
      }
      return cells;
    };
    readers_[index]->create_preserving_writer()->write_table(translated, file);
  }

  PartSet set_;
  std::vector<std::unique_ptr<TableReader>> readers_;  // By part. Null for a file without columns.
  // By part: its columns whose decimal mark differs from the table's.
  std::vector<std::set<std::size_t>> swapped_columns_;
  std::vector<std::optional<PhysicalType>> types_;  // By stored column.
};

}  // namespace

std::unique_ptr<TableReader> open_text_parts(PartSet set, const TableOptions& options) {
  return std::make_unique<TextPartsReader>(std::move(set), options);
}

}  // namespace cellfill
