#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "table/field.h"
#include "table/raw_table.h"

// Tests for dependencies between untyped columns, which schema inference uses to decide whether a
// text is a value.

namespace cellfill {

// Whether most of `rows` have a value in `column` that almost never occurs in `other_rows`.
bool is_predictive_of_rows(const RawColumn& column, const Field& field,
                           std::span<const std::size_t> rows,
                           std::span<const std::size_t> other_rows);

// Each group contains two or more indices of rows that share a key.
using KeyGroups = std::vector<std::vector<std::size_t>>;

// Groups a sample of bounded size by the observed values of `column`.
KeyGroups group_rows_by_key(const RawColumn& column, const Field& field);

// Whether the rows of each group agree on `column`, far more often than by chance. Only cells with
// a nonzero `is_included[id]` count.
bool is_determined_by_key(const RawColumn& column, std::span<const std::uint8_t> is_included,
                          const KeyGroups& groups);

// Returns 1 for each dictionary id of `column` that is neither missing nor a sentinel, otherwise 0.
std::vector<std::uint8_t> mark_observed_ids(const RawColumn& column, const Field& field);

}  // namespace cellfill
