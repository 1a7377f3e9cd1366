#include "io/xlsx/formula.h"

#include <algorithm>

#include "text/unicode.h"

namespace cellfill {
namespace {

// One end of a reference: "B7", "$B$7", or in a range of whole columns or rows "B" or "7".
struct Endpoint {
  struct Coordinate {
    std::size_t index;
    bool is_absolute;
  };
  std::optional<Coordinate> column;
  std::optional<Coordinate> row;

  // Returns false if the result is outside the sheet.
  bool shift_coordinates(CellAddress origin, CellAddress target) {
    if (column && !column->is_absolute) column->index += target.column - origin.column;
    if (row && !row->is_absolute) row->index += target.row - origin.row;
    return (!column || column->index < kMaxSheetColumnCount) &&
           (!row || row->index < kMaxSheetRowCount);
  }

  [[nodiscard]] std::string format_reference() const {
    std::string text;
    if (column) {
      text = (column->is_absolute ? "$" : "") + format_cell_address({0, column->index});
      text.pop_back();
    }
    if (row) text += (row->is_absolute ? "$" : "") + std::to_string(row->index + 1);
    return text;
  }

  [[nodiscard]] CellAddress get_address(CellAddress fallback) const {
    return {row ? row->index : fallback.row, column ? column->index : fallback.column};
  }
};

std::optional<Endpoint> parse_endpoint(std::string_view word) {
  const CellAddress address = parse_cell_address(word);
  const auto consume_coordinate = [&](auto is_member, std::size_t max_length, std::size_t index,
                                      std::size_t limit) -> std::optional<Endpoint::Coordinate> {
    const bool is_absolute = word.starts_with('$');
    const std::string_view rest = word.substr(is_absolute ? 1 : 0);
    const std::size_t length = std::ranges::find_if_not(rest, is_member) - rest.begin();
    if (length == 0 || length > max_length || index >= limit) return std::nullopt;
    word = rest.substr(length);
    return Endpoint::Coordinate{index, is_absolute};
  };
  const Endpoint endpoint{
      consume_coordinate(is_ascii_letter, 3, address.column, kMaxSheetColumnCount),
      consume_coordinate(is_digit, 7, address.row, kMaxSheetRowCount)};
  return word.empty() && (endpoint.column || endpoint.row) ? std::optional(endpoint) : std::nullopt;
}

bool is_name_character(char c) {
  return is_ascii_letter(c) || is_digit(c) || std::string_view("$_.\\").contains(c) ||
         static_cast<unsigned char>(c) >= 0x80;
}

// The length of the first token of `text`: a name, a quoted text, a bracketed text or a character.
std::size_t measure_token(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '"' || text[0] == '\'')
    return std::min(text.find(text[0], 1), text.size() - 1) + 1;
  if (text[0] != '[')
    return std::max<std::size_t>(std::ranges::find_if_not(text, is_name_character) - text.begin(),
                                 1);
  std::size_t depth = 0;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (text[offset] == '\'') {
      ++offset;  // An apostrophe escapes the next character of a column name.
    } else if (text[offset] == '[') {
      ++depth;
    } else if (text[offset] == ']' && --depth == 0) {
      return offset + 1;
    }
  }
  return text.size();
}

struct FormulaToken {
  std::string_view text;
  std::optional<Endpoint> first;  // Set for a reference.
  std::optional<Endpoint> last;   // Set for a reference with a colon.
};

FormulaToken consume_token(std::string_view& text) {
  FormulaToken token{.text = text.substr(0, measure_token(text))};
  const auto is_name_at = [&](std::size_t end) {
    return end < text.size() && std::string_view("(![").contains(text[end]);
  };
  const auto first = parse_endpoint(token.text);
  if (first && text.substr(token.text.size()).starts_with(':')) {
    const std::string_view rest = text.substr(token.text.size() + 1);
    const std::size_t length = measure_token(rest);
    const auto last = parse_endpoint(rest.substr(0, length));
    if (last && last->row.has_value() == first->row.has_value() &&
        last->column.has_value() == first->column.has_value()) {
      token.text = text.substr(0, token.text.size() + 1 + length);
      if (!is_name_at(token.text.size())) token = {token.text, first, last};
    }
  }
  if (first && first->row && first->column && !is_name_at(token.text.size())) token.first = first;
  text.remove_prefix(token.text.size());
  return token;
}

// Returns false if the reference leaves the sheet.
bool shift_token(FormulaToken& token, CellAddress origin, CellAddress target) {
  return (!token.first || token.first->shift_coordinates(origin, target)) &&
         (!token.last || token.last->shift_coordinates(origin, target));
}

}  // namespace

FormulaInputs find_formula_inputs(const Worksheet::Formula& formula, CellAddress address) {
  constexpr std::string_view kOwnRowPrefix = "[[#This Row],[";
  constexpr auto kSumFunctions = std::to_array<std::string_view>({"sum", "subtotal", "aggregate"});
  FormulaInputs inputs{.is_addition = true};
  std::string_view previous;
  for (std::string_view text = formula.text; !text.empty();) {
    FormulaToken token = consume_token(text);
    if (token.first && previous != "!" && shift_token(token, formula.origin, address)) {
      const CellAddress first = token.first->get_address({0, 0});
      const CellAddress last = token.last.value_or(*token.first)
                                   .get_address({kMaxSheetRowCount - 1, kMaxSheetColumnCount - 1});
      inputs.ranges.push_back(
          {{std::min(first.row, last.row), std::min(first.column, last.column)},
           {std::max(first.row, last.row), std::max(first.column, last.column)}});
    } else if (token.text.starts_with(kOwnRowPrefix)) {
      const std::string_view name = token.text.substr(kOwnRowPrefix.size());
      inputs.column_names.emplace_back(name.substr(0, name.find(']')));
    } else if (token.text == "(") {
      inputs.calls_sum |= std::ranges::contains(kSumFunctions, normalize_text(previous));
    }
    inputs.has_references |= token.first || token.text[0] == '[' || is_ascii_letter(token.text[0]);
    inputs.is_addition &= token.first || token.text == "+" || token.text == " ";
    previous = token.text;
  }
  return inputs;
}

std::optional<std::string> copy_formula(const Worksheet::Formula& formula, CellAddress address) {
  std::string result;
  for (std::string_view text = formula.text; !text.empty();) {
    FormulaToken token = consume_token(text);
    if (!shift_token(token, formula.origin, address)) return std::nullopt;
    result += token.first ? token.first->format_reference() : token.text;
    if (token.last) result += ':' + token.last->format_reference();
  }
  return result;
}

}  // namespace cellfill
