#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Separates a table from the titles, totals and notes around it.
namespace cellfill {

using Line = std::vector<std::string>;  // The cells of one row. Lengths may differ.

inline constexpr std::size_t kLayoutSampleLineCount = 100;  // At each end, for titles and notes.

std::size_t count_filled_cells(const Line& line);

bool is_default_missing_token(std::string_view text);
// Whether `text` is blank or a default missing-value token.
bool is_missing_text(std::string_view text);
// Whether `text` is the label of a total or contains one, as "North subtotal" does.
bool mentions_total(std::string_view text);

// The index of the header among the first lines of a sheet.
std::size_t find_header(std::span<const Line> first_lines);

// Whether the line at the header's position is a data row: only numbers and missing cells, and not
// a run of years or column numbers.
bool is_data_row(const Line& line);

// Whether the first of the lines below a header contains the units of numeric columns.
bool starts_with_units(std::span<const Line> lines);

// Whether the last of `lines` is labeled as a total, and is not a record like those before it.
bool is_total_row(std::span<const Line> lines);

// Returns how many of `last_lines` are totals, notes or empty. A sparse row is data unless it is
// labeled as a note, follows a total or a labeled note, or is unlike the values of its column.
std::size_t count_footer(std::span<const Line> last_lines, std::size_t width);

}  // namespace cellfill
