#include "io/jsonl/jsonl_writer.h"

#include <algorithm>

#include "io/conversion.h"
#include "io/jsonl/json_line.h"

namespace cellfill {
namespace {

std::string format_json_or_null(PhysicalType storage, std::string_view text) {
  return text.empty() ? "null" : format_json_value(storage, text);
}

class JsonlPatcher final : public TableWriter {
 public:
  JsonlPatcher(const TableReader& reader, const JsonLayout& layout)
      : reader_(reader), layout_(layout) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    const TextFile& file = layout_.file;
    std::vector<std::string> default_values;
    for (const AddedColumn& column : patch.added_columns) {
      const Field& field = patch.schema[layout_.keys.size() + default_values.size()];
      default_values.push_back(
          format_json_or_null(select_physical_type(field), column.default_text));
    }
    const char* copied_end = file.get_text().data();
    for (std::size_t row = 0; row < layout_.records.size(); ++row) {
      const std::vector<CellPatch> cells = patch.take_cells(row + 1);
      if (cells.empty() && patch.added_columns.empty()) continue;
      const std::string_view record = layout_.records[row];
      file.write_text({copied_end, record.begin()}, output);
      file.write_text(patch_record(row, cells, patch, default_values), output);
      copied_end = record.data() + record.size();
    }
    file.write_text(file.get_text().substr(copied_end - file.get_text().data()), output);
  }

 private:
  // `added_values` starts as the default JSON value of each added column.
  [[nodiscard]] std::string patch_record(std::size_t row, std::span<const CellPatch> cells,
                                         const TablePatch& patch,
                                         std::vector<std::string> added_values) const {
    const std::string_view record = layout_.records[row];
    const std::vector<std::string_view> values = layout_.find_values(row);
    std::vector<std::pair<std::string_view, std::string>> replacements;
    std::string new_members;
    const bool is_padded = record.contains("\": ");
    const auto add_member = [&](const std::string& key, const std::string& value) {
      new_members +=
          (is_padded ? ", " : ",") + format_json_string(key) + (is_padded ? ": " : ":") + value;
    };
    for (const CellPatch& cell : cells) {
      const bool is_added = cell.column >= values.size();
      const PhysicalType storage = select_cell_type(
          cell,
          is_added ? patch.schema[cell.column].storage : reader_.get_physical_type(cell.column),
          patch.schema[cell.column]);
      std::string value =
          format_json_value(storage, is_temporal(storage) ? cell.text : cell.format_plain(storage));
      if (is_added) {
        added_values[cell.column - values.size()] = std::move(value);
      } else if (values[cell.column].empty()) {
        add_member(layout_.keys[cell.column], value);
      } else {
        replacements.emplace_back(values[cell.column], std::move(value));
      }
    }
    for (std::size_t i = 0; i < added_values.size(); ++i)
      add_member(patch.added_columns[i].name, added_values[i]);
    if (std::ranges::all_of(values, &std::string_view::empty)) new_members.erase(0, 1);

    std::string result(record);
    result.insert(result.find_last_not_of(" \t\r\n", result.size() - 2) + 1, new_members);
    std::ranges::sort(replacements, std::greater(),
                      [](const auto& replacement) { return replacement.first.data(); });
    for (const auto& [old_value, new_value] : replacements)
      result.replace(old_value.data() - record.data(), old_value.size(), new_value);
    return result;
  }

  const TableReader& reader_;
  const JsonLayout& layout_;
};

class JsonlConverter final : public TableWriter {
 public:
  JsonlConverter(const TableReader& reader, bool is_array) : reader_(reader), is_array_(is_array) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    RowConverter converter(reader_, patch, {.has_temporal_types = false});
    const auto& columns = converter.get_columns();
    std::vector<std::string> keys;
    for (const auto& column : columns)
      keys.push_back((keys.empty() ? "" : ",") + format_json_string(column.name) + ':');
    if (is_array_) output.write("[");
    std::string_view separator = "\n";
    for (auto rows = converter.read_rows(); !rows.empty(); rows = converter.read_rows()) {
      std::string text;
      for (const auto& row : rows) {
        if (is_array_) text += std::exchange(separator, ",\n");
        text += '{';
        for (std::size_t c = 0; c < row.size(); ++c)
          text += keys[c] + format_json_or_null(columns[c].type.storage, row[c].text);
        text += is_array_ ? "}" : "}\n";
      }
      output.write(text);
    }
    if (is_array_) output.write("\n]\n");
  }

 private:
  const TableReader& reader_;
  bool is_array_;
};

}  // namespace

std::unique_ptr<TableWriter> create_jsonl_patcher(const TableReader& reader,
                                                  const JsonLayout& layout) {
  return std::make_unique<JsonlPatcher>(reader, layout);
}

std::unique_ptr<TableWriter> create_jsonl_converter(const TableReader& reader) {
  return std::make_unique<JsonlConverter>(reader, false);
}

std::unique_ptr<TableWriter> create_json_array_converter(const TableReader& reader) {
  return std::make_unique<JsonlConverter>(reader, true);
}

}  // namespace cellfill
