#pragma once

#include <span>
#include <string>
#include <vector>

#include "serialization/stored.h"
#include "table/table.h"

namespace cellfill {

// result = constant + a sum of products, in which no column occurs twice.
struct Formula {
  struct Factor {  // (offset + scale * column) ^ power
    std::size_t column;
    int power = 1;
    double scale = 1;
    double offset = 0;
    CELLFILL_STORED(column, power, scale, offset)
  };
  struct Term {
    double coefficient = 1;
    std::vector<Factor> factors;
    CELLFILL_STORED(coefficient, factors)
  };

  std::size_t result_column = 0;
  std::vector<Term> terms;
  double constant = 0;
  int month_offset = 0;          // Calendar months that are added last, to a date.
  std::size_t match_count = 0;   // The tested rows on which it holds.
  std::size_t tested_count = 0;  // The sampled rows that have all its columns.

  [[nodiscard]] std::vector<std::size_t> get_columns() const;  // The result column is last.
  [[nodiscard]] std::size_t get_column_count() const;
  // `values` is indexed by column. Returns NaN if the other columns do not determine `column`.
  [[nodiscard]] double solve_for(std::size_t column, std::span<const double> values) const;
  [[nodiscard]] std::string format_text(const Table& table) const;  // "total = price × qty".

  CELLFILL_STORED(result_column, terms, constant, month_offset, match_count, tested_count)
};

// A table's formulas, indexed by the columns that they contain.
class FormulaIndex {
 public:
  FormulaIndex(std::vector<Formula> formulas, std::size_t column_count);

  const Formula& operator[](std::size_t index) const { return formulas_[index]; }
  // The indices of the formulas that contain `column`, ascending.
  [[nodiscard]] std::span<const std::size_t> get_indices(std::size_t column) const {
    return indices_by_column_[column];
  }

 private:
  std::vector<Formula> formulas_;
  std::vector<std::vector<std::size_t>> indices_by_column_;
};

}  // namespace cellfill
