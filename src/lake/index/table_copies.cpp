#include "lake/index/table_copies.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
#include <optional>
#include <set>

#include "base/hash.h"
#include "base/numeric.h"
#include "lake/extract/relations.h"
#include "table/missing_tokens.h"
#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Equal for the spellings that file formats give one value: 2.5 and 2.50, true and TRUE, a date
// and its midnight, null and NA. Numbers have single precision, which a Parquet column may have.
std::uint64_t hash_cell_value(std::string_view cell) {
  if (cell.empty() || std::ranges::contains(kDefaultMissingTokens, normalize_text(cell))) return 0;
  float number = 0;
  const char* begin = std::to_address(cell.begin());
  const char* end = std::to_address(cell.end());
  if (const auto parsed = std::from_chars(begin, end, number);
      parsed.ec == std::errc() && parsed.ptr == end)
    return combine_hashes(1, std::bit_cast<std::uint32_t>(number + 0.0F));
  constexpr std::string_view midnight = "00:00:00";
  if (cell.size() > midnight.size() && cell.ends_with(midnight))
    cell.remove_suffix(midnight.size() + 1);
  return hash_spelling(cell);
}

// Independent of the order of rows and of columns.
std::uint64_t hash_table_content(const Relation& relation) {
  std::vector<std::uint64_t> name_hashes;
  for (const std::string& name : relation.header) name_hashes.push_back(hash_spelling(name));
  std::uint64_t table_hash = 0;
  for (const Line& row : relation.rows) {
    std::uint64_t row_hash = 0;
    for (std::size_t c = 0; c < row.size(); ++c)
      row_hash += combine_hashes(name_hashes[c], hash_cell_value(row[c]));
    table_hash += mix_hash(row_hash);
  }
  return table_hash;
}

// Returns the tables whose header contains every term of `names`.
std::vector<std::size_t> find_tables_with_header(const Lake& lake, const Line& names) {
  std::set<std::uint64_t> terms;
  for (const std::string& name : names) {
    for (const std::string& term : extract_header_terms(name.substr(0, kMaxIndexedTextBytes)))
      terms.insert(hash_text(term));
  }
  if (terms.empty()) return make_index_range(lake.size());
  std::vector<std::size_t> tables;
  for (const Lake::Hit& hit :
       lake.find_columns(Term::attribute, std::vector(terms.begin(), terms.end()))) {
    if (hit.count == terms.size()) tables.push_back(hit.table);
  }
  return tables;
}

// The Jaccard similarity of two sets of column names.
double compute_header_overlap(const Line& a, const Line& b) {
  const auto shared_count = static_cast<std::size_t>(std::ranges::count_if(
      a, [&](const std::string& name) { return std::ranges::contains(b, name); }));
  return divide_or_zero(shared_count, a.size() + b.size() - shared_count);
}

}  // namespace

std::vector<std::size_t> find_table_copies(const Lake& lake, const TableReader& reader,
                                           const std::string& path) {
  const Line& names = reader.get_column_names();
  Line scalar_names;  // A lake omits nested columns.
  for (std::size_t c = 0; c < names.size(); ++c) {
    if (reader.get_physical_type(c) != PhysicalType::nested) scalar_names.push_back(names[c]);
  }
  std::set<std::size_t> copies;
  std::optional<std::uint64_t> content_hash;  // Lazy, because it reads every row.
  for (const std::size_t table : find_tables_with_header(lake, scalar_names)) {
    const Relation relation = lake.load_table(table);
    if (relation.rows.size() != reader.get_row_count() ||
        relation.header.size() != scalar_names.size())
      continue;
    if (!content_hash) content_hash = hash_table_content(extract_table_relations(reader)[0]);
    if (hash_table_content(relation) == content_hash) copies.insert(table);
  }
  // If no table of the file is identical, the earlier version has the most similar header.
  const std::vector<std::size_t> file_tables = lake.find_source_tables(path);
  std::map<double, std::vector<std::size_t>> tables_by_overlap;
  std::set<std::string> copy_locations;
  for (const std::size_t table : file_tables) {
    if (copies.contains(table)) copy_locations.insert(lake.load_table(table).location);
  }
  for (const std::size_t table : file_tables) {
    const Relation relation = lake.load_table(table);
    if (copy_locations.empty()) {
      tables_by_overlap[compute_header_overlap(names, relation.header)].push_back(table);
    } else if (copy_locations.contains(relation.location) && relation.header == scalar_names) {
      copies.insert(table);  // Another lake has an earlier version of the same sheet.
    }
  }
  if (!tables_by_overlap.empty()) copies.insert_range(tables_by_overlap.rbegin()->second);
  return {copies.begin(), copies.end()};
}

}  // namespace cellfill
