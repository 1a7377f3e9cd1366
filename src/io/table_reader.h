#pragma once

#include <cstddef>
#include <forward_list>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cellfill/options.h"
#include "io/layout.h"
#include "io/table_output.h"
#include "table/raw_table.h"

namespace cellfill {

inline constexpr std::size_t kMaxColumnCount = 20000;

// The text of a block of cells, in column-major order.
struct CellBlock {
  std::vector<std::string_view> texts;
  std::forward_list<std::string> decoded_texts;     // Those that are not a slice of the input.
  std::vector<std::shared_ptr<const void>> owners;  // Of any other memory that `texts` views.

  std::string_view store_text(std::string text) {
    return decoded_texts.emplace_front(std::move(text));
  }
};

// The properties of an input's format that code outside its directory depends on.
struct FormatTraits {
  std::string_view extension;          // Denotes what the preserving writer produces, as ".csv".
  bool escapes_strings = false;        // String cells have passed through escape_string().
  bool may_omit_null_columns = false;  // A column without any value need not be declared.
  bool has_arrow_types = false;        // Each column has one declared Arrow type.
};

enum class RowRole : std::uint8_t { record, heading, subtotal };

// The formula for a missing cell in a column of formulas.
struct ColumnFormula {
  std::string text;  // Without the equals sign. Empty if the column's formulas determine none.
  std::size_t source_row = 0;  // The data row that it is copied from.
  std::string source_cell;     // The address in that row, such as "D7".
  double confidence = 0;       // The smoothed fraction of the column's values that are formulas.
};

// Random access to the cells of an input table, as text. Threads may share it.
class TableReader {
 public:
  virtual ~TableReader() = default;

  [[nodiscard]] virtual FormatTraits get_traits() const = 0;
  // The names are unique.
  [[nodiscard]] const std::vector<std::string>& get_column_names() const { return names_; }
  // Counts data rows only: no empty row, title or note.
  [[nodiscard]] virtual std::size_t get_row_count() const = 0;
  // The layout guesses to report to the user.
  [[nodiscard]] const std::vector<std::string>& get_notes() const { return notes_; }
  [[nodiscard]] virtual PhysicalType get_physical_type(std::size_t /*column*/) const {
    return PhysicalType::unknown;
  }
  // Whether the column's cells can be learned from and filled. Other columns are only copied.
  [[nodiscard]] virtual bool is_column_usable(std::size_t column) const {
    return get_physical_type(column) != PhysicalType::nested;
  }
  // Whether the input's cell can store this value. It applies to every output format, so that the
  // fills do not depend on the output.
  [[nodiscard]] virtual bool can_store_value(const CellPatch& /*cell*/) const { return true; }
  // Returns nullopt unless most values of `column` are formulas.
  [[nodiscard]] virtual std::optional<ColumnFormula> find_column_formula(
      std::size_t /*row*/, std::size_t /*column*/) const {
    return std::nullopt;
  }
  // Whether the blank cells of `column` stand for zero in the formulas that read them.
  [[nodiscard]] virtual bool is_blank_zero(std::size_t /*column*/) const { return false; }
  // The zero-based number of a data row. It counts rows of empty fields, as other tools do.
  [[nodiscard]] std::size_t get_row_number(std::size_t row) const;

  // Where a person finds a cell in the file, such as "line 32" or "D32". Empty if the format has no
  // such notion. It takes constant or logarithmic time, after any first call.
  [[nodiscard]] virtual std::string format_cell_location(std::size_t /*row*/,
                                                         std::size_t /*column*/) const {
    return {};
  }

  // Reads up to a few thousand rows, on the calling thread. Excluded cells have their own text.
  [[nodiscard]] virtual CellBlock read_cells(std::span<const std::size_t> rows,
                                             std::span<const std::size_t> columns) const = 0;
  // Reads blocks of `rows` in parallel, and passes them to `visit` in order. With `masks_excluded`,
  // a cell that is neither learned from nor filled is kReadOnlyCellSentinel.
  void for_each_block(std::span<const std::size_t> rows, std::span<const std::size_t> columns,
                      const std::function<void(std::span<const CellBlock>)>& visit,
                      bool masks_excluded = true) const;
  [[nodiscard]] RawTable read_table(std::span<const std::size_t> rows,
                                    std::span<const std::size_t> columns) const;

  // Returns a writer of the input's own format, which changes only the patched cells.
  [[nodiscard]] virtual std::unique_ptr<TableWriter> create_preserving_writer() const = 0;
  // Returns a writer of the rows of `source`, in this input's format and dialect.
  [[nodiscard]] virtual std::unique_ptr<TableWriter> create_converter(
      const TableReader& source) const = 0;

  // For an input that is not one file: returns the output for a `path` of the input's own kind, a
  // database or a directory. Null means that `path` is an ordinary file.
  [[nodiscard]] virtual std::unique_ptr<TableOutput> create_native_output(
      const std::string& /*path*/, const AccessLimit& /*limit*/) const {
    return nullptr;
  }

 protected:
  // read_table() encodes a column by keys, and formats only the distinct ones. Equal keys imply
  // equal texts, and an empty key an empty text. By default, a cell's key is its text.
  [[nodiscard]] virtual CellBlock read_keys(std::span<const std::size_t> rows,
                                            std::span<const std::size_t> columns) const {
    return read_cells(rows, columns);
  }
  virtual void convert_keys_to_texts(std::size_t /*column*/, RawColumn& /*cells*/) const {}
  // Sets the column names from the first lines of a sheet. Returns the index of the line after the
  // header, or 0 without a header. A row of units becomes the first of `empty_rows_`.
  // `format_location` describes a line index in a note.
  std::size_t read_header(std::span<const std::vector<std::string>> lines,
                          std::optional<bool> has_header,
                          const std::function<std::string(std::size_t)>& format_location);

  // Keeps a cell from being learned from or filled. Writers still copy its text.
  void exclude_cell(std::size_t row, std::size_t column);
  // Excludes the section headings and subtotals among the first `data_row_count` rows, and the
  // missing-value tokens that a total sums, unless `options` names them. Later rows are a footer.
  // `roles` and `summed_tokens` are those that the file declares. Returns the role of each row.
  std::vector<RowRole> exclude_structure(
      std::size_t data_row_count, const TableOptions& options, std::vector<RowRole> roles = {},
      std::vector<std::pair<std::size_t, std::size_t>> summed_tokens = {});

  std::vector<std::string> names_;
  std::vector<std::string> notes_;
  std::vector<std::size_t> empty_rows_;  // For each empty row, the count of data rows before it.
  char decimal_hint_ = '.';

 private:
  void mask_excluded_cells(CellBlock& block, std::span<const std::size_t> rows,
                           std::span<const std::size_t> columns) const;
  [[nodiscard]] bool is_excluded(std::size_t row, std::size_t column) const;

  // By column and then row. Each vector ends after its last excluded cell.
  std::vector<std::vector<bool>> excluded_cells_;
};

// Replaces a blank name by "column 3", and a repeated one by "price (2)".
std::vector<std::string> make_names_unique(std::vector<std::string> names);

}  // namespace cellfill
