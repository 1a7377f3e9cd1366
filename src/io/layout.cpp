#include "io/layout.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <string_view>
#include <utility>

#include "table/missing_tokens.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxUnlabeledLineCount = 8;  // A longer run of sparse rows is data.

constexpr auto kTotalLabels = std::to_array<std::string_view>(
    {"total", "totals", "grand total", "sum", "subtotal", "summe", "gesamt", "totale", "totaal"});

bool is_filled(const std::string& cell) { return !trim(cell).empty(); }

bool starts_with_word(const Line& line, std::span<const std::string_view> starts,
                      bool is_whole_cell) {
  const auto first = std::ranges::find_if(line, is_filled);
  if (first == line.end()) return false;
  const std::string text = normalize_text(*first);
  return std::ranges::any_of(starts, [&](std::string_view start) {
    if (!text.starts_with(start)) return false;
    const std::string_view rest = std::string_view(text).substr(start.size());
    return !is_whole_cell || rest.empty() || rest == ":";
  });
}

bool has_total_label(const Line& line) { return starts_with_word(line, kTotalLabels, true); }

bool is_note_line(const Line& line) {
  constexpr auto starts =
      std::to_array<std::string_view>({"source:", "sources:", "note:", "notes:", "* ", "# ",
                                       "generated ", "exported ", "©", "```"});
  return count_filled_cells(line) == 1 && starts_with_word(line, starts, false);
}

std::size_t count_words(std::string_view text) { return std::ranges::count(trim(text), ' ') + 1; }

// Describes the values of a column in the lines that cannot be notes.
struct ColumnShape {
  std::size_t max_word_count = 0;
  bool is_numeric = true;  // Every value starts with a digit.
};

std::vector<ColumnShape> compute_column_shapes(std::span<const Line> lines) {
  std::vector<ColumnShape> shapes;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const Line& line = lines[index];
    const bool is_near_end = index + (4 * kMaxUnlabeledLineCount) >= lines.size();
    if ((is_near_end && count_filled_cells(line) < 2) || has_total_label(line)) continue;
    shapes.resize(std::max(shapes.size(), line.size()));
    for (std::size_t column = 0; column < line.size(); ++column) {
      if (!is_filled(line[column])) continue;
      ColumnShape& shape = shapes[column];
      shape.max_word_count = std::max(shape.max_word_count, count_words(line[column]));
      shape.is_numeric &= is_digit(trim(line[column]).front());
    }
  }
  return shapes;
}

// Whether the single cell of `line` is text in a numeric column, or has at least
// `extra_word_count` more words than every value of its column.
bool is_outlier(const Line& line, std::span<const ColumnShape> shapes,
                std::size_t extra_word_count) {
  const auto cell = std::ranges::find_if(line, is_filled);
  const auto column = static_cast<std::size_t>(cell - line.begin());
  if (column >= shapes.size()) return false;
  const ColumnShape& shape = shapes[column];
  const std::size_t word_count = count_words(*cell);
  if (shape.is_numeric && !is_digit(trim(*cell).front()))
    return word_count >= std::min(extra_word_count, 3UZ);
  return word_count >= std::max(shape.max_word_count + extra_word_count, 3UZ);
}

}  // namespace

std::size_t count_filled_cells(const Line& line) { return std::ranges::count_if(line, is_filled); }

bool is_default_missing_token(std::string_view text) {
  text = trim(text);
  return !text.empty() && text.size() < 8 &&
         std::ranges::contains(kDefaultMissingTokens, normalize_text(text));
}

bool is_missing_text(std::string_view text) {
  return trim(text).empty() || is_default_missing_token(text);
}

bool mentions_total(std::string_view text) {
  constexpr std::size_t max_label_length = 60;
  if (text.size() > max_label_length) return false;
  std::string words = normalize_text(text);
  std::ranges::replace_if(words, [](char c) { return c == '-' || c == ':'; }, ' ');
  return std::ranges::any_of(std::views::split(words, ' '), [](const auto& word) {
    return std::ranges::contains(kTotalLabels, std::string_view(word));
  });
}

std::size_t find_header(std::span<const Line> first_lines) {
  std::vector<std::size_t> counts;
  for (const Line& line : first_lines) {
    if (count_filled_cells(line) > 0) counts.push_back(count_filled_cells(line));
  }
  if (counts.empty()) return 0;
  std::ranges::sort(counts);
  const std::size_t typical_count = counts[counts.size() * 3 / 4];

  const auto is_header = [&](const Line& line) {
    const std::size_t count = count_filled_cells(line);
    if (count == 0) return false;
    if (line.front().starts_with("# ") && line.size() < typical_count) return false;
    const bool has_unnamed_index = count + 1 == typical_count && !is_filled(line.front());
    return has_unnamed_index || 2 * count > typical_count;
  };
  // If more lines than this precede the first wide line, they are sparse data rows and not titles.
  constexpr std::size_t max_title_count = 20;
  const auto header_index = std::ranges::find_if(first_lines, is_header) - first_lines.begin();
  if (std::cmp_less_equal(header_index, max_title_count)) return header_index;
  return std::ranges::find_if(first_lines, count_filled_cells) - first_lines.begin();
}

bool is_data_row(const Line& line) {
  std::vector<double> numbers;
  for (const std::string& cell : line) {
    if (is_missing_text(cell)) continue;
    numbers.push_back(NumberFormat().parse(trim(cell)));
    if (std::isnan(numbers.back())) return false;
  }
  const auto is_monotonic = [&](auto compare) {
    return std::ranges::adjacent_find(numbers, std::not_fn(compare)) == numbers.end();
  };
  const bool are_integers =
      std::ranges::all_of(numbers, [](double number) { return number == std::floor(number); });
  return numbers.size() > 1 && !((are_integers || numbers.size() > 8) &&
                                 (is_monotonic(std::less()) || is_monotonic(std::greater())));
}

bool starts_with_units(std::span<const Line> lines) {
  if (lines.size() < 5) return false;
  const auto is_number = [](const std::string& cell) {
    return std::ranges::all_of(
        cell, [](char c) { return is_digit(c) || std::string_view("+-., eE").contains(c); });
  };
  bool has_unit = false;
  for (std::size_t c = 0; c < lines[0].size(); ++c) {
    const std::string& unit = lines[0][c];
    const auto repeats_unit = [&](const Line& line) { return c < line.size() && line[c] == unit; };
    // A dash is the unit of a dimensionless column, unless the column uses it for missing cells.
    has_unit |= trim(unit) == "-" && lines[0].size() > 1 &&
                std::ranges::none_of(lines.subspan(1), repeats_unit);
    if (is_missing_text(unit)) continue;
    std::size_t numbers = 0;
    for (const Line& line : lines.subspan(1)) {
      if (c >= line.size() || is_missing_text(line[c])) continue;
      if (!is_number(line[c])) return false;
      ++numbers;
    }
    if (numbers < 3 || is_digit(trim(unit).front()) || unit.size() > 12 ||
        std::ranges::count_if(unit, is_digit) > 1)
      return false;
    has_unit = true;
  }
  return has_unit;
}

bool is_total_row(std::span<const Line> lines) {
  const Line& line = lines.back();
  if (!has_total_label(line)) return false;
  // A row that repeats a category of the rows above it is a record whose name is "Total".
  const auto label_index = std::ranges::find_if(line, is_filled) - line.begin();
  for (std::size_t column = label_index + 1; column < line.size(); ++column) {
    const std::string& cell = line[column];
    if (std::ranges::none_of(cell, is_ascii_letter) || std::ranges::any_of(cell, is_digit) ||
        is_default_missing_token(cell))
      continue;
    const auto has_same_value = [&](const Line& other) {
      return column < other.size() && other[column] == cell && !has_total_label(other);
    };
    if (std::ranges::any_of(lines, has_same_value)) return false;
  }
  return true;
}

std::size_t count_footer(std::span<const Line> last_lines, std::size_t width) {
  const std::vector<ColumnShape> shapes = compute_column_shapes(last_lines);
  std::size_t footer_count = 0;
  // These two count single-cell lines that are not yet part of the footer.
  std::size_t pending_count = 0;
  std::size_t outlier_count = 0;
  std::size_t unlabeled_count = 0;
  for (std::size_t offset = 1; offset < last_lines.size(); ++offset) {
    const auto lines = last_lines.first(last_lines.size() - offset + 1);
    const Line& line = lines.back();
    const std::size_t cell_count = count_filled_cells(line);
    bool starts_footer = false;
    if (cell_count == 0) {
      starts_footer = 2 * outlier_count >= pending_count;
    } else if (is_total_row(lines) || (width > 1 && is_note_line(line))) {
      starts_footer = true;
    } else if (cell_count > 1 || width == 1 || ++unlabeled_count > kMaxUnlabeledLineCount) {
      break;
    } else {
      // Without an empty line above it, a note must differ more from the values of its column.
      starts_footer = pending_count == 0 && line.size() == 1 && is_outlier(line, shapes, 4);
      if (!starts_footer && width == 2) break;
      ++pending_count;
      outlier_count += is_outlier(line, shapes, 1) ? 1 : 0;
    }
    if (!starts_footer) continue;
    footer_count = offset;
    pending_count = outlier_count = 0;
  }
  return footer_count;
}

}  // namespace cellfill
