#pragma once

#include <map>
#include <mutex>

#include "io/arrow/values.h"
#include "io/table_reader.h"

namespace cellfill {

// The type of a field's values, also if they are dictionary-encoded.
ArrowType get_value_type(const ArrowSchema& field);

// The rows of `array`, a child of `batch`, that the batch's offset and length select.
Shared<ArrowArray> slice_array(const Shared<ArrowArray>& array, const ArrowArray& batch);

// Reads Arrow batches, from memory or a Parquet file. A null or NaN is a missing cell.
class ArrowReader : public TableReader {
 public:
  // `file` is the Parquet file that the batches come from, if any.
  ArrowReader(std::shared_ptr<const Batches> batches, Bytes file);

  [[nodiscard]] FormatTraits get_traits() const override {
    return {.extension = ".parquet", .escapes_strings = true, .has_arrow_types = true};
  }
  [[nodiscard]] std::size_t get_row_count() const override { return batch_offsets_.back(); }
  [[nodiscard]] PhysicalType get_physical_type(std::size_t column) const override {
    return types_[column].get_physical_type();
  }
  [[nodiscard]] bool can_store_value(const CellPatch& cell) const override;
  [[nodiscard]] CellBlock read_cells(std::span<const std::size_t> rows,
                                     std::span<const std::size_t> columns) const override;
  [[nodiscard]] std::unique_ptr<TableWriter> create_preserving_writer() const override;
  [[nodiscard]] std::unique_ptr<TableWriter> create_converter(
      const TableReader& source) const override;

  [[nodiscard]] const Shared<ArrowSchema>& get_schema() const { return schema_; }
  [[nodiscard]] const Bytes& get_file() const { return file_; }
  // The first row of each batch, then the row count.
  [[nodiscard]] std::span<const std::size_t> get_batch_offsets() const { return batch_offsets_; }
  // Reads through a bounded cache. `keep_all` disables eviction from then on.
  [[nodiscard]] Shared<ArrowArray> load_batch(std::size_t index, bool keep_all) const;

 protected:
  // The key of a number, a date and the like is its bytes.
  [[nodiscard]] CellBlock read_keys(std::span<const std::size_t> rows,
                                    std::span<const std::size_t> columns) const override;
  void convert_keys_to_texts(std::size_t column, RawColumn& cells) const override;

 private:
  [[nodiscard]] bool has_text_keys(std::size_t column) const;
  std::shared_ptr<const Batches> batches_;
  Bytes file_;
  Shared<ArrowSchema> schema_;
  std::vector<ArrowType> types_;  // The value type of each column.
  std::vector<std::size_t> batch_offsets_{0};
  mutable std::mutex mutex_;
  mutable std::map<std::size_t, Shared<ArrowArray>> cache_;
  mutable bool keeps_all_ = false;
};

}  // namespace cellfill
