#include "io/sections.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "io/layout.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct SectionParameters {
  // A row without a label equals a sum by chance, with a probability that falls tenfold with each
  // digit. It needs this many matching digits alone, or the second count together with other
  // subtotals that cover half of the table.
  std::size_t min_digit_count = 9;
  std::size_t min_joint_digit_count = 6;
  std::size_t min_heading_count = 2;  // A single sparse row is more likely an incomplete record.
  double relative_tolerance = 1e-11;  // The rounding error of a sum of doubles.
  // Beyond these limits, rounding would absorb a small term, and a repeated value would match.
  double max_tolerance = 0.5;
  double max_magnitude = 1e15;
};
constexpr SectionParameters kSections;

// The features that distinguish a heading from a record's name: indentation, letter case, a
// leading digit and a trailing colon.
using LabelShape = std::array<bool, 4>;

LabelShape compute_label_shape(std::string_view text) {
  return {text.starts_with(' '),
          std::ranges::none_of(text, [](char c) { return c >= 'a' && c <= 'z'; }),
          is_digit(trim(text).front()), trim(text).ends_with(':')};
}

class SectionFinder {
 public:
  SectionFinder(std::span<const std::string_view> cells, std::vector<RowRole> roles,
                std::span<const std::size_t> rows_after_spacers, char decimal_mark)
      : cells_(cells),
        roles_(std::move(roles)),
        row_count_(roles_.size()),
        column_count_(cells.size() / row_count_),
        rows_after_spacers_(rows_after_spacers),
        numbers_(cells.size(), kNaN),
        filled_counts_(row_count_),
        prefix_sums_((row_count_ + 1) * column_count_) {
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const std::string_view text = trim(cells[index]);
      if (text.empty() || text == kReadOnlyCellSentinel) continue;
      ++filled_counts_[index % row_count_];
      const auto number = scan_number(text, decimal_mark);
      if (number && std::abs(number->value) < kSections.max_magnitude &&
          (number->prefix.empty() || is_currency(number->prefix)) &&
          std::ranges::none_of(number->suffix, is_digit))
        numbers_[index] = number->value;
    }
  }

  SectionLayout find_layout() && {
    const std::vector<Subtotal> subtotals = find_subtotals();
    for (const Subtotal& subtotal : subtotals) roles_[subtotal.row] = RowRole::subtotal;
    mark_headings_by_position();
    mark_headings_by_shape();
    auto summed_tokens = find_summed_tokens(subtotals);
    return {std::move(roles_), std::move(summed_tokens)};
  }

 private:
  struct Sum {
    long double value = 0;
    std::uint32_t number_count = 0;
    std::uint32_t nonzero_count = 0;
    std::uint32_t record_count = 0;
  };
  struct Subtotal {
    std::size_t row;
    std::size_t first_row;  // Of the rows that it sums.
    std::size_t digit_count;
    bool is_certain;
  };

  [[nodiscard]] std::string_view get_text(std::size_t row, std::size_t column) const {
    return cells_[(column * row_count_) + row];
  }
  [[nodiscard]] double get_number(std::size_t row, std::size_t column) const {
    return numbers_[(column * row_count_) + row];
  }
  [[nodiscard]] bool has_text(std::size_t row, std::size_t column) const {
    return !trim(get_text(row, column)).empty() && get_text(row, column) != kReadOnlyCellSentinel;
  }
  [[nodiscard]] bool follows_spacer(std::size_t row) const {
    return std::ranges::binary_search(rows_after_spacers_, row);
  }

  // Whether the row has only a label, or in a wide table two labels.
  [[nodiscard]] bool is_sparse(std::size_t row) const {
    if (filled_counts_[row] != 2) return filled_counts_[row] == 1 && column_count_ > 1;
    return column_count_ > 4 &&
           std::ranges::all_of(std::views::iota(0UZ, column_count_), [&](std::size_t column) {
             return std::isnan(get_number(row, column));
           });
  }

  [[nodiscard]] bool has_label_of_total(std::size_t row) const {
    for (std::size_t column = 0; column < column_count_; ++column) {
      if (std::isnan(get_number(row, column)) && mentions_total(get_text(row, column))) return true;
    }
    return false;
  }

  // Tests whether most numbers of `row` are the sums of the records in [first_row, row).
  [[nodiscard]] std::optional<Subtotal> match_sums(std::size_t first_row, std::size_t row) const {
    std::size_t match_count = 0;
    std::size_t mismatch_count = 0;
    std::size_t incomplete_count = 0;
    std::size_t digit_count = 0;
    for (std::size_t column = 0; column < column_count_; ++column) {
      const double number = get_number(row, column);
      const Sum& first = prefix_sums_[(first_row * column_count_) + column];
      const Sum& last = prefix_sums_[(row * column_count_) + column];
      const std::size_t number_count = last.number_count - first.number_count;
      if (std::isnan(number) || number_count == 0) continue;
      const auto excess = static_cast<double>(number - (last.value - first.value));
      if (std::abs(excess) <=
          std::min(kSections.relative_tolerance * std::abs(number), kSections.max_tolerance)) {
        match_count += number != 0 ? 1 : 0;
        if (last.nonzero_count - first.nonzero_count > 1)
          digit_count += extract_significant_digits(get_text(row, column)).size();
      } else if (excess > 0 && number_count < last.record_count - first.record_count) {
        ++incomplete_count;  // The total may include the values of the missing cells.
      } else {
        ++mismatch_count;
      }
    }
    if (match_count + incomplete_count < std::max(mismatch_count, 1UZ)) return std::nullopt;
    const bool is_labeled = has_label_of_total(row);
    if (!is_labeled && (digit_count < 2 || match_count <= mismatch_count)) return std::nullopt;
    return Subtotal{row, first_row, digit_count,
                    is_labeled || digit_count >= kSections.min_digit_count};
  }

  std::vector<Subtotal> find_subtotals() {
    std::vector<Subtotal> subtotals;
    // A total sums the records since the last heading, subtotal or grand total, or all of them.
    std::size_t heading_end = 0;
    std::size_t subtotal_end = 0;
    std::size_t grand_total_end = 0;
    for (std::size_t row = 0; row < row_count_; ++row) {
      if (follows_spacer(row)) heading_end = row;
      std::optional<Subtotal> subtotal;
      std::size_t tested_row = row;
      for (const std::size_t first_row : {heading_end, subtotal_end, grand_total_end, 0UZ}) {
        if (first_row == std::exchange(tested_row, first_row)) continue;
        const auto match = match_sums(first_row, row);
        if (match && (!subtotal || match->digit_count > subtotal->digit_count)) subtotal = match;
      }
      if (subtotal) {
        subtotals.push_back(*subtotal);
        if (subtotal->first_row < subtotal_end) grand_total_end = row + 1;
      }
      if (subtotal || roles_[row] == RowRole::subtotal) subtotal_end = row + 1;
      const bool is_record = !subtotal && roles_[row] == RowRole::record && !is_sparse(row);
      if (!is_record) heading_end = row + 1;
      add_prefix_sums(row, is_record);
    }
    std::size_t digit_count = 0;
    std::size_t covered_count = 0;
    for (const Subtotal& subtotal : subtotals) {
      digit_count += subtotal.digit_count;
      covered_count += subtotal.row + 1 - subtotal.first_row;
    }
    if (digit_count < kSections.min_joint_digit_count || 2 * covered_count < row_count_)
      std::erase_if(subtotals, [](const Subtotal& subtotal) { return !subtotal.is_certain; });
    return subtotals;
  }

  void add_prefix_sums(std::size_t row, bool is_record) {
    for (std::size_t column = 0; column < column_count_; ++column) {
      Sum sum = prefix_sums_[(row * column_count_) + column];
      sum.record_count += is_record ? 1 : 0;
      if (const double number = get_number(row, column); is_record && !std::isnan(number)) {
        sum.value += number;
        ++sum.number_count;
        sum.nonzero_count += number != 0 ? 1 : 0;
      }
      prefix_sums_[((row + 1) * column_count_) + column] = sum;
    }
  }

  void mark_headings(std::span<const std::size_t> rows) {
    if (rows.size() < kSections.min_heading_count) return;
    for (const std::size_t row : rows) roles_[row] = RowRole::heading;
  }

  // A number above another number is a value of an incomplete record, not a label.
  [[nodiscard]] bool continues_numeric_column(std::size_t row) const {
    return std::ranges::any_of(std::views::iota(0UZ, column_count_), [&](std::size_t column) {
      return !std::isnan(get_number(row, column)) && !std::isnan(get_number(row + 1, column));
    });
  }

  // Sparse rows are headings if most sections start with one. Subtotals and spacers end a section.
  void mark_headings_by_position() {
    std::vector<std::size_t> headings;
    std::size_t section_count = 0;
    for (std::size_t row = 0; row + 1 < row_count_; ++row) {
      if (roles_[row] == RowRole::subtotal ||
          (row > 0 && roles_[row - 1] != RowRole::subtotal && !follows_spacer(row)))
        continue;
      ++section_count;
      const bool has_records = !is_sparse(row + 1) || (row + 2 < row_count_ && !is_sparse(row + 2));
      if (is_sparse(row) && has_records && !continues_numeric_column(row)) headings.push_back(row);
    }
    if (2 * headings.size() > section_count) mark_headings(headings);
  }

  // Sparse rows are headings if the table starts with one, and their labels share a shape that no
  // complete record has in that column.
  void mark_headings_by_shape() {
    if (!is_sparse(0)) return;
    std::size_t column = 0;
    while (!has_text(0, column)) ++column;
    const LabelShape shape = compute_label_shape(get_text(0, column));
    std::vector<std::size_t> headings;
    for (std::size_t row = 0; row < row_count_; ++row) {
      if (roles_[row] == RowRole::subtotal || !has_text(row, column) ||
          compute_label_shape(get_text(row, column)) != shape)
        continue;
      if (!is_sparse(row)) return;
      headings.push_back(row);
    }
    if (2 * headings.size() < row_count_) mark_headings(headings);
  }

  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> find_summed_tokens(
      std::span<const Subtotal> subtotals) const {
    std::vector<std::pair<std::size_t, std::size_t>> tokens;
    for (std::size_t column = 0; column < column_count_; ++column) {
      std::size_t row = row_count_;  // The rows from this one on have been visited.
      for (const Subtotal& subtotal : subtotals | std::views::reverse) {
        if (std::isnan(get_number(subtotal.row, column))) continue;
        for (row = std::min(row, subtotal.row); row > subtotal.first_row; --row) {
          if (is_default_missing_token(get_text(row - 1, column)))
            tokens.emplace_back(row - 1, column);
        }
      }
    }
    return tokens;
  }

  std::span<const std::string_view> cells_;
  std::vector<RowRole> roles_;
  std::size_t row_count_;
  std::size_t column_count_;
  std::span<const std::size_t> rows_after_spacers_;
  std::vector<double> numbers_;             // Indexed like `cells_`. NaN for any other text.
  std::vector<std::size_t> filled_counts_;  // By row.
  std::vector<Sum> prefix_sums_;            // Row-major: the sums of the records before each row.
};

}  // namespace

SectionLayout find_sections(std::span<const std::string_view> cells, std::vector<RowRole> roles,
                            std::span<const std::size_t> rows_after_spacers, char decimal_mark) {
  if (cells.empty()) return {std::move(roles), {}};
  return SectionFinder(cells, std::move(roles), rows_after_spacers, decimal_mark).find_layout();
}

}  // namespace cellfill
