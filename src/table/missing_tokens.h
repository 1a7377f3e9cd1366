#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "table/field.h"
#include "table/raw_table.h"

namespace cellfill {

// Normalized. In numeric and date columns these always denote a missing cell.
inline constexpr std::array<std::string_view, 7> kDefaultMissingTokens{"na",   "n/a", "nan", "#n/a",
                                                                       "null", "?",   "-"};

// Whether `text` consists of punctuation, as "." and "--" do. A ditto mark does not count.
bool is_punctuation(std::string_view text);

// Whether `token` is a real value of a text column: it is frequent, it has the shape of the other
// values (NA among country codes), or another column predicts it (NA for the garage type where the
// garage area is 0) without being a key that determines the column. In `schema`, every default
// token must still denote a missing cell.
bool is_token_a_value(const RawTable& table, const Schema& schema, std::size_t column,
                      std::string_view token);

}  // namespace cellfill
