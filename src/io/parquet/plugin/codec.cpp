// The Parquet plug-in.

#include <arrow/api.h>
#include <arrow/c/bridge.h>
#include <arrow/io/api.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_reader.h>
#include <parquet/file_writer.h>

#include "cellfill/error.h"
#include "io/parquet/parquet.h"

namespace cellfill {
namespace {

constexpr const char* kArrowSchemaKey = "ARROW:schema";
// Footer keys that repeat the schema. Their readers would not see a column that they omit.
constexpr std::array<std::string_view, 3> kForeignSchemaKeys{
    "org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema"};

void check_status(const arrow::Status& status) {
  if (!status.ok()) throw_parquet_error(status.message());
}

template <typename T>
T unwrap_result(arrow::Result<T> result) {
  check_status(result.status());
  return std::move(result).ValueUnsafe();
}

// Calls `visit(column_name, value)` for each INT96 value of the file.
template <typename RowMatch>
void visit_int96_values(parquet::ParquetFileReader& file, RowMatch visit) {
  constexpr std::int64_t batch_size = 4096;
  std::vector<parquet::Int96> values(batch_size);
  std::vector<std::int16_t> definition_levels(batch_size);
  std::vector<std::int16_t> repetition_levels(batch_size);
  const auto metadata = file.metadata();
  for (int column = 0; column < metadata->num_columns(); ++column) {
    const parquet::ColumnDescriptor& descriptor = *metadata->schema()->Column(column);
    if (descriptor.physical_type() != parquet::Type::INT96) continue;
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      const auto reader =
          std::static_pointer_cast<parquet::Int96Reader>(file.RowGroup(group)->Column(column));
      std::int64_t count = 0;
      while (reader->ReadBatch(batch_size, definition_levels.data(), repetition_levels.data(),
                               values.data(), &count) > 0) {
        for (std::int64_t i = 0; i < count; ++i) visit(descriptor.name(), values[i]);
      }
    }
  }
}

// INT96 has both more range than 64-bit nanoseconds and more resolution than microseconds.
arrow::TimeUnit::type select_int96_unit(parquet::ParquetFileReader& file) {
  bool needs_nanoseconds = false;
  std::optional<std::string> overflowing_column;
  visit_int96_values(file, [&](const std::string& column_name, const parquet::Int96& value) {
    const std::uint64_t time_of_day = (std::uint64_t{value.value[1]} << 32) | value.value[0];
    needs_nanoseconds = needs_nanoseconds || time_of_day % 1000 != 0;
    if (!overflowing_column &&
        std::abs(parquet::Int96GetMicroSeconds(value) / 1000) > INT64_MAX / 1'000'000)
      overflowing_column = column_name;
  });
  if (needs_nanoseconds && overflowing_column) {
    throw Error("the INT96 timestamps have nanoseconds, and column \"" + *overflowing_column +
                    "\" exceeds the years 1677 to 2262. No 64-bit timestamp represents both.",
                "Round the timestamps to microseconds.");
  }
  return needs_nanoseconds ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO;
}

// `file` must outlive the reader.
std::unique_ptr<parquet::arrow::FileReader> open_reader(const Bytes& file) try {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  parquet::arrow::FileReaderBuilder builder;
  check_status(builder.Open(
      std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(*file)),
      properties));
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_arrow_extensions_enabled(true);
  arrow_properties.set_coerce_int96_timestamp_unit(select_int96_unit(*builder.raw_reader()));
  return unwrap_result(builder.properties(arrow_properties)->Build());
} catch (const parquet::ParquetException& error) {
  throw_parquet_error(error.what());
}

// The index of each top-level field's first leaf column, then the leaf count.
std::vector<int> find_leaf_offsets(const parquet::SchemaDescriptor& schema) {
  std::vector<int> offsets;
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    if (leaf == 0 || schema.GetColumnRoot(leaf) != schema.GetColumnRoot(leaf - 1))
      offsets.push_back(leaf);
  }
  offsets.push_back(schema.num_columns());
  return offsets;
}

// Whether Arrow can write to `original` the values for which it would choose `generated`.
bool is_writable(const parquet::ColumnDescriptor& original,
                 const parquet::ColumnDescriptor& generated) {
  if (original.max_definition_level() != generated.max_definition_level() ||
      original.max_repetition_level() != generated.max_repetition_level())
    return false;
  const parquet::Type::type type = original.physical_type();
  if (type == parquet::Type::INT96) return true;
  if (type == parquet::Type::INT32 || type == parquet::Type::INT64)
    return original.logical_type()->is_decimal() || type == generated.physical_type();
  return type == generated.physical_type() && (type != parquet::Type::FIXED_LEN_BYTE_ARRAY ||
                                               original.type_length() == generated.type_length());
}

// The Parquet schema, codecs and footer keys of an output file.
struct FileLayout {
  std::string root_name = "schema";
  parquet::schema::NodeVector fields;
  parquet::WriterProperties::Builder properties;
  std::shared_ptr<arrow::KeyValueMetadata> footer = std::make_shared<arrow::KeyValueMetadata>();
  bool stores_arrow_schema = true;
};

// Applies the layout of `original` to the columns that `schema` retains. Reusing their schema nodes
// preserves what Arrow's types do not express, such as INT96, ENUM and VARIANT.
void inherit_layout(parquet::arrow::FileReader& original, const arrow::Schema& schema,
                    const parquet::SchemaDescriptor& generated, FileLayout& layout) {
  const auto metadata = original.parquet_reader()->metadata();
  const parquet::SchemaDescriptor& input = *metadata->schema();
  std::shared_ptr<arrow::Schema> input_schema;
  check_status(original.GetSchema(&input_schema));
  const std::vector<int> input_offsets = find_leaf_offsets(input);
  const std::vector<int> output_offsets = find_leaf_offsets(generated);
  const auto row_group = metadata->num_row_groups() > 0 ? metadata->RowGroup(0) : nullptr;
  if (row_group && input.num_columns() > 0)
    layout.properties.compression(row_group->ColumnChunk(0)->compression());
  layout.root_name = input.name();

  bool is_schema_unchanged = schema.num_fields() == input_schema->num_fields();
  for (int field = 0, source = 0;
       field < schema.num_fields() && source < input_schema->num_fields(); ++field) {
    if (schema.field(field)->name() != input_schema->field(source)->name()) continue;
    const bool has_same_type =
        schema.field(field)->type()->Equals(input_schema->field(source)->type());
    is_schema_unchanged = is_schema_unchanged && has_same_type;
    bool is_reusable = has_same_type;
    for (int leaf = input_offsets.at(source), output_leaf = output_offsets.at(field);
         leaf < input_offsets.at(source + 1) && output_leaf < output_offsets.at(field + 1);
         ++leaf, ++output_leaf) {
      is_reusable = is_reusable && is_writable(*input.Column(leaf), *generated.Column(output_leaf));
      if (!row_group) continue;
      const auto codec = row_group->ColumnChunk(leaf)->compression();
      layout.properties.compression(input.Column(leaf)->path(), codec);
      layout.properties.compression(generated.Column(output_leaf)->path(), codec);
    }
    if (is_reusable) layout.fields[field] = input.group_node()->field(source);
    ++source;
  }

  const auto footer = metadata->key_value_metadata();
  layout.stores_arrow_schema = footer && footer->Contains(kArrowSchemaKey);
  layout.footer = std::make_shared<arrow::KeyValueMetadata>();
  for (std::int64_t i = 0; footer && i < footer->size(); ++i) {
    const std::string& key = footer->key(i);
    if (key != kArrowSchemaKey &&
        (is_schema_unchanged || !std::ranges::contains(kForeignSchemaKeys, key)))
      layout.footer->Append(key, footer->value(i));
  }
}

std::unique_ptr<parquet::arrow::FileWriter> open_writer(
    const std::shared_ptr<arrow::Schema>& schema, const Bytes& original_file,
    const std::shared_ptr<arrow::io::OutputStream>& sink) try {
  FileLayout layout;
  layout.properties.compression(parquet::Compression::SNAPPY)
      ->max_row_group_length(INT32_MAX)
      ->enable_page_checksum();
  const auto arrow_properties = parquet::ArrowWriterProperties::Builder().store_schema()->build();
  std::shared_ptr<parquet::SchemaDescriptor> generated;
  const arrow::Status status = parquet::arrow::ToParquetSchema(
      schema.get(), *layout.properties.build(), *arrow_properties, &generated);
  if (!status.ok())
    throw Error("Parquet cannot store a column: " + status.message(), "Cast or drop the column.");
  for (int i = 0; i < schema->num_fields(); ++i)
    layout.fields.push_back(generated->group_node()->field(i));
  if (schema->metadata()) layout.footer = schema->metadata()->Copy();
  if (original_file) inherit_layout(*open_reader(original_file), *schema, *generated, layout);
  if (layout.stores_arrow_schema) {
    check_status(layout.footer->Set(
        kArrowSchemaKey, arrow::util::base64_encode(
                             unwrap_result(arrow::ipc::SerializeSchema(*schema))->ToString())));
  }
  const auto root =
      std::static_pointer_cast<parquet::schema::GroupNode>(parquet::schema::GroupNode::Make(
          layout.root_name, parquet::Repetition::REQUIRED, layout.fields));
  std::unique_ptr<parquet::arrow::FileWriter> writer;
  check_status(parquet::arrow::FileWriter::Make(
      arrow::default_memory_pool(),
      parquet::ParquetFileWriter::Open(sink, root, layout.properties.build(), layout.footer),
      schema, arrow_properties, &writer));
  return writer;
} catch (const parquet::ParquetException& error) {
  throw_parquet_error(error.what());
}

class RowGroups final : public Batches {
 public:
  explicit RowGroups(Bytes file) : file_(std::move(file)), reader_(open_reader(file_)) {}

  [[nodiscard]] Shared<ArrowSchema> get_schema() const override {
    std::shared_ptr<arrow::Schema> schema;
    check_status(reader_->GetSchema(&schema));
    return import_node<ArrowSchema>(
        [&](ArrowSchema* out) { check_status(arrow::ExportSchema(*schema, out)); });
  }

  [[nodiscard]] std::vector<std::size_t> get_batch_sizes() const override {
    std::vector<std::size_t> sizes;
    for (int group = 0; group < reader_->num_row_groups(); ++group)
      sizes.push_back(reader_->parquet_reader()->metadata()->RowGroup(group)->num_rows());
    return sizes;
  }

  [[nodiscard]] Shared<ArrowArray> read_batch(std::size_t batch) const override {
    const auto rows = unwrap_result(
        unwrap_result(reader_->ReadRowGroup(static_cast<int>(batch)))->CombineChunksToBatch());
    check_status(rows->ValidateFull());
    return import_node<ArrowArray>(
        [&](ArrowArray* out) { check_status(arrow::ExportRecordBatch(*rows, out)); });
  }

 private:
  Bytes file_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
};

class Codec final : public ParquetCodec {
 public:
  [[nodiscard]] std::shared_ptr<const Batches> open(const Bytes& file) const override {
    return std::make_shared<const RowGroups>(file);
  }

  void write(ArrowArrayStream* table, const Bytes& original_file, OutputFile& out) const override {
    const auto batches = unwrap_result(arrow::ImportRecordBatchReader(table));
    const auto sink = std::make_shared<Sink>();
    const auto writer = open_writer(batches->schema(), original_file, sink);
    for (const auto& batch : *batches) {
      check_status(writer->WriteTable(
          *unwrap_result(arrow::Table::FromRecordBatches({unwrap_result(batch)})), INT32_MAX));
      out.write(std::exchange(sink->pending, {}));
    }
    check_status(writer->Close());
    out.write(sink->pending);
  }

 private:
  // Buffers the output, so that an OutputFile error does not propagate through Arrow.
  struct Sink final : arrow::io::OutputStream {
    std::string pending;
    std::int64_t written = 0;

    arrow::Status Write(const void* data, std::int64_t size) override {
      pending.append(static_cast<const char*>(data), size);
      written += size;
      return arrow::Status::OK();
    }
    arrow::Status Close() override { return arrow::Status::OK(); }
    [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return written; }
    [[nodiscard]] bool closed() const override { return false; }
  };
};

}  // namespace
}  // namespace cellfill

extern "C" CELLFILL_API const cellfill::ParquetCodec* cellfill_parquet_codec() {
  static const cellfill::Codec codec;
  return &codec;
}
