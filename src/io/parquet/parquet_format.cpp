#include "io/parquet/parquet_format.h"

#include <utility>

#include "io/arrow/arrow_output.h"
#include "io/arrow/arrow_table.h"
#include "io/parquet/parquet.h"

namespace cellfill {
namespace {

class ParquetWriter final : public TableWriter {
 public:
  ParquetWriter(const TableReader& reader, Bytes original_file)
      : reader_(reader), original_file_(std::move(original_file)) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    write_parquet(create_batch_source(reader_, patch), original_file_, output);
  }

 private:
  const TableReader& reader_;
  Bytes original_file_;
};

// Copies the file's bytes if the patch changes nothing, which is faster than encoding them again.
class ParquetPatcher final : public TableWriter {
 public:
  explicit ParquetPatcher(const ArrowReader& reader) : reader_(reader) {}

  void write_table(const TablePatch& patch, OutputFile& output) const override {
    const ParquetWriter writer(reader_, reader_.get_file());
    if (!patch.fillable_columns.empty() || !patch.added_columns.empty()) {
      writer.write_table(patch, output);
      return;
    }
    // A reviewer or a plain method can still fill a column that has no observed cell.
    const std::vector<CellPatch> cells = patch.take_cells(reader_.get_row_count());
    if (cells.empty()) {
      output.write(*reader_.get_file());
      return;
    }
    TablePatch replayed_patch = patch;
    replayed_patch.take_cells = [next = cells.begin(), &cells](std::size_t end_row) mutable {
      const auto first = next;
      next = std::ranges::lower_bound(cells, end_row, {}, &CellPatch::row);
      return std::vector(first, next);
    };
    writer.write_table(replayed_patch, output);
  }

 private:
  const ArrowReader& reader_;
};

class ParquetFileReader final : public ArrowReader {
 public:
  using ArrowReader::ArrowReader;

  [[nodiscard]] std::unique_ptr<TableWriter> create_preserving_writer() const override {
    return std::make_unique<ParquetPatcher>(*this);
  }
};

}  // namespace

std::unique_ptr<TableReader> open_parquet_file(Bytes bytes, const TableOptions& /*options*/) {
  auto batches = open_parquet(bytes);
  return std::make_unique<ParquetFileReader>(std::move(batches), std::move(bytes));
}

std::unique_ptr<TableWriter> create_parquet_writer(const TableReader& reader, Bytes original_file) {
  return std::make_unique<ParquetWriter>(reader, std::move(original_file));
}

std::unique_ptr<TableWriter> create_parquet_converter(const TableReader& reader) {
  return create_parquet_writer(reader, nullptr);
}

}  // namespace cellfill
