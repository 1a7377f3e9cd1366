#pragma once

#include <span>
#include <string>

#include "cellfill/options.h"
#include "table/field.h"

namespace cellfill {

// Both throw Error, with the line of the configuration file if there is one, for a column that is
// not among `names`. This one checks FillOptions::columns and column_options.
void check_policy_columns(const TableOptions& table, const FillOptions& options,
                          std::span<const std::string> names);
// This one checks the options that apply only to training, and only those read from a file.
void check_configured_columns(const TableOptions& table, const FillOptions& options,
                              std::span<const std::string> names);

// Throws Error, with its line, for an invalid tolerance in FillOptions::column_options.
void check_policy_tolerances(const FillOptions& options, const Schema& schema);

}  // namespace cellfill
