#pragma once

#include <span>
#include <string>

#include "cellfill/options.h"
#include "table/field.h"

// Validates --on and --lake-column against the other options and the input's columns.
namespace cellfill {

// Returns `options`, with the NAME of lookup.lake_column as the target if `columns` is empty.
FillOptions add_lake_column_target(FillOptions options);

// Throws UsageError if lookup.on or lookup.lake_column cannot apply to any table.
void check_lookup_options(const FillOptions& options);

// Throws UsageError unless each COLUMN of an `on` option is among `input_names` and in `schema`.
void check_key_columns(const TableOptions& table, const FillOptions& options,
                       std::span<const std::string> input_names, const Schema& schema);

}  // namespace cellfill
