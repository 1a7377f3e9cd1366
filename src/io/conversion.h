#pragma once

#include "io/arrow/values.h"
#include "io/table_reader.h"

namespace cellfill {

// The type system of the format that a table is converted to.
struct ConversionTarget {
  bool has_types = true;  // Otherwise every value is text.
  bool has_temporal_types = true;
  bool has_arrow_types = false;  // Every value must fit the one Arrow type of its column.
  // If set, it formats each patched cell in place of CellPatch::format_plain().
  std::string (*format_patched_cell)(const CellPatch&) = nullptr;
};

// A type in which an output column may be written.
struct OutputType {
  PhysicalType storage;
  std::string format;  // In Arrow's notation.
  ArrowType arrow_type{format};
};

// The type for a column whose cells are any of `texts`, each patched with the number that `field`
// parses. It is text unless another type represents them all exactly.
PhysicalType select_lossless_type(const Field& field, std::span<const std::string> texts);

// Yields the patched rows of a table to the writer of another format. Titles, notes and styles are
// dropped. A column gets a type only if that type represents all its observed cells exactly.
class RowConverter {
 public:
  struct OutputColumn {
    std::string name;
    OutputType type;
  };
  struct Value {
    std::string text;  // Plain text. Empty for a null.
    bool is_highlighted = false;
    const std::string* note = nullptr;  // Of a patched cell. Valid until the next read_rows().
  };

  // Scans the input to select the types. `reader` and `patch` must outlive the converter.
  RowConverter(const TableReader& reader, const TablePatch& patch, const ConversionTarget& target);

  // In output order, as are the values of a row.
  [[nodiscard]] const std::vector<OutputColumn>& get_columns() const { return output_columns_; }
  // Returns the next rows, or none at the end.
  std::vector<std::vector<Value>> read_rows();

 private:
  // Returns the cell's plain text, or nullopt if the column's current type would alter the value.
  [[nodiscard]] std::optional<std::string> convert_cell(std::size_t column,
                                                        std::string_view text) const;
  // Moves each column to its first type that represents all its observed cells. A column whose type
  // changes is checked again from the first row.
  void select_types();

  const TableReader& reader_;
  const TablePatch& patch_;
  FormatTraits input_traits_;
  ConversionTarget target_;
  std::vector<std::size_t> input_columns_;
  // The remaining types of each column, added ones included. The first is the current one.
  std::vector<std::vector<OutputType>> types_;
  std::vector<OutputColumn> output_columns_;
  std::size_t next_row_ = 0;
  std::vector<CellPatch> patched_cells_;  // Of the rows that were read last.
};

}  // namespace cellfill
