#pragma once

#include <optional>
#include <string>

#include "lake/relation.h"
#include "serialization/stored.h"
#include "table/field.h"

namespace cellfill {

// Parses the cells of one lake column, in a format that it infers from a sample of them.
class CellParser {
 public:
  CellParser() = default;
  // `field` is the column that is to be filled.
  CellParser(const Relation& relation, std::size_t column, const Field& field);

  // Returns the first line, without a leading label or, by default, a parenthetical. Returns an
  // empty string for a missing-value token.
  [[nodiscard]] std::string_view get_text(std::string_view cell,
                                          bool keeps_parenthetical = false) const;
  // Returns the cell's date, or its first number times any multiplier such as "million", or NaN.
  [[nodiscard]] double get_number(std::string_view cell) const;
  [[nodiscard]] bool is_numeric() const { return is_numeric_; }
  // The most common word after a number.
  [[nodiscard]] const std::string& get_unit() const { return unit_; }

  void validate() const;

  CELLFILL_STORED(has_labels_, is_numeric_, extracts_year_, decimal_mark_, unit_, date_format_)

 private:
  bool has_labels_ = false;  // As in "name: Kabul".
  bool is_numeric_ = false;
  bool extracts_year_ = false;
  char decimal_mark_ = '.';
  std::string unit_;
  std::optional<DateFormat> date_format_;
};

}  // namespace cellfill
