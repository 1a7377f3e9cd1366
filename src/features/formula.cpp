#include "features/formula.h"

#include <fmt/format.h>

#include "text/unicode.h"

namespace cellfill {
namespace {

double raise_to_power(double base, int power) { return power == 1 ? base : std::pow(base, power); }

std::string format_factor(const Formula::Factor& factor, const Table& table) {
  std::string text = truncate_for_display(table[factor.column].get_name(), 30);
  if (factor.offset != 0) {
    text = fmt::format("({:g} {} {}{})", factor.offset, factor.scale < 0 ? "-" : "+", text,
                       std::abs(factor.scale) < 1 ? "%" : "");
  }
  return std::abs(factor.power) == 2 ? text + "²" : text;
}

}  // namespace

std::vector<std::size_t> Formula::get_columns() const {
  std::vector<std::size_t> columns;
  for (const Term& term : terms) {
    for (const Factor& factor : term.factors) columns.push_back(factor.column);
  }
  columns.push_back(result_column);
  return columns;
}

std::size_t Formula::get_column_count() const {
  std::size_t count = 1;
  for (const Term& term : terms) count += term.factors.size();
  return count;
}

double Formula::solve_for(std::size_t column, std::span<const double> values) const {
  // The sum is other_terms + multiplier * (the column's factor).
  double other_terms = constant;
  double multiplier = 0;
  const Factor* solved_factor = nullptr;
  for (const Term& term : terms) {
    double product = term.coefficient;
    const Factor* const before = solved_factor;
    for (const Factor& factor : term.factors) {
      if (factor.column == column) {
        solved_factor = &factor;
      } else {
        product *=
            raise_to_power(factor.offset + (factor.scale * values[factor.column]), factor.power);
      }
    }
    (solved_factor == before ? other_terms : multiplier) += product;
  }
  const auto shift_months = [](double date, int month_count) {
    return month_count == 0 || std::isnan(date) ? date : add_months(date, month_count);
  };
  double value =
      solved_factor == nullptr
          ? shift_months(other_terms, month_offset)
          : (shift_months(values[result_column], -month_offset) - other_terms) / multiplier;
  if (solved_factor != nullptr)
    value = ((solved_factor->power == 1 ? value : std::pow(value, 1.0 / solved_factor->power)) -
             solved_factor->offset) /
            solved_factor->scale;
  return std::isfinite(value) ? value : kNaN;
}

std::string Formula::format_text(const Table& table) const {
  const Field& field = table[result_column].get_field();
  std::string text = truncate_for_display(field.name, 30) + " =";
  const bool is_remainder = constant > 0 && !terms.empty() && terms[0].coefficient < 0;
  if (is_remainder) text += fmt::format(" {:g}", constant);
  for (const Term& term : terms) {
    if (&term != terms.data() || term.coefficient < 0) text += term.coefficient < 0 ? " -" : " +";
    const double magnitude = std::abs(term.coefficient);
    if (magnitude != 1)
      text += " " +
              (field.date_format ? field.format_difference(magnitude)
                                 : fmt::format("{:g}", magnitude)) +
              " ×";
    for (const Factor& factor : term.factors) {
      if (&factor != term.factors.data()) text += factor.power < 0 ? " /" : " ×";
      text += " " + format_factor(factor, table);
    }
  }
  if (constant != 0 && !is_remainder) {
    const double magnitude = std::abs(constant);
    text += (constant < 0 ? " - " : " + ") + (field.date_format ? field.format_difference(magnitude)
                                                                : fmt::format("{:g}", magnitude));
  }
  if (month_offset != 0)
    text += fmt::format(" + {} month{}", month_offset, month_offset == 1 ? "" : "s");
  return text;
}

FormulaIndex::FormulaIndex(std::vector<Formula> formulas, std::size_t column_count)
    : formulas_(std::move(formulas)), indices_by_column_(column_count) {
  for (std::size_t index = 0; index < formulas_.size(); ++index) {
    for (const std::size_t column : formulas_[index].get_columns())
      indices_by_column_[column].push_back(index);
  }
}

}  // namespace cellfill
