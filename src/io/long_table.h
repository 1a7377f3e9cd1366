#pragma once

#include <array>

#include "io/table_reader.h"

namespace cellfill {

// The columns that precede the input's: the imputation number, and the row number from 1.
inline constexpr std::array<std::string_view, 2> kLongTableKeyNames{".imp", ".id"};

// The long format of multiple imputation, as a view of an input: its rows once as they are, and
// then once for each imputation. A missing-value token becomes null.
class LongTable {
 public:
  // As TablePatch::take_cells, for one imputation and in the input's coordinates. The index starts
  // at 0 and never decreases.
  using DrawSource =
      std::function<std::vector<CellPatch>(std::size_t imputation_index, std::size_t end_row)>;

  // Scans `input`, which must outlive the table. `schema` is by input column.
  LongTable(const TableReader& input, const Schema& schema, std::size_t imputation_count);

  // The rows without any draw. Its preserving writer has the input's format and dialect.
  [[nodiscard]] const TableReader& get_reader() const { return *reader_; }
  // Returns the patch for get_reader(), which has the columns of `input_patch` and the cells of
  // `take_draws`. The table must outlive it.
  [[nodiscard]] TablePatch create_patch(const TablePatch& input_patch, DrawSource take_draws) const;

 private:
  void scan_text_columns(const TableReader& input, const Schema& schema);
  // Adds a null for each token in the rows [begin_row, end_row) that `draws` does not replace.
  [[nodiscard]] std::vector<CellPatch> add_null_cells(std::vector<CellPatch> draws,
                                                      std::size_t begin_row,
                                                      std::size_t end_row) const;

  const TableReader& input_;
  std::vector<std::pair<std::size_t, std::uint32_t>> token_cells_;  // Row and column, ascending.
  std::vector<std::string> null_texts_;                             // By input column.
  std::unique_ptr<TableReader> reader_;
};

}  // namespace cellfill
