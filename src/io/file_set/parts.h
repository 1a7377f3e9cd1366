#pragma once

#include "cellfill/error.h"
#include "io/file_set/listing.h"
#include "io/table_reader.h"

// What the readers of Parquet and text data sets share.
namespace cellfill {

struct Part : PartPath {
  LoadedFile file;
  std::size_t first_row = 0;  // In the table.
  std::size_t row_count = 0;
  // By stored column of the table: its index in this file. Empty if the file has no columns.
  std::vector<std::size_t> columns;
  std::vector<std::string> key_values;  // By partition key. Empty means null.

  [[nodiscard]] std::size_t get_end_row() const { return first_row + row_count; }
  [[nodiscard]] bool has_columns() const { return !columns.empty(); }
};

// Calls `function`, and locates its errors in the file `path`.
template <typename Function>
auto locate_part_errors(const std::string& path, Function function) try {
  return function();
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  throw error.in_file(path);
}

// The part files of one table. Its columns are those that the files store, in the order of the
// first file, and then the partition keys that they do not store.
struct PartSet {
  std::vector<Part> parts;
  std::vector<std::string> names;
  std::size_t stored_column_count = 0;
  std::vector<std::size_t> key_columns;  // By partition key.
  bool has_success_marker = false;       // The directory has Hadoop's _SUCCESS file.

  // Registers the columns, partition and rows of parts[index], in ascending order of `index`.
  // Throws Error if its columns or partition keys differ from those of the first part.
  void register_part(std::size_t index, std::span<const std::string> column_names,
                     std::size_t row_count);

  [[nodiscard]] std::size_t get_row_count() const { return row_count_; }
  // The index of the first part that has columns. Throws Error if there is none.
  [[nodiscard]] std::size_t get_first_index() const;
  [[nodiscard]] std::size_t find_part_index(std::size_t row) const;
  [[nodiscard]] bool is_key(std::size_t column) const;
  [[nodiscard]] const std::string& get_key_value(const Part& part, std::size_t column) const;
  // Calls `visit(row, column)` for each cell of a partition key that is null.
  void for_each_null_key(const std::function<void(std::size_t, std::size_t)>& visit) const;

  // Returns the changes that `patch` makes to `part`, in that file's rows and columns. Parts must
  // be written in order. Both arguments must outlive the result.
  [[nodiscard]] TablePatch slice_patch(const TablePatch& patch, const Part& part) const;

 private:
  std::optional<std::size_t> first_index_;
  std::vector<std::string> key_names_;
  std::size_t row_count_ = 0;
};

// Both take a set whose parts are loaded, and not yet registered. They throw Error.
std::unique_ptr<TableReader> open_parquet_parts(PartSet set);
std::unique_ptr<TableReader> open_text_parts(PartSet set, const TableOptions& options);

// Writes the part with this index, with a patch in the part's own rows and columns.
using PartWriter = std::function<void(std::size_t, const TablePatch&, OutputFile&)>;

// Implements TableReader::create_native_output. `set` must outlive the result.
std::unique_ptr<TableOutput> create_part_set_output(const PartSet& set, const std::string& path,
                                                    const AccessLimit& limit,
                                                    PartWriter write_part);

}  // namespace cellfill
