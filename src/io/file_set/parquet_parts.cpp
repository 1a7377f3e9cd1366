// A data set of Parquet files, as one sequence of Arrow batches.

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "io/arrow/arrow_table.h"
#include "io/file_set/parts.h"
#include "io/parquet/parquet.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

std::string get_field_name(const ArrowSchema* field) {
  return field->name == nullptr ? "" : field->name;
}

bool are_fields_equal(const ArrowSchema* left, const ArrowSchema* right);

// Ignores the name and the nullability of the fields themselves.
bool are_types_equal(const ArrowSchema* left, const ArrowSchema* right) {
  if (left == nullptr || right == nullptr) return left == right;
  return std::string_view(left->format) == right->format &&
         ((left->flags ^ right->flags) & ~ARROW_FLAG_NULLABLE) == 0 &&
         are_types_equal(left->dictionary, right->dictionary) &&
         std::ranges::equal(std::span(left->children, left->n_children),
                            std::span(right->children, right->n_children), are_fields_equal);
}

bool are_fields_equal(const ArrowSchema* left, const ArrowSchema* right) {
  return get_field_name(left) == get_field_name(right) && left->flags == right->flags &&
         are_types_equal(left, right);
}

// Whether `field` has the null type, which pandas writes for a column without a value, and can take
// the type of `target`.
bool is_promotable(const ArrowSchema& field, const ArrowSchema& target) {
  return ArrowType(field).is_null() &&
         get_value_type(target).get_physical_type() != PhysicalType::nested;
}

// A nullable field with the type of `type_source` and the name of `name_source`.
Shared<ArrowSchema> merge_fields(const Shared<ArrowSchema>& type_source,
                                 const Shared<ArrowSchema>& name_source) {
  const auto owner = std::make_shared<std::pair<ArrowSchema, std::array<Shared<ArrowSchema>, 2>>>(
      *type_source, std::array{type_source, name_source});
  owner->first.name = name_source->name;
  owner->first.flags |= ARROW_FLAG_NULLABLE;
  return {owner, &owner->first};
}

// An array of `length` copies of the plain `text`, or of nulls if that is empty.
Shared<ArrowArray> make_constant_array(const ArrowSchema& field, std::string_view text,
                                       std::int64_t length) {
  const ArrowType type(field);
  const auto bytes = text.empty() ? std::nullopt : type.encode(text);
  ArrayBuilder builder(type);
  for (std::int64_t row = 0; row < length; ++row) builder.add(bytes);
  return std::move(builder).finish(
      field.dictionary != nullptr ? ArrayBuilder(get_value_type(field)).finish() : nullptr);
}

// The column `column` of `batch`, which has `schema`, as an array of `field`.
Shared<ArrowArray> conform_column(const Shared<ArrowArray>& batch, const ArrowSchema& schema,
                                  std::size_t column, const ArrowSchema& field) {
  return are_types_equal(schema.children[column], &field)
             ? slice_array(get_child(batch, column), *batch)
             : make_constant_array(field, "", batch->length);
}

// The row groups of all parts, with the table's columns. Only one file is open at a time.
class ConcatenatedBatches final : public Batches {
 public:
  explicit ConcatenatedBatches(PartSet set) : set_(std::move(set)) {
    for (std::size_t index = 0; index < set_.parts.size(); ++index)
      locate_part_errors(set_.parts[index].path, [&] { append_part(index); });
    const Shared<ArrowSchema> first_schema = open_part(set_.get_first_index()).get_schema();
    for (std::size_t column = fields_.size(); column < set_.names.size(); ++column)
      fields_.push_back(make_field(set_.names[column], has_integer_values(column) ? "l" : "u"));
    schema_ = make_schema(fields_, first_schema);
  }

  [[nodiscard]] const PartSet& get_set() const { return set_; }
  [[nodiscard]] Shared<ArrowSchema> get_schema() const override { return schema_; }
  [[nodiscard]] std::vector<std::size_t> get_batch_sizes() const override { return sizes_; }

  [[nodiscard]] Shared<ArrowArray> read_batch(std::size_t index) const override {
    const auto [part_index, group_index] = locations_[index];
    const Part& part = set_.parts[part_index];
    const Shared<ArrowArray> batch = locate_part_errors(
        part.path, [&] { return open_part(part_index).read_batch(group_index); });
    std::vector<Shared<ArrowArray>> arrays;
    for (std::size_t column = 0; column < fields_.size(); ++column) {
      const ArrowSchema& field = *fields_[column];
      arrays.push_back(
          column < part.columns.size()
              ? conform_column(batch, *open_schema_, part.columns[column], field)
              : make_constant_array(field, set_.get_key_value(part, column), batch->length));
    }
    return make_array(batch->length, {""}, std::move(arrays));
  }

 private:
  const Batches& open_part(std::size_t index) const {
    if (!open_file_ || open_index_ != index) {
      const auto file = open_parquet(set_.parts[index].file.bytes);
      open_schema_ = file->get_schema();
      open_file_ = file;
      open_index_ = index;
    }
    return *open_file_;
  }

  void append_part(std::size_t index) {
    const Part& part = set_.parts[index];
    if (part.file.bytes->empty()) {
      set_.register_part(index, {}, 0);
      return;
    }
    const std::vector<std::size_t> sizes = open_part(index).get_batch_sizes();
    const std::vector<std::string> names(
        std::from_range, std::span(open_schema_->children, open_schema_->n_children) |
                             std::views::transform(get_field_name));
    set_.register_part(index, make_names_unique(names),
                       std::ranges::fold_left(sizes, 0UZ, std::plus()));
    if (!part.has_columns()) return;
    for (std::size_t column = 0; column < part.columns.size(); ++column)
      unify_field(column, get_child(open_schema_, part.columns[column]));
    for (std::size_t group = 0; group < sizes.size(); ++group)
      locations_.emplace_back(index, group);
    sizes_.append_range(sizes);
  }

  void unify_field(std::size_t column, const Shared<ArrowSchema>& part_field) {
    if (column == fields_.size()) fields_.push_back(part_field);
    Shared<ArrowSchema>& field = fields_[column];
    if (are_types_equal(field.get(), part_field.get()) || is_promotable(*part_field, *field)) {
      if ((part_field->flags & ~field->flags & ARROW_FLAG_NULLABLE) != 0)
        field = merge_fields(field, field);
    } else if (is_promotable(*field, *part_field)) {
      field = merge_fields(part_field, field);
    } else {
      throw Error(fmt::format("its schema differs from that of the earlier part files: column {} "
                              "has another type (Arrow format \"{}\", and \"{}\" before).",
                              quote_text(set_.names[column]), part_field->format, field->format),
                  "Cast the column to one type, or fill the part files separately.");
    }
  }

  // Whether an integer type keeps the text of each value of a partition key.
  [[nodiscard]] bool has_integer_values(std::size_t column) const {
    return std::ranges::all_of(set_.parts, [&](const Part& part) {
      if (!part.has_columns()) return true;
      const std::string& value = set_.get_key_value(part, column);
      return value.empty() || std::to_string(parse_plain<std::int64_t>(value).value_or(0)) == value;
    });
  }

  PartSet set_;
  std::vector<Shared<ArrowSchema>> fields_;
  Shared<ArrowSchema> schema_;
  std::vector<std::size_t> sizes_;
  std::vector<std::pair<std::size_t, std::size_t>> locations_;  // By batch: part and row group.
  mutable std::shared_ptr<const Batches> open_file_;
  mutable Shared<ArrowSchema> open_schema_;
  mutable std::size_t open_index_ = 0;
};

// One part as it is written: a column of the null type that may be filled has the table's type.
class PromotedBatches final : public Batches {
 public:
  PromotedBatches(const Part& part, const Shared<ArrowSchema>& table_schema,
                  const std::set<std::size_t>& fillable_columns)
      : file_(open_parquet(part.file.bytes)), file_schema_(file_->get_schema()) {
    std::vector<Shared<ArrowSchema>> fields(part.columns.size());
    for (const auto [table_column, column] : std::views::enumerate(part.columns)) {
      fields[column] = get_child(file_schema_, column);
      if (ArrowType(*fields[column]).is_null() && fillable_columns.contains(column))
        fields[column] = merge_fields(get_child(table_schema, table_column), fields[column]);
    }
    schema_ = make_schema(std::move(fields), file_schema_);
  }

  [[nodiscard]] Shared<ArrowSchema> get_schema() const override { return schema_; }
  [[nodiscard]] std::vector<std::size_t> get_batch_sizes() const override {
    return file_->get_batch_sizes();
  }
  [[nodiscard]] Shared<ArrowArray> read_batch(std::size_t index) const override {
    const Shared<ArrowArray> batch = file_->read_batch(index);
    std::vector<Shared<ArrowArray>> arrays;
    for (const ArrowSchema* field : std::span(schema_->children, schema_->n_children))
      arrays.push_back(conform_column(batch, *file_schema_, arrays.size(), *field));
    return make_array(batch->length, {""}, std::move(arrays));
  }

 private:
  std::shared_ptr<const Batches> file_;
  Shared<ArrowSchema> file_schema_;
  Shared<ArrowSchema> schema_;
};

class ParquetPartsReader final : public ArrowReader {
 public:
  // `set` belongs to `batches`.
  ParquetPartsReader(std::shared_ptr<const Batches> batches, const PartSet& set)
      : ArrowReader(std::move(batches), set.parts[set.get_first_index()].file.bytes), set_(set) {
    set_.for_each_null_key([&](std::size_t row, std::size_t column) { exclude_cell(row, column); });
  }

  [[nodiscard]] bool can_store_value(const CellPatch& cell) const override {
    return !set_.is_key(cell.column) && ArrowReader::can_store_value(cell);
  }
  [[nodiscard]] std::string format_cell_location(std::size_t row,
                                                 std::size_t /*column*/) const override {
    const Part& part = set_.parts[set_.find_part_index(row)];
    return fmt::format("{}, row {}", part.relative_path.string(), row - part.first_row);
  }
  [[nodiscard]] std::unique_ptr<TableOutput> create_native_output(
      const std::string& path, const AccessLimit& limit) const override {
    return create_part_set_output(set_, path, limit,
                                  std::bind_front(&ParquetPartsReader::write_part, this));
  }

 private:
  void write_part(std::size_t index, const TablePatch& patch, OutputFile& file) const {
    const Part& part = set_.parts[index];
    const ArrowReader reader(
        std::make_shared<const PromotedBatches>(part, get_schema(), patch.fillable_columns),
        part.file.bytes);
    reader.create_preserving_writer()->write_table(patch, file);
  }

  const PartSet& set_;
};

}  // namespace

std::unique_ptr<TableReader> open_parquet_parts(PartSet set) {
  const auto batches = std::make_shared<const ConcatenatedBatches>(std::move(set));
  return std::make_unique<ParquetPartsReader>(batches, batches->get_set());
}

}  // namespace cellfill
