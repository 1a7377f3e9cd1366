#include "sources/lookup/lookup_key.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

bool is_digit_string(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

// An integer hashes as its digits do, which are exact where a double is not.
ValueHash hash_number_value(double number) {
  return std::isfinite(number) ? hash_text(fmt::format("{}", number + 0.0)) : 0;
}

}  // namespace

ValueHash hash_number_key(std::string_view text) {
  text = trim(text);
  if (is_digit_string(text))
    return hash_text(text.substr(std::min(text.find_first_not_of('0'), text.size() - 1)));
  for (const char decimal_mark : {'.', ','}) {
    const auto number = scan_number(text, decimal_mark);
    if (number && number->prefix.empty() && number->suffix.empty())
      return hash_number_value(number->value);
  }
  return 0;
}

KeyPart KeyPart::create(const Table& table, std::size_t column) {
  const Column& cells = table[column];
  if (cells.get_field().date_format) return {column, Form::time};
  bool has_only_numbers = true;
  for (std::uint32_t id = 0; id < cells.get_id_count() && has_only_numbers; ++id)
    has_only_numbers =
        cells.get_text_by_id(id).empty() || is_digit_string(cells.get_text_by_id(id));
  return {column, has_only_numbers || cells.get_field().is_numeric() ? Form::number : Form::name};
}

ValueHash KeyPart::hash_cell(const Table& table, RowIndex row) const {
  const std::string_view text = table[column].get_text(row);
  if (form == Form::name) return hash_entity_name(text);
  const double number = table[column].get_number(row);
  if (form == Form::number)
    return std::isnan(number) || is_digit_string(text) ? hash_number_key(text)
                                                       : hash_number_value(number);
  if (std::isnan(number)) return 0;
  return hash_number(form == Form::day ? std::floor(number / kSecondsPerDay) * kSecondsPerDay
                                       : number);
}

ValueHash hash_row_key(std::span<const KeyPart> key, const Table& table, RowIndex row) {
  ValueHash hash = key.front().hash_cell(table, row);
  for (const KeyPart& part : key.subspan(1))
    hash = extend_key_hash(hash, part.hash_cell(table, row));
  return hash;
}

}  // namespace cellfill
