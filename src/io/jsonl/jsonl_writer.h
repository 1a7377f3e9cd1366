#pragma once

#include <unordered_map>

#include "io/table_reader.h"
#include "io/text_file.h"

namespace cellfill {

// The positions of the objects in a JSON file, and the column of each key.
struct JsonLayout {
  TextFile file;
  std::vector<std::string_view> records;  // By row.
  std::vector<std::string> keys;          // By column.
  std::unordered_map<std::string, std::size_t> columns_by_key;

  // Returns the raw values of a row by column. One is empty if the record lacks its key.
  [[nodiscard]] std::vector<std::string_view> find_values(std::size_t row) const;
};

// Returns a writer that changes only the bytes of patched values. `layout` must outlive it.
std::unique_ptr<TableWriter> create_jsonl_patcher(const TableReader& reader,
                                                  const JsonLayout& layout);

std::unique_ptr<TableWriter> create_jsonl_converter(const TableReader& reader);
std::unique_ptr<TableWriter> create_json_array_converter(const TableReader& reader);

}  // namespace cellfill
