#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

namespace cellfill {

// An HTML table, with its row and column spans expanded.
struct HtmlGrid {
  // Properties of a cell and of its content.
  enum Flag : std::uint8_t {
    kHeader,
    kAnchor,
    kImage,
    kForm,
    kList,
    kTable,
    kBreak,
    kEmphasis,
    kBlock,
    kRowSpan,
    kColumnSpan,
    kFlagCount
  };
  struct Cell {
    std::string text;  // The rendered text, with a line break between blocks.
    std::bitset<kFlagCount> flags;
  };

  std::vector<Cell> cells{1};  // cells[0] is empty, and fills the slots that no cell covers.
  std::vector<std::vector<std::uint32_t>> rows;  // Indices into `cells`, equal in length.
  std::size_t header_row_count = 0;              // The rows in <thead>.
  std::size_t depth = 0;                         // The number of enclosing tables.
  std::string caption;
  std::string heading;         // The last heading before the table.
  std::string preceding_text;  // The last paragraph before the table.

  [[nodiscard]] std::size_t get_column_count() const { return rows.empty() ? 0 : rows[0].size(); }
  [[nodiscard]] const Cell& get_cell(std::size_t row, std::size_t column) const {
    return cells[rows[row][column]];
  }
};

}  // namespace cellfill
