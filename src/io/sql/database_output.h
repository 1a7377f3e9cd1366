#pragma once

#include "io/sql/table_snapshot.h"
#include "io/table_reader.h"

namespace cellfill {

// Returns the output that updates the table of `snapshot`, which `reader` reads from the database
// `input_location`. Throws UsageError unless `output_location` names the same database.
std::unique_ptr<TableOutput> create_database_output(const TableReader& reader,
                                                    const TableSnapshot& snapshot,
                                                    const std::string& input_location,
                                                    const std::string& output_location);

}  // namespace cellfill
