#pragma once

#include <string>

#include "io/csv/csv_format.h"
#include "table/schema_inference.h"
#include "table/table.h"

namespace cellfill {

inline Table csv_table(const std::string& text) {
  const auto reader = open_csv(make_bytes(text), {});
  RawTable raw = reader->read_table(make_index_range(reader->get_row_count()),
                                    make_index_range(reader->get_column_names().size()));
  const Schema schema = infer_schema(raw, {}, reader->get_column_names()).schema;
  return {schema, std::move(raw)};
}

}  // namespace cellfill
