#pragma once

#include <span>

#include "table/table.h"

namespace cellfill {

struct SeriesDetection {
  SeriesKey key;            // Empty if the table has no series.
  bool needs_sort = false;  // The rows are not yet in the order that the key requires.
  // If the time has several parts, the key's time column is the coarsest, and these order the rows
  // that share its value.
  std::vector<std::size_t> finer_time_columns{};
};

// Finds a time column, and the columns that identify a series, in any row order: together they are
// unique, and some of `target_columns` change smoothly over time within a series. The parts of
// `given_key` that are set are kept.
SeriesDetection detect_series(const Table& table, std::span<const std::size_t> target_columns,
                              const SeriesKey& given_key);

// The table's rows by series and then time. Series keep the order of their first rows, and a row
// without a key stays behind the row above it.
std::vector<RowIndex> sort_rows_by_series(const Table& table, const SeriesKey& key,
                                          std::span<const std::size_t> finer_time_columns = {});

// A note for the summary on a detected key, which has a time column.
std::string describe_series(const Schema& schema, const SeriesDetection& detection);

}  // namespace cellfill
