#include "features/formula_search.h"

#include <array>
#include <charconv>
#include <set>

#include "base/parallel.h"
#include "base/random.h"

namespace cellfill {
namespace {

using Factor = Formula::Factor;
using Term = Formula::Term;

struct FormulaSearchParameters {
  std::size_t sample_row_count = 400;
  // The search is quadratic or cubic in its inputs, so it takes those most correlated with the
  // result.
  std::size_t max_inputs_for_pairs = 24;
  std::size_t max_inputs_for_triples = 7;
  std::size_t correlation_row_count = 128;
  std::size_t max_term_count = 31;  // The days of a month.
  std::size_t max_formulas_per_result = 4;
  double min_match_fraction = 0.9;  // Tolerates manual corrections.
  // Parts that were rounded separately miss their total by a few steps. That is tolerated if the
  // result has this many distinct values for each part, so that random columns do not match.
  std::size_t min_distinct_count_per_rounded_part = 8;
};
constexpr FormulaSearchParameters kFormulaSearch;

// For each column, its first sampled values with mean 0 and norm 1, and 0 for a null.
std::vector<std::vector<double>> standardize_columns(std::span<const std::vector<double>> sample,
                                                     std::size_t column_count) {
  sample = sample.first(std::min(sample.size(), kFormulaSearch.correlation_row_count));
  std::vector<std::vector<double>> columns(column_count);
  for (std::size_t column = 0; column < column_count; ++column) {
    std::vector<double>& values = columns[column];
    for (const auto& row : sample) {
      if (!std::isnan(row[column])) values.push_back(row[column]);
    }
    const double mean = compute_mean(values);
    const double norm = compute_stddev(values) * std::sqrt(values.size());
    values.clear();
    for (const auto& row : sample) {
      const double value = (row[column] - mean) / norm;
      values.push_back(std::isfinite(value) ? value : 0);
    }
  }
  return columns;
}

// The other numeric columns that are most correlated with `result_column`, in descending order.
std::vector<std::size_t> select_inputs(std::span<const std::vector<double>> standardized_columns,
                                       std::span<const std::size_t> numeric_columns,
                                       std::size_t result_column) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (const std::size_t column : numeric_columns) {
    if (column == result_column) continue;
    ranked.emplace_back(
        -std::abs(dot(standardized_columns[column], standardized_columns[result_column])), column);
  }
  keep_top_k(ranked, kFormulaSearch.max_inputs_for_pairs, std::less());
  std::vector<std::size_t> inputs;
  for (const auto& entry : ranked) inputs.push_back(entry.second);
  return inputs;
}

// Looks for the formulas of one result.
class FormulaSearch {
 public:
  FormulaSearch(const Table& table, std::span<const std::vector<double>> sample, std::size_t result)
      : table_(table),
        result_column_(result),
        step_(get_last_digit_unit(table[result].get_field())) {
    // Rows with the same result come last: they may all be zeros, on which anything holds.
    std::set<double> seen;
    std::vector<const std::vector<double>*> repeats;
    for (const auto& row : sample) {
      if (!std::isnan(row[result]))
        (seen.insert(row[result]).second ? rows_ : repeats).push_back(&row);
    }
    distinct_result_count_ = rows_.size();
    rows_.append_range(repeats);
  }

  std::vector<Formula> find_formulas(std::vector<std::size_t> inputs,
                                     std::span<const std::size_t> numeric_columns) {
    for (const std::size_t a : inputs) test_one_input(a);
    if (formulas_.size() == kFormulaSearch.max_formulas_per_result) return formulas_;
    for (const std::size_t a : inputs) {
      for (const std::size_t b : inputs) {
        if (a != b) test_two_inputs(a, b);
      }
    }
    if (!is_date(result_column_)) {
      std::erase_if(inputs, [&](std::size_t c) { return is_date(c); });
      test_triples(
          std::span(inputs).first(std::min(inputs.size(), kFormulaSearch.max_inputs_for_triples)));
      test_adjacent_sums(numeric_columns);
      test_constant_totals(inputs, numeric_columns);
    }
    return formulas_;
  }

 private:
  [[nodiscard]] bool is_date(std::size_t column) const {
    return table_[column].get_field().kind == LogicalType::date;
  }

  void test_one_input(std::size_t a) {
    if (is_date(a) != is_date(result_column_)) return;
    // A line through the extremes, with constants as round as the data allow.
    std::vector<std::pair<double, double>> points;
    for (const auto* row : rows_) {
      if (!std::isnan((*row)[a])) points.emplace_back((*row)[a], (*row)[result_column_]);
    }
    if (points.size() < 4) return;
    const auto select_point = [&](std::size_t rank) {
      std::ranges::nth_element(points, points.begin() + static_cast<std::ptrdiff_t>(rank));
      return points[rank];
    };
    const auto [x0, y0] = select_point(points.size() / 25);
    const auto [x1, y1] = select_point(points.size() - 1 - (points.size() / 25));
    if (x0 == x1 || y0 == y1) return;
    if (is_date(a)) {
      const int months = get_month_index(y1) - get_month_index(x1);
      if (y1 > x1 && !test_formula({.terms = {{1, {{a}}}}, .constant = y1 - x1}) && months > 0) {
        test_formula({.terms = {{1, {{a}}}}, .month_offset = months});
      }
      return;
    }
    for (int digits = 1; digits <= 8; ++digits) {
      if (x1 != 0 && test_formula({.terms = {{round_to_digits(y1 / x1, digits), {{a}}}}})) return;
      const double slope = round_to_digits((y1 - y0) / (x1 - x0), digits);
      for (const int constant_digits : {2, 5, 8}) {
        if (test_formula({.terms = {{slope, {{a}}}},
                          .constant = round_to_digits(y1 - (slope * x1), constant_digits)}))
          return;
      }
    }
  }

  void test_two_inputs(std::size_t a, std::size_t b) {
    if (is_date(result_column_) || is_date(a) || is_date(b)) {
      for (const double unit : {kSecondsPerDay, 3600.0, 60.0, 1.0}) {
        if (is_date(result_column_) && is_date(a) && !is_date(b))
          test_formula({.terms = {{1, {{a}}}, {unit, {{b}}}}});
      }
      return;
    }
    if (a < b) {
      test_formula({.terms = {{1, {{a}}}, {1, {{b}}}}});
      test_formula({.terms = {{0.5, {{a}}}, {0.5, {{b}}}}});
      test_scaled_product({{a}, {b}});
    }
    test_scaled_product({{a}, {b, -1}});
    test_scaled_product({{a}, {b, -2}});
    for (const double rate : kRates) test_formula({.terms = {{1, {{a}, {b, 1, rate, 1}}}}});
  }

  void test_triples(std::span<const std::size_t> inputs) {
    for (const std::size_t a : inputs) {
      for (const std::size_t b : inputs) {
        for (const std::size_t c : inputs) {
          if (a < b && c != a && c != b) test_three_inputs(a, b, c);
        }
      }
    }
  }

  void test_three_inputs(std::size_t a, std::size_t b, std::size_t c) {
    if (b < c) {
      test_formula({.terms = {{1, {{a}}}, {1, {{b}}}, {1, {{c}}}}});
      test_scaled_product({{a}, {b}, {c}});
    }
    test_formula({.terms = {{1, {{a}}}, {1, {{b}}}, {-1, {{c}}}}});
    for (const double sign : {1, -1}) test_formula({.terms = {{1, {{a}, {b}}}, {sign, {{c}}}}});
    for (const double rate : kRates) test_formula({.terms = {{1, {{a}, {b}, {c, 1, rate, 1}}}}});
  }

  // Tests sums of more than three inputs. All subsets would be too many, so it tests the runs of
  // consecutive numeric columns beside the result.
  void test_adjacent_sums(std::span<const std::size_t> numeric_columns) {
    const auto result_index =
        std::ranges::lower_bound(numeric_columns, result_column_) - numeric_columns.begin();
    for (const int direction : {-1, 1}) {
      Formula sum;
      for (auto index = result_index + direction;
           index >= 0 && index < std::ssize(numeric_columns) &&
           sum.terms.size() < kFormulaSearch.max_term_count;
           index += direction) {
        sum.terms.insert(direction < 0 ? sum.terms.begin() : sum.terms.end(),
                         {1, {{numeric_columns[index]}}});
        if (sum.terms.size() > 3 && test_formula(sum)) break;
      }
    }
  }

  // Tests whether the result is the last of several parts with a constant total. The others are a
  // run of numeric columns before it, or two or three of the most correlated `inputs`.
  void test_constant_totals(std::span<const std::size_t> inputs,
                            std::span<const std::size_t> numeric_columns) {
    std::vector<Term> parts;
    for (auto column = std::ranges::lower_bound(numeric_columns, result_column_);
         column != numeric_columns.begin() && parts.size() < kFormulaSearch.max_term_count;) {
      if (is_date(*--column)) break;
      parts.insert(parts.begin(), {-1, {{*column}}});
      if (parts.size() > 1 && test_remainder(parts)) return;
    }
    inputs = inputs.first(std::min(inputs.size(), kFormulaSearch.max_inputs_for_triples));
    for (const std::size_t a : inputs) {
      for (const std::size_t b : inputs) {
        if (a >= b || b > result_column_) continue;
        if (test_remainder({{-1, {{a}}}, {-1, {{b}}}})) return;
        for (const std::size_t c : inputs) {
          if (b < c && c < result_column_ &&
              test_remainder({{-1, {{a}}}, {-1, {{b}}}, {-1, {{c}}}}))
            return;
        }
      }
    }
  }

  // `parts` have the coefficient -1. The total is the median of the first rows' sums.
  bool test_remainder(std::vector<Term> parts) {
    Formula formula{.result_column = result_column_, .terms = std::move(parts)};
    std::vector<double> totals;
    for (auto row = rows_.begin(); row != rows_.end() && totals.size() < 7; ++row) {
      const double total = (**row)[result_column_] - formula.solve_for(result_column_, **row);
      if (!std::isnan(total)) totals.push_back(total);
    }
    if (totals.size() < 4) return false;
    std::ranges::sort(totals);
    const double total = totals[totals.size() / 2];
    const std::size_t part_count = formula.get_column_count();
    if (total <= 0 ||
        totals[totals.size() - 2] - totals[1] > step_ * static_cast<double>(part_count))
      return false;
    formula.constant = round_to_digits(total, 12);
    if (test_formula(formula)) return true;
    formula.constant = round_to_digits(total, 1);
    return distinct_result_count_ >=
               kFormulaSearch.min_distinct_count_per_rounded_part * part_count &&
           test_formula(formula, part_count);
  }

  // A product, times the round constant that one of the first rows suggests.
  void test_scaled_product(std::vector<Factor> factors) {
    Formula formula{.result_column = result_column_, .terms = {{1, std::move(factors)}}};
    std::vector<double> ratios;
    for (auto row = rows_.begin(); row != rows_.end() && ratios.size() < 5; ++row) {
      const double ratio = (**row)[result_column_] / formula.solve_for(result_column_, **row);
      if (std::isnormal(ratio)) ratios.push_back(ratio);
    }
    std::ranges::sort(ratios);
    if (ratios.size() < 3 || std::abs(ratios[ratios.size() - 2] / ratios[1] - 1) > 0.05) return;
    for (int digits = 1; digits <= 4; ++digits) {
      formula.terms[0].coefficient = round_to_digits(ratios[ratios.size() / 2], digits);
      if (test_formula(formula)) return;
    }
  }

  [[nodiscard]] bool is_match(double value, double true_value,
                              std::size_t rounding_count = 1) const {
    return std::abs(value - true_value) <=
           (0.501 * step_ * static_cast<double>(rounding_count)) + (1e-12 * std::abs(true_value));
  }

  // `rounding_count` is the number of rounding errors that the result may contain.
  bool test_formula(Formula formula, std::size_t rounding_count = 1) {
    if (formulas_.size() == kFormulaSearch.max_formulas_per_result) return true;
    formula.result_column = result_column_;
    constexpr std::size_t max_distinct_count = 4;  // More are never required.
    std::set<double> values;
    for (const auto* row : rows_) {
      const double value = formula.solve_for(result_column_, *row);
      if (std::isnan(value)) continue;
      ++formula.tested_count;
      if (is_match(value, (*row)[result_column_], rounding_count)) {
        ++formula.match_count;
        if (values.size() < max_distinct_count) values.insert((*row)[result_column_]);
      } else if (formula.tested_count - formula.match_count > 2 + (formula.tested_count / 8)) {
        return false;
      }
    }
    // Each fitted constant matches one value by construction.
    const std::size_t min_distinct_count = max_distinct_count - (formula.constant != 0 ? 0 : 1);
    if (values.size() < min_distinct_count ||
        divide_or_zero(formula.match_count, formula.tested_count) <
            kFormulaSearch.min_match_fraction ||
        !are_all_inputs_relevant(formula))
      return false;
    formulas_.push_back(std::move(formula));
    return true;
  }

  // Whether it fails on some rows once any of its inputs is held at a typical value.
  [[nodiscard]] bool are_all_inputs_relevant(const Formula& formula) const {
    const auto columns = formula.get_columns();
    if (columns.size() > 4) return true;
    return std::all_of(columns.begin(), columns.end() - 1, [&](std::size_t column) {
      std::vector<double> observed_values;
      for (const auto* row : rows_) {
        if (!std::isnan((*row)[column])) observed_values.push_back((*row)[column]);
      }
      const double typical = compute_quantile(observed_values, 0.5);
      std::vector<double> changed(table_.get_column_count());
      return std::ranges::any_of(rows_, [&](const auto* row) {
        for (const std::size_t other : columns) changed[other] = (*row)[other];
        changed[column] = typical;
        return is_match(formula.solve_for(result_column_, *row), changed[result_column_]) &&
               !is_match(formula.solve_for(result_column_, changed), changed[result_column_]);
      });
    });
  }

  static constexpr std::array kRates{1.0, -1.0, 0.01, -0.01};  // A mark-up or a discount.

  const Table& table_;
  std::size_t result_column_;
  double step_;
  std::vector<const std::vector<double>*> rows_;
  std::size_t distinct_result_count_ = 0;
  std::vector<Formula> formulas_;
};

bool is_inverse_form(const Formula& formula) {
  const Term& term = formula.terms[0];
  return term.factors.back().power < 0 || formula.terms.back().coefficient < 0 ||
         std::abs(term.coefficient) < 1;
}

}  // namespace

double round_to_digits(double value, int digits) {
  std::array<char, 40> text{};  // Holds 17 digits with a sign and an exponent.
  const auto end =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, digits - 1).ptr;
  std::from_chars(text.begin(), end, value);
  return value;
}

double get_last_digit_unit(const Field& field) {
  return field.number_format ? std::pow(10.0, -field.number_format->max_decimals) : field.step;
}

std::vector<Formula> find_formulas(const Table& table) {
  std::vector<std::size_t> numeric_columns = make_index_range(table.get_column_count());
  std::erase_if(numeric_columns, [&](std::size_t c) { return !table[c].get_field().is_numeric(); });
  if (numeric_columns.size() < 2) return {};
  Random random(0);
  std::vector<RowIndex> rows = random.sample(make_index_range<RowIndex>(table.get_row_count()),
                                             kFormulaSearch.sample_row_count);
  random.shuffle(rows);
  std::vector<std::vector<double>> sample;
  for (const RowIndex row : rows) {
    std::vector<double>& values = sample.emplace_back();
    for (const Column& column : table.columns) values.push_back(column.get_number(row));
  }
  const auto standardized_columns = standardize_columns(sample, table.get_column_count());
  std::vector<std::vector<Formula>> by_result(numeric_columns.size());
  parallel_for(numeric_columns.size(), [&](std::size_t q) {
    by_result[q] =
        FormulaSearch(table, sample, numeric_columns[q])
            .find_formulas(select_inputs(standardized_columns, numeric_columns, numeric_columns[q]),
                           numeric_columns);
  });

  // A relation may be found once for each of its columns. Its simplest form is kept.
  std::vector<Formula> formulas;
  for (const auto& result_formulas : by_result) formulas.append_range(result_formulas);
  std::ranges::stable_sort(formulas, {}, [](const Formula& formula) {
    return std::tuple(formula.get_column_count(), formula.tested_count - formula.match_count,
                      is_inverse_form(formula));
  });
  std::set<std::set<std::size_t>> seen;
  std::erase_if(formulas, [&](const Formula& formula) {
    const auto columns = formula.get_columns();
    return !seen.emplace(columns.begin(), columns.end()).second;
  });
  return formulas;
}

}  // namespace cellfill
