#include "io/arrow/arrow_output.h"

#include <map>

#include "base/parallel.h"
#include "cellfill/error.h"
#include "io/arrow/arrow_table.h"
#include "io/conversion.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// One column of one batch, and its patched cells.
struct ArrayPatch {
  const ArrowArray* original;  // Null for a column that had no value.
  std::int64_t offset;
  std::int64_t length;
  std::vector<std::pair<std::int64_t, std::string>> cells;  // Row index and plain text.
  std::string_view default_text;  // Of the other rows, if `original` is null. Empty means null.
};

Shared<ArrowArray> patch_array(const ArrowSchema& field, const ArrayPatch& patch) {
  const ArrowType type(field);
  const ArrowType value_type = get_value_type(field);
  ArrayBuilder builder(type);
  ArrayBuilder dictionary(value_type);
  std::map<std::string, std::int64_t, std::less<>> indices;
  const auto find_or_add_index = [&](std::optional<std::string_view> bytes) {
    const auto [entry, added] =
        indices.try_emplace(std::string(bytes.value_or("")), dictionary.size());
    return std::pair(entry->second, added);
  };
  for (std::int64_t i = 0; field.dictionary != nullptr && i < patch.original->dictionary->length;
       ++i) {
    const auto bytes = value_type.read_bytes(*patch.original->dictionary, i);
    if (bytes) find_or_add_index(bytes);
    dictionary.add(bytes);
  }
  const auto default_bytes =
      patch.default_text.empty() ? std::nullopt : type.encode(patch.default_text);
  auto cell = patch.cells.begin();
  for (std::int64_t row = 0; row < patch.length; ++row) {
    if (cell == patch.cells.end() || cell->first != row) {
      builder.add(patch.original == nullptr ? std::optional<std::string_view>(default_bytes)
                                            : type.read_bytes(*patch.original, patch.offset + row));
      continue;
    }
    const std::string& text = (cell++)->second;
    if (text.empty()) {
      builder.add(std::nullopt);
      continue;
    }
    std::optional<std::string> bytes = value_type.encode(text);
    if (field.dictionary != nullptr) {
      const auto [index, added] = find_or_add_index(bytes);
      if (added) dictionary.add(bytes);
      bytes = type.encode(std::to_string(index));
    }
    if (!bytes)
      throw Error(std::string("the type of \"") + field.name + "\" has no room for a fill.",
                  "Store that column as plain text.");
    builder.add(bytes);
  }
  return std::move(builder).finish(field.dictionary != nullptr ? std::move(dictionary).finish()
                                                               : nullptr);
}

// The output field of `column`. An input column keeps its field, unless that has the null type and
// may receive a value.
Shared<ArrowSchema> select_output_field(const Shared<ArrowSchema>& input_schema,
                                        const TablePatch& patch, std::size_t column) {
  const Field& field = patch.schema[column];
  const bool is_typed = field.is_numeric() || field.storage != PhysicalType::unknown;
  const std::string format =
      get_arrow_format(is_typed ? select_physical_type(field) : PhysicalType::text);
  const auto input_count = static_cast<std::size_t>(input_schema->n_children);
  if (column >= input_count)
    return make_field(patch.added_columns[column - input_count].name, format);
  const Shared<ArrowSchema> input_field = get_child(input_schema, column);
  return get_value_type(*input_field).is_null() && patch.fillable_columns.contains(column)
             ? make_field(input_field->name, format)
             : input_field;
}

BatchSource patch_batches(const ArrowReader& reader, const TablePatch& patch) {
  std::vector<Shared<ArrowSchema>> fields;
  for (const std::size_t column : patch.column_order)
    fields.push_back(select_output_field(reader.get_schema(), patch, column));
  const auto read_next = [&reader, &patch, fields, index = 0UZ]() mutable -> Shared<ArrowArray> {
    const std::span<const std::size_t> offsets = reader.get_batch_offsets();
    if (index + 1 >= offsets.size()) return nullptr;
    std::vector<std::vector<CellPatch>> cells_by_column(patch.schema.size());
    for (CellPatch& cell : patch.take_cells(offsets[index + 1]))
      cells_by_column[cell.column].push_back(std::move(cell));
    const std::size_t first_row = offsets[index];
    const Shared<ArrowArray> batch = reader.load_batch(index++, false);
    const std::size_t input_count = reader.get_column_names().size();
    std::vector<Shared<ArrowArray>> arrays(fields.size());
    parallel_for(fields.size(), [&](std::size_t i) {
      const std::size_t column = patch.column_order[i];
      const bool is_added = column >= input_count;
      const bool keeps_type = !is_added && fields[i].get() == reader.get_schema()->children[column];
      ArrayPatch array_patch{keeps_type ? batch->children[column] : nullptr, batch->offset,
                             batch->length};
      if (is_added)
        array_patch.default_text = patch.added_columns[column - input_count].default_text;
      const PhysicalType storage = get_value_type(*fields[i]).get_physical_type();
      for (const CellPatch& cell : cells_by_column[column])
        array_patch.cells.emplace_back(cell.row - first_row, cell.format_plain(storage));
      arrays[i] = keeps_type && array_patch.cells.empty()
                      ? slice_array(get_child(batch, column), *batch)
                      : patch_array(*fields[i], array_patch);
    });
    return make_array(batch->length, {""}, std::move(arrays));
  };
  return {make_schema(std::move(fields), reader.get_schema()), read_next};
}

BatchSource convert_batches(const TableReader& reader, const TablePatch& patch) {
  const auto converter =
      std::make_shared<RowConverter>(reader, patch, ConversionTarget{.has_arrow_types = true});
  std::vector<Shared<ArrowSchema>> fields;
  for (const auto& column : converter->get_columns())
    fields.push_back(make_field(column.name, column.type.format));
  const auto read_next = [converter]() -> Shared<ArrowArray> {
    const auto rows = converter->read_rows();
    std::vector<Shared<ArrowArray>> arrays;
    for (const auto& column : converter->get_columns()) {
      const ArrowType& type = column.type.arrow_type;
      ArrayBuilder builder(type);
      for (const auto& row : rows) {
        const std::string& text = row[arrays.size()].text;
        const auto bytes = text.empty() ? std::nullopt : type.encode(text);
        if (!bytes && !text.empty())
          throw Error("\"" + truncate_for_display(text) + "\" does not fit the type of \"" +
                          column.name + "\".",
                      "Write CSV.");
        builder.add(bytes);
      }
      arrays.push_back(std::move(builder).finish());
    }
    return rows.empty() ? nullptr : make_array(std::ssize(rows), {""}, std::move(arrays));
  };
  return {make_schema(std::move(fields), nullptr), read_next};
}

}  // namespace

BatchSource create_batch_source(const TableReader& reader, const TablePatch& patch) {
  const auto* arrow_reader = dynamic_cast<const ArrowReader*>(&reader);
  return arrow_reader != nullptr ? patch_batches(*arrow_reader, patch)
                                 : convert_batches(reader, patch);
}

}  // namespace cellfill
