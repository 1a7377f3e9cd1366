#include "table/missing_tokens.h"

#include <algorithm>
#include <vector>

#include <unicode/uchar.h>

#include "table/column_dependency.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct TokenParameters {
  double max_missing_fraction = 0.25;     // A more frequent token is the column's word for "none".
  std::size_t min_token_row_count = 3;    // Fewer rows give no reliable fraction.
  std::size_t min_shape_value_count = 3;  // Fewer values have one shape by chance.
  double min_purity = 0.9;                // Of a shape. It tolerates a few typos.
};
constexpr TokenParameters kTokens;

std::string compute_case_shape(std::string_view text) {
  std::string shape(text);
  for (char& c : shape) {
    if (is_ascii_letter(c)) c = c < 'a' ? 'A' : 'a';
  }
  return shape;
}

// Whether nearly all distinct values of `column` have the shape of `token_text`.
bool has_dominant_shape(const RawColumn& column, const Field& field, std::string_view token_text) {
  const std::string shape = compute_case_shape(token_text);
  std::size_t value_count = 0;
  std::size_t same_shape_count = 0;
  for (const std::string& text : column.texts) {
    if (field.is_missing(text)) continue;
    ++value_count;
    same_shape_count += compute_case_shape(trim(text)) == shape ? 1 : 0;
  }
  return value_count >= kTokens.min_shape_value_count &&
         divide_or_zero(same_shape_count, value_count) >= kTokens.min_purity;
}

}  // namespace

bool is_punctuation(std::string_view text) {
  if (text.empty() || is_digit(text[0]) || is_ascii_letter(text[0])) return false;
  for (std::size_t offset = 0; offset < text.size();) {
    const auto character = static_cast<UChar32>(decode_next_character(text, offset));
    if (u_ispunct(character) == 0 || character == U'〃' ||
        u_hasBinaryProperty(character, UCHAR_QUOTATION_MARK) != 0)
      return false;
  }
  return true;
}

bool is_token_a_value(const RawTable& table, const Schema& schema, std::size_t column,
                      std::string_view token) {
  const RawColumn& raw = table.columns[column];
  enum class Role : std::uint8_t { missing, token, value };
  std::vector<Role> roles;
  std::string_view token_text;
  for (const std::string& text : raw.texts) {
    const bool is_missing = schema[column].is_missing(text);
    if (is_missing && normalize_text(text) == token) {
      token_text = trim(text);
      roles.push_back(Role::token);
    } else {
      roles.push_back(is_missing ? Role::missing : Role::value);
    }
  }
  if (token_text.empty()) return false;

  std::vector<std::size_t> token_rows;
  std::vector<std::size_t> value_rows;
  for (std::size_t row = 0; row < raw.ids.size(); ++row) {
    if (roles[raw.ids[row]] == Role::token) token_rows.push_back(row);
    if (roles[raw.ids[row]] == Role::value) value_rows.push_back(row);
  }
  // The denominator includes the empty cells, so that filling them does not change the result.
  if (token_rows.size() >= kTokens.min_token_row_count &&
      divide_or_zero(token_rows.size(), raw.ids.size()) > kTokens.max_missing_fraction) {
    return true;
  }
  const bool has_value_shape = has_dominant_shape(raw, schema[column], token_text);
  bool is_predicted = false;
  bool is_comissing = false;  // Another column has the token in the same rows.
  for (std::size_t other = 0; other < schema.size(); ++other) {
    if (other == column) continue;
    const RawColumn& cells = table.columns[other];
    if (is_predictive_of_rows(cells, schema[other], token_rows, value_rows)) {
      // The tokens that a run leaves unfilled are those of the keys without any observed value.
      if (is_determined_by_key(raw, mark_observed_ids(raw, schema[column]),
                               group_rows_by_key(cells, schema[other])))
        return has_value_shape;
      is_predicted = true;
    }
    is_comissing = is_comissing || std::ranges::all_of(token_rows, [&](std::size_t row) {
                     return trim(cells.texts[cells.ids[row]]) == token_text;
                   });
  }
  return is_predicted || (!is_comissing && has_value_shape);
}

}  // namespace cellfill
