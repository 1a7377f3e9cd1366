#pragma once

#include "io/sql/catalog.h"
#include "io/table_reader.h"

namespace cellfill {

// Reads one snapshot of a table of a SQLite file or a postgresql:// URL. `table_name` is as for
// find_table(). Throws Error.
std::unique_ptr<TableReader> open_database_table(const std::string& location,
                                                 const std::string& table_name);

// Passes each base table to `visit`, as a function that reads at most `max_cell_count` cells and
// one more row. Either function may throw Error.
void for_each_database_table(
    const std::string& location, std::size_t max_cell_count,
    const std::function<void(const std::string& name,
                             const std::function<std::unique_ptr<TableReader>()>& open_table)>&
        visit);

}  // namespace cellfill
