#include "io/jsonl/jsonl_format.h"

#include <algorithm>
#include <ranges>

#include "base/option_marks.h"
#include "cellfill/error.h"
#include "io/jsonl/json_line.h"
#include "io/jsonl/jsonl_writer.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::string_view kWhitespace = " \t\r\n";

// The offset of the comma or bracket that ends the array element at `offset`, or the text's size.
std::size_t find_element_end(std::string_view text, std::size_t offset) {
  bool is_in_string = false;
  for (std::size_t depth = 0; offset < text.size(); ++offset) {
    const char c = text[offset];
    if (c == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (c == '\\') ++offset;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']' || c == ',') {
      if (depth == 0) return offset;
      if (c != ',') --depth;
    }
  }
  return text.size();
}

class JsonReader final : public TableReader {
 public:
  JsonReader(Bytes bytes, const TableOptions& options)
      : layout_{.file = TextFile(std::move(bytes), options.encoding)} {
    const std::size_t start =
        layout_.file.get_text().find_first_not_of(kWhitespace, layout_.file.get_start_offset());
    is_array_ = start != std::string_view::npos && layout_.file.get_text()[start] == '[';
    is_array_ ? index_array(start) : index_lines();
    if (layout_.keys.empty()) throw Error("the table is empty.", "It needs an object with a key.");
    if (!is_array_ && layout_.records.size() == 1 &&
        std::ranges::contains(storages_, PhysicalType::nested) &&
        std::ranges::all_of(storages_,
                            [](auto storage) { return storage == PhysicalType::nested; })) {
      throw Error("this is one JSON object of nested values, not an object for each row.",
                  "Extract the rows, as in jq '.data', or use to_json(orient=\"records\").");
    }
    names_ = make_names_unique(layout_.keys);
  }

  [[nodiscard]] FormatTraits get_traits() const override {
    return {.extension = is_array_ ? ".json" : ".jsonl",
            .escapes_strings = true,
            .may_omit_null_columns = true};
  }
  [[nodiscard]] bool can_store_value(const CellPatch& cell) const override {
    return layout_.file.can_encode(cell.text);
  }
  [[nodiscard]] std::size_t get_row_count() const override { return layout_.records.size(); }
  [[nodiscard]] std::string format_cell_location(std::size_t row,
                                                 std::size_t /*column*/) const override {
    return layout_.file.format_line_location(layout_.records[row].data() -
                                             layout_.file.get_text().data());
  }
  [[nodiscard]] PhysicalType get_physical_type(std::size_t column) const override {
    return storages_[column].value_or(PhysicalType::unknown);
  }

  [[nodiscard]] CellBlock read_cells(std::span<const std::size_t> rows,
                                     std::span<const std::size_t> columns) const override {
    CellBlock block{.texts = std::vector<std::string_view>(rows.size() * columns.size())};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::vector<std::string_view> values = layout_.find_values(rows[i]);
      layout_.file.record_read(layout_.records[rows[i]].size());
      for (std::size_t c = 0; c < columns.size(); ++c) {
        std::string_view value = values[columns[c]];
        if (value.starts_with('"') && get_physical_type(columns[c]) != PhysicalType::nested) {
          value = escape_string(!value.contains('\\') ? value.substr(1, value.size() - 2)
                                                      : block.store_text(parse_json_string(value)));
        } else if (value == "null") {
          value = {};
        }
        block.texts[(c * rows.size()) + i] = value;
      }
    }
    return block;
  }

  [[nodiscard]] std::unique_ptr<TableWriter> create_converter(
      const TableReader& source) const override {
    return is_array_ ? create_json_array_converter(source) : create_jsonl_converter(source);
  }
  [[nodiscard]] std::unique_ptr<TableWriter> create_preserving_writer() const override {
    return create_jsonl_patcher(*this, layout_);
  }

 private:
  void index_lines() {
    const std::string_view text = layout_.file.get_text();
    for (std::size_t offset = layout_.file.get_start_offset(), end = 0; offset < text.size();
         offset = end + 1) {
      end = std::min(text.find('\n', offset), text.size());
      for (const auto line : std::views::split(text.substr(offset, end - offset), '\r')) {
        if (const auto record = trim(std::string_view(line)); !record.empty()) add_record(record);
      }
    }
  }

  // `offset` is that of the opening bracket.
  void index_array(std::size_t offset) {
    const std::string_view text = layout_.file.get_text();
    do {
      const std::size_t end = find_element_end(text, ++offset);
      const std::string_view record = trim(text.substr(offset, end - offset));
      if (record.empty() && (!layout_.records.empty() || text.substr(end).starts_with(','))) {
        throw Error({"", layout_.file.format_line_location(end)},
                    "the JSON array lacks an element after a comma.",
                    "Remove the comma, or export the file again.");
      }
      if (!record.empty()) add_record(record);
      offset = end;
    } while (text.substr(offset).starts_with(','));
    if (trim(text.substr(offset)) != "]") {
      throw Error({"", layout_.file.format_line_location(offset)},
                  "the JSON array is truncated or followed by text.",
                  "The file must be one array of objects.");
    }
  }

  void add_record(std::string_view record) try {
    register_members(record);
    layout_.records.push_back(record);
    layout_.file.record_read(record.size());
  } catch (const Error& error) {
    throw Error(
        {"", layout_.file.format_line_location(record.data() - layout_.file.get_text().data())},
        get_marked_finding(error), get_marked_remedy(error));
  }

  void register_members(std::string_view line) {
    if (line.size() > kMaxRecordBytes)
      throw Error("this record is past the limit of 64 MiB.", "Put one object on each line.");
    for (const JsonMember& member : parse_json_members(line)) {
      const auto [entry, is_new] =
          layout_.columns_by_key.try_emplace(member.key, layout_.keys.size());
      if (is_new) {
        layout_.keys.push_back(member.key);
        storages_.emplace_back();
      }
      const PhysicalType member_type = member.get_physical_type();
      std::optional<PhysicalType>& storage = storages_[entry->second];
      if (member_type != PhysicalType::unknown) storage = unify_types(storage, member_type);
    }
    if (layout_.keys.size() > kMaxColumnCount)
      throw Error("there are more than 20,000 keys.", "Use the same keys on each line.");
  }

  JsonLayout layout_;
  bool is_array_ = false;
  std::vector<std::optional<PhysicalType>> storages_;  // By column.
};

}  // namespace

std::vector<std::string_view> JsonLayout::find_values(std::size_t row) const {
  std::vector<std::string_view> values(keys.size());
  for (const JsonMember& member : parse_json_members(records[row]))
    values[columns_by_key.at(member.key)] = member.value;
  return values;
}

std::unique_ptr<TableReader> open_json_lines(Bytes bytes, const TableOptions& options) {
  return std::make_unique<JsonReader>(std::move(bytes), options);
}

}  // namespace cellfill
