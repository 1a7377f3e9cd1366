#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cellfill/options.h"
#include "lake/relation.h"
#include "sources/lookup/lookup_key.h"

namespace cellfill {

// The user's choice of key and lake column.
struct LookupRequest {
  struct NamedPart {
    KeyPart part;
    std::string lake_name;  // Empty if any lake column may match.
  };

  std::vector<NamedPart> key;  // Empty if the key is detected.
  std::string lake_column;     // "NAME" or "TABLE:NAME". Empty if it is detected.

  // Throws for a key column that `table` lacks.
  static LookupRequest create(const LookupOptions& options, const Table& table);
  // Returns nullopt if `relation` is not the named table, or lacks the named column.
  [[nodiscard]] std::optional<std::size_t> find_value_column(const Relation& relation) const;
};

// Returns the NAME of "[TABLE:]NAME".
std::string get_lake_column_name(const std::string& setting);
// Splits "COLUMN[=LAKE_COLUMN]", unless all of it is one of `column_names`.
std::pair<std::string, std::string> split_key_setting(const std::string& setting,
                                                      std::span<const std::string> column_names);

// Whether two column or table names differ at most in case, accents, spaces and punctuation.
bool is_same_name(std::string_view a, std::string_view b);
// The file's name, without directories and extensions.
std::string_view get_table_stem(const Relation& relation);

}  // namespace cellfill
