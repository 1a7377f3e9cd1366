#pragma once

#include <optional>

#include "base/hash.h"
#include "lake/index/lake.h"
#include "predictor/training_data.h"
#include "serialization/stored.h"
#include "sources/lookup/lookup_request.h"
#include "sources/lookup/trust.h"

namespace cellfill {

// A lake table, with an index from the query table's entity names to its rows.
struct MatchedTable {
  struct SecondaryKey {  // A column pair that disambiguates rows with the same name.
    std::size_t query_column;
    std::size_t lake_column;
    CELLFILL_STORED(query_column, lake_column)
  };
  struct Entry {
    std::uint32_t row;
    bool is_fuzzy;
    CELLFILL_STORED(row, is_fuzzy)
  };

  Relation relation;
  std::size_t key_column = 0;
  std::optional<SecondaryKey> secondary_key;
  HashMap<std::vector<Entry>> rows;  // Keyed by hash_row_key(). No list is empty.
  double coverage = 0;               // The fraction of the query entities that it contains.
  double trust = 0;
  double context_similarity = 0;  // Of its header and title to the query's column names, 0 to 1.

  std::optional<std::size_t> value_column;  // If set, no other column may give the values.
  std::string key_text;                     // Such as `customer_id = id`. Empty in model format 1.

  struct RowSet {
    std::vector<std::uint32_t> rows;  // Several if the name is ambiguous.
    bool is_approximate = false;      // The name is a fuzzy match, or the secondary key differs.
  };
  // `name_hash` is the row's hash_row_key(), and `query_key_column` the key's first column.
  [[nodiscard]] RowSet find_rows(const Table& table, std::size_t query_key_column, RowIndex row,
                                 ValueHash name_hash) const;

  void validate(std::size_t query_column_count) const;
  CELLFILL_STORED(relation, key_column, secondary_key, rows, kEndOfFormat1, key_text)
};

struct MatchedTableSet {
  LookupKey key;
  std::vector<MatchedTable> tables;

  // If the key is a name: lets each that no table has find the local rows of a name one typo away.
  void add_typo_matches(const Table& table);
  // The entry for the same lake table as `relation`, or null.
  [[nodiscard]] const MatchedTable* find_table(const Relation& relation) const;
};

bool is_same_table(const Relation& a, const Relation& b);

// With fewer observed cells than this, validation cannot tell a key from a decoy.
inline constexpr std::size_t kMinRowsToValidateKey = 3;

// Finds the tables that contain a column's entities. Thread-safe.
class LakeSearch {
 public:
  LakeSearch(Lake lake, DomainTrust trust, std::size_t max_table_count)
      : lake_(std::move(lake)), trust_(std::move(trust)), max_table_count_(max_table_count) {}

  // Copies of a table count once. With `requires_header_match`, a header must match the target's
  // name.
  [[nodiscard]] MatchedTableSet find_tables(const Table& table, std::size_t key_column,
                                            std::size_t target_column,
                                            bool requires_header_match = false) const;

  // The local tables in which to search for a key of any type: all of a small lake, or else those
  // whose headers best match the query's. With a requested key or column, web tables count too.
  [[nodiscard]] std::vector<Relation> load_join_tables(const TrainingData& data,
                                                       const LookupRequest& request) const;
  // Indexes `relation` by `lake_hashes`, which has the hash of `lake_columns` for each of its rows.
  [[nodiscard]] MatchedTable create_matched_table(Relation relation, const Table& table,
                                                  const LookupKey& key,
                                                  std::span<const std::size_t> lake_columns,
                                                  std::span<const ValueHash> lake_hashes) const;

 private:
  Lake lake_;
  DomainTrust trust_;
  std::size_t max_table_count_;
};

// Returns the columns that may identify a row's entity, most probable first.
std::vector<std::size_t> find_key_candidates(const TrainingData& data);

// Whether rows that agree on `key_column`, alone or with one other repeating column, mostly agree
// on the target. If not, no table can have the target's values under that key.
bool can_determine_target(const TrainingData& data, std::size_t key_column);

}  // namespace cellfill
