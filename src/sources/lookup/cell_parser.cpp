#include "sources/lookup/cell_parser.h"

#include <array>
#include <map>

#include "table/missing_tokens.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct CellParserParameters {
  std::size_t sample_count = 40;  // Enough cells to infer a column's format.
  // The format applies if more than these fractions of the sample have it, which tolerates notes.
  double min_labeled_fraction = 0.7;
  double min_numeric_fraction = 0.8;
  // A label ends before this byte offset. It is part of the stored feature definition.
  std::size_t max_label_length = 30;
};
constexpr CellParserParameters kCellParser;

struct NumberWithUnit {
  double value = kNaN;
  std::string unit{};
};

NumberWithUnit parse_number_with_unit(std::string_view text, char decimal_mark) {
  const auto number = scan_number(text.substr(0, 60), decimal_mark);
  if (!number || number->prefix.size() > 8 ||
      (number->prefix.size() > 4 && number->prefix.ends_with(' ') && !is_currency(number->prefix)))
    return {};
  const std::string suffix = normalize_text(number->suffix);
  if (suffix.size() > 1 && std::string_view(".,:/").contains(suffix[0]) && is_digit(suffix[1]))
    return {};
  const std::string unit = suffix.substr(0, suffix.find_first_of(" (,;.["));
  static const std::map<std::string, double, std::less<>> multipliers{
      {"thousand", 1e3}, {"million", 1e6}, {"mn", 1e6},  {"mio", 1e6},
      {"billion", 1e9},  {"bn", 1e9},      {"mrd", 1e9}, {"trillion", 1e12}};
  const auto multiplier = multipliers.find(unit);
  return multiplier == multipliers.end() ? NumberWithUnit{number->value, unit}
                                         : NumberWithUnit{number->value * multiplier->second};
}

// The first run of exactly four digits, as in "4 May 1999".
double extract_year(std::string_view text) {
  for (const Word word : tokenize_words(text)) {
    if (word.end - word.begin == 4 && is_digit(text[word.begin]))
      return NumberFormat().parse(word.get_text(text));
  }
  return kNaN;
}

}  // namespace

CellParser::CellParser(const Relation& relation, std::size_t column, const Field& field) {
  std::vector<ValueCount> cells;
  std::size_t labeled_count = 0;
  for (std::size_t row = 0; row < relation.rows.size();
       row += (relation.rows.size() / kCellParser.sample_count) + 1) {
    const std::string_view cell = get_text(relation.rows[row][column]);
    if (cell.empty()) continue;
    cells.push_back({cell, 1});
    labeled_count += cell.find(": ") < kCellParser.max_label_length ? 1 : 0;
  }
  has_labels_ = cells.size() > 2 &&
                divide_or_zero(labeled_count, cells.size()) > kCellParser.min_labeled_fraction;
  std::size_t comma_count = 0;  // The cells that parse only with a decimal comma, or only a point.
  std::size_t point_count = 0;
  for (ValueCount& cell : cells) {
    cell.text = get_text(cell.text);
    if (!cell.text.contains(',')) {
      point_count +=
          cell.text.contains('.') && std::isnan(parse_number_with_unit(cell.text, ',').value) ? 1
                                                                                              : 0;
    } else if (std::isnan(parse_number_with_unit(cell.text, '.').value) !=
               std::isnan(parse_number_with_unit(cell.text, ',').value)) {
      ++(std::isnan(parse_number_with_unit(cell.text, '.').value) ? comma_count : point_count);
    }
  }
  decimal_mark_ = comma_count > point_count ? ',' : '.';
  std::map<std::string, std::size_t> unit_counts;
  std::size_t numeric_count = 0;
  for (const ValueCount& cell : cells) {
    const NumberWithUnit parsed = parse_number_with_unit(cell.text, decimal_mark_);
    if (std::isnan(parsed.value)) continue;
    ++unit_counts[parsed.unit];
    numeric_count +=
        (is_digit(cell.text[0]) && cell.text[0] != '0') || cell.text.starts_with('$') ? 1 : 0;
  }
  if (!unit_counts.empty())
    unit_ = std::ranges::max_element(unit_counts, {}, [](const auto& entry) {
              return entry.second;
            })->first;
  is_numeric_ = divide_or_zero(numeric_count, cells.size()) > kCellParser.min_numeric_fraction &&
                unit_.empty();
  extracts_year_ = field.kind == LogicalType::integer && field.origin >= 1500 &&
                   field.origin <= 2100 && !is_numeric_ && unit_.size() > 2;
  if (field.date_format) {
    const auto guess = guess_date_format(cells, DayOrder::unknown);
    date_format_ = guess && !guess->is_ambiguous ? guess->format : *field.date_format;
  }
}

std::string_view CellParser::get_text(std::string_view cell, bool keeps_parenthetical) const {
  cell = cell.substr(0, cell.find('\n'));
  if (has_labels_ && cell.find(": ") < kCellParser.max_label_length)
    cell.remove_prefix(cell.find(": ") + 2);
  if (!keeps_parenthetical && cell.contains(" (")) cell = cell.substr(0, cell.find(" ("));
  cell = trim(cell);
  constexpr auto placeholders = std::to_array<std::string_view>(
      {"—", "–", "..", "...", "--", "unknown", "none", "n.a.", "tba", "tbd"});
  if (cell.size() > 7 || cell.empty() || is_digit(cell[0]) || cell == "NA" || cell == "Na")
    return cell;
  const std::string normalized = normalize_text(cell);
  return std::ranges::count(kDefaultMissingTokens, normalized) +
                     std::ranges::count(placeholders, normalized) >
                 0
             ? std::string_view()
             : cell;
}

double CellParser::get_number(std::string_view cell) const {
  cell = get_text(cell);
  if (date_format_) return date_format_->parse(cell);
  if (extracts_year_ && !std::isnan(extract_year(cell))) return extract_year(cell);
  const NumberWithUnit parsed = parse_number_with_unit(cell, decimal_mark_);
  // A number in a different unit than the column's is rejected.
  return parsed.unit == unit_ || parsed.unit.empty() || unit_.empty() ? parsed.value : kNaN;
}

void CellParser::validate() const {
  check_model(decimal_mark_ == '.' || decimal_mark_ == ',');
  if (date_format_) date_format_->validate();
}

}  // namespace cellfill
