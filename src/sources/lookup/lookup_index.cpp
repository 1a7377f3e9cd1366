#include "sources/lookup/lookup_index.h"

#include <algorithm>

namespace cellfill {

ValueHash LookupIndex::hash_key(const Table& table, RowIndex row) const {
  return key.empty() ? KeyPart{key_column}.hash_cell(table, row) : hash_row_key(key, table, row);
}

std::vector<std::size_t> LookupIndex::get_key_columns() const {
  std::vector<std::size_t> columns{key_column};
  for (std::size_t part = 1; part < key.size(); ++part) columns.push_back(key[part].column);
  return columns;
}

KeyMatch LookupIndex::match_key(const Table& table, RowIndex row,
                                std::span<const MatchReliability> reliabilities) const {
  const auto best = std::ranges::max_element(reliabilities, {}, [](const MatchReliability& each) {
    return std::pair(each.match_probability, -each.transform.error);
  });
  if (best == reliabilities.end()) return {};
  const MatchedTable& best_table = tables[column_matches[best - reliabilities.begin()].table];
  const ValueHash hash = hash_key(table, row);
  KeyMatch result{hash == 0 ? KeyMatch::Status::blank : KeyMatch::Status::absent,
                  best_table.relation.address,
                  best_table.key_text.empty() ? best_table.relation.header[best_table.key_column]
                                              : best_table.key_text};
  const auto match_indices = match_indices_by_name.find(hash);
  if (match_indices == match_indices_by_name.end()) return result;
  for (const std::uint32_t index : match_indices->second) {
    const ColumnMatch& match = column_matches[index];
    const MatchedTable& matched_table = tables[match.table];
    const MatchedTable::RowSet rows = matched_table.find_rows(table, key_column, row, hash);
    if (!match.get_agreed_cell(matched_table, rows).empty())
      return {KeyMatch::Status::matched, result.table, result.key};
    if (std::ranges::any_of(rows.rows, [&](std::uint32_t lake_row) {
          return !match.parser.get_text(matched_table.relation.rows[lake_row][match.column])
                      .empty();
        }))
      result.status = KeyMatch::Status::ambiguous;
  }
  return result;
}

void LookupIndex::validate(std::size_t query_column_count) const {
  for (const std::size_t column : get_key_columns()) check_model(column < query_column_count);
  check_model(key.empty() || key.front().column == key_column);
  for (const MatchedTable& table : tables) table.validate(query_column_count);
  for (const ColumnMatch& match : column_matches) match.validate(tables);
  for (const auto& [name_hash, match_indices] : match_indices_by_name) {
    for (const std::uint32_t index : match_indices) {
      check_model(index < column_matches.size() &&
                  tables[column_matches[index].table].rows.contains(name_hash));
    }
  }
}

}  // namespace cellfill
