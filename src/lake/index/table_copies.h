#pragma once

#include <string>
#include <vector>

#include "io/table_reader.h"
#include "lake/index/lake.h"

namespace cellfill {

// Returns the IDs, in ascending order, of the lake's copies of the table in `reader`. A copy has
// the same column names and rows, in any order and file format, or was indexed from an earlier
// version of the file at `path`, which may be empty. Other sheets of that file are not copies.
std::vector<std::size_t> find_table_copies(const Lake& lake, const TableReader& reader,
                                           const std::string& path);

}  // namespace cellfill
