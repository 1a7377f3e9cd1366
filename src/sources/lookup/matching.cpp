#include "sources/lookup/matching.h"

#include <map>
#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "sources/lookup/typo_matching.h"
#include "text/entity_keys.h"

namespace cellfill {
namespace {

struct TableMatchingParameters {
  std::size_t max_key_count = 4;       // Each key column costs one search of the lake.
  double max_distinct_fraction = 0.9;  // Columns above it are equally good keys.
  // Without a matching header, a table needs this many common rows to be validated.
  std::size_t min_common_row_count = 4;
  std::uint32_t header_match_weight = 8;    // A matching header outranks a larger overlap.
  int max_key_count_per_table = 2;          // Further columns with the names add little.
  double min_numeric_key_similarity = 0.5;  // Of the headers, for a key of short numbers.

  // Fuzzy matching is slow, so only the tables with the highest coverage get it.
  std::size_t fuzzy_table_count = 24;
  double min_fuzzy_coverage = 0.1;
  double min_name_similarity = 0.68;    // Below it, names tend to be different entities.
  double min_similarity_margin = 0.05;  // Over the runner-up; a closer pair is ambiguous.
  std::size_t max_word_frequency = 40;  // A word in more names than this is not selective.

  // These bound the cost of the secondary key search, which tests all column pairs.
  std::size_t secondary_key_row_count = 400;
  std::size_t max_query_rows_per_name = 4;
  std::size_t max_lake_rows_per_name = 300;
  std::size_t max_secondary_key_column_count = 30;
  std::size_t early_stopping_row_count = 8;

  std::size_t max_small_lake_size = 48;   // Each table of such a lake is searched for a typed key.
  std::size_t max_join_table_count = 12;  // Of a larger lake.
  std::size_t min_join_header_count = 2;  // There, the query's headers that a table must have.
  double max_conflict_fraction = 0.2;     // Of the conflicts that a key would have at random.
  // These bound the cost of the context similarity.
  std::size_t context_query_column_count = 12;
  std::size_t context_lake_column_count = 20;
};
constexpr TableMatchingParameters kMatching;

std::string_view get_first_line(std::string_view cell) { return cell.substr(0, cell.find('\n')); }

// The distinct entity names of the query table's key column.
struct EntityNames {
  std::vector<ValueHash> keys;
  std::vector<std::vector<std::string>> words;
  HashMap<std::vector<RowIndex>> rows;

  explicit EntityNames(const Column& column) {
    std::vector<ValueHash> hashes_by_id(column.get_id_count());
    for (RowIndex row = 0; row < column.size(); ++row) {
      ValueHash& key = hashes_by_id[column.get_id(row)];
      if (key == 0) key = hash_entity_name(column.get_text(row));
      if (key == 0) continue;
      rows[key].push_back(row);
      if (rows[key].size() > 1) continue;
      keys.push_back(key);
      words.push_back(extract_core_words(column.get_text(row)));
    }
  }
};

bool is_same_value(const Column& column, RowIndex row, const std::string& lake_cell) {
  const Field& field = column.get_field();
  if (!field.is_numeric() || field.date_format)
    return hash_entity_name(column.get_text(row)) == hash_entity_name(lake_cell);
  const auto number = scan_number(get_first_line(lake_cell), '.');
  return number && std::abs(number->value - column.get_number(row)) <=
                       (field.kind == LogicalType::integer ? 0 : 1e-3 * std::abs(number->value));
}

// Pairs each unmatched name with the unmatched row that is clearly the most similar, both ways.
void add_fuzzy_matches(MatchedTable& matched_table, const EntityNames& names) {
  struct UnmatchedEntity {
    ValueHash key;
    std::vector<std::string> words;
    double best_similarity = 0;
    std::size_t best_match_index = 0;
  };
  std::vector<UnmatchedEntity> unmatched_entities;
  HashMap<std::vector<std::uint32_t>> entities_by_prefix;
  const auto hash_prefix = [](const std::string& word) {
    return hash_text(std::string_view(word).substr(0, 4));
  };
  for (const auto& [key, entries] : matched_table.rows) {
    if (names.rows.contains(key)) continue;
    unmatched_entities.push_back(
        {key, extract_core_words(get_first_line(
                  matched_table.relation.rows[entries[0].row][matched_table.key_column]))});
    for (const std::string& word : unmatched_entities.back().words)
      entities_by_prefix[hash_prefix(word)].push_back(unmatched_entities.size() - 1);
  }
  std::vector<std::size_t> match_indices(names.keys.size(), SIZE_MAX);
  for (std::size_t name_index = 0; name_index < names.keys.size(); ++name_index) {
    if (matched_table.rows.contains(names.keys[name_index])) continue;
    std::map<std::size_t, double> similarities;
    for (const std::string& word : names.words[name_index]) {
      const auto result = entities_by_prefix.find(hash_prefix(word));
      if (result == entities_by_prefix.end() ||
          result->second.size() > kMatching.max_word_frequency)
        continue;
      for (const std::size_t entity_index : result->second) {
        if (!similarities.contains(entity_index))
          similarities[entity_index] = compute_name_similarity(
              names.words[name_index], unmatched_entities[entity_index].words);
      }
    }
    std::vector<std::pair<double, std::size_t>> ranked;
    for (const auto [entity_index, similarity] : similarities)
      ranked.emplace_back(similarity, entity_index);
    keep_top_k(ranked, 2, std::greater());
    if (ranked.empty() || ranked[0].first < kMatching.min_name_similarity ||
        (ranked.size() > 1 && ranked[1].first > ranked[0].first - kMatching.min_similarity_margin))
      continue;
    UnmatchedEntity& entity = unmatched_entities[match_indices[name_index] = ranked[0].second];
    if (ranked[0].first > entity.best_similarity)
      std::tie(entity.best_similarity, entity.best_match_index) =
          std::pair(ranked[0].first, name_index);
  }
  for (std::size_t name_index = 0; name_index < match_indices.size(); ++name_index) {
    if (match_indices[name_index] == SIZE_MAX ||
        unmatched_entities[match_indices[name_index]].best_match_index != name_index)
      continue;
    auto entries = matched_table.rows.at(unmatched_entities[match_indices[name_index]].key);
    for (MatchedTable::Entry& entry : entries) entry.is_fuzzy = true;
    matched_table.rows[names.keys[name_index]] = std::move(entries);
  }
}

// Selects the column pair that agrees on most matched rows and best disambiguates equal names.
void find_secondary_key(MatchedTable& matched_table, const Table& table, const EntityNames& names,
                        std::size_t key, std::size_t target_column) {
  std::vector<std::pair<RowIndex, std::span<const MatchedTable::Entry>>> pairs;
  for (const auto& [name, entries] : matched_table.rows) {
    const auto query_rows = names.rows.find(name);
    for (std::size_t i = 0;
         query_rows != names.rows.end() &&
         i < std::min(query_rows->second.size(), kMatching.max_query_rows_per_name) &&
         pairs.size() < kMatching.secondary_key_row_count;
         ++i) {
      pairs.emplace_back(
          query_rows->second[i],
          std::span(entries).first(std::min(entries.size(), kMatching.max_lake_rows_per_name)));
    }
  }
  double best_score = 1.5;
  for (std::size_t query_column = 0;
       query_column <
       std::min<std::size_t>(table.get_column_count(), kMatching.max_secondary_key_column_count);
       ++query_column) {
    for (std::size_t lake_column = 0;
         lake_column < std::min<std::size_t>(matched_table.relation.header.size(),
                                             kMatching.max_secondary_key_column_count);
         ++lake_column) {
      if (query_column == key || query_column == target_column ||
          lake_column == matched_table.key_column)
        continue;
      std::size_t test_count = 0;
      std::size_t agreement_count = 0;
      double score = 0;
      for (const auto& [row, entries] : pairs) {
        if (table[query_column].is_null(row)) continue;
        const auto equal_count = std::ranges::count_if(entries, [&](const auto& entry) {
          return is_same_value(table[query_column], row,
                               matched_table.relation.rows[entry.row][lake_column]);
        });
        agreement_count += equal_count > 0 ? 1 : 0;
        score += equal_count == 1 ? (entries.size() > 1 ? 5 : 1) : 0;
        if (++test_count == kMatching.early_stopping_row_count && agreement_count == 0) break;
      }
      if (2 * agreement_count <= test_count || score <= best_score) continue;
      best_score = score;
      matched_table.secondary_key = {query_column, lake_column};
    }
  }
}

double compute_context_similarity(const Relation& relation, const Table& table) {
  double similarity_sum = 0;
  for (const Column& column :
       std::span(table.columns)
           .first(std::min<std::size_t>(table.get_column_count(),
                                        kMatching.context_query_column_count))) {
    const auto target_terms = extract_header_terms(column.get_name());
    double best_score =
        2 * compute_header_similarity(
                target_terms,
                relation.title + ' ' + relation.context.substr(0, relation.context.find('\n')));
    for (const std::string& name :
         std::span(relation.header)
             .first(std::min<std::size_t>(relation.header.size(),
                                          kMatching.context_lake_column_count))) {
      if (best_score < 0.9)
        best_score = std::max(best_score, compute_header_similarity(target_terms, name));
    }
    similarity_sum += std::min(best_score, 1.0);
  }
  return divide_or_zero(
      similarity_sum,
      std::min<std::size_t>(table.get_column_count(), kMatching.context_query_column_count));
}

}  // namespace

MatchedTable::RowSet MatchedTable::find_rows(const Table& table, std::size_t query_key_column,
                                             RowIndex row, ValueHash name) const {
  const auto entries = rows.find(name);
  if (entries == rows.end()) return {};
  RowSet result{.is_approximate = entries->second[0].is_fuzzy};
  for (const Entry& entry : entries->second) result.rows.push_back(entry.row);
  const auto filter_rows = [&](auto predicate) {
    std::vector<std::uint32_t> matching_rows;
    std::ranges::copy_if(result.rows, std::back_inserter(matching_rows), predicate);
    if (!matching_rows.empty()) result.rows = matching_rows;
    return !matching_rows.empty();
  };
  if (secondary_key && !table[secondary_key->query_column].is_null(row)) {
    result.is_approximate = !filter_rows([&](std::uint32_t other) {
      return is_same_value(table[secondary_key->query_column], row,
                           relation.rows[other][secondary_key->lake_column]);
    });
  }
  if (result.rows.size() > 1) {
    const ValueHash spelling = hash_spelling(table[query_key_column].get_text(row));
    filter_rows([&](std::uint32_t other) {
      return hash_spelling(relation.rows[other][key_column]) == spelling;
    });
  }
  if (result.rows.size() > 1 && !key_text.empty()) {
    filter_rows([&](std::uint32_t other) {
      return relation.rows[other][key_column] == table[query_key_column].get_text(row);
    });
  }
  return result;
}

void MatchedTable::validate(std::size_t query_column_count) const {
  relation.validate();
  check_model(key_column < relation.header.size());
  check_model(!secondary_key || (secondary_key->query_column < query_column_count &&
                                 secondary_key->lake_column < relation.header.size()));
  for (const auto& [name_hash, entries] : rows) {
    check_model(!entries.empty());
    for (const Entry& entry : entries) check_model(entry.row < relation.rows.size());
  }
}

void MatchedTableSet::add_typo_matches(const Table& table) {
  if (key != LookupKey{{key[0].column}} || tables.empty()) return;
  const Column& column = table[key[0].column];
  std::vector<std::string_view> query_names;
  std::vector<ValueHash> unmatched_hashes;  // By name; 0 if some table has it.
  for (std::uint32_t id = 0; id < column.get_id_count(); ++id) {
    const ValueHash hash = hash_entity_name(query_names.emplace_back(column.get_text_by_id(id)));
    const bool is_matched = std::ranges::any_of(tables, [&](const MatchedTable& other) {
      const auto entries = other.rows.find(hash);
      return entries != other.rows.end() && !entries->second[0].is_fuzzy;
    });
    unmatched_hashes.push_back(is_matched ? 0 : hash);
  }
  if (std::ranges::max(unmatched_hashes) == 0) return;
  for (MatchedTable& lake_table : tables | std::views::take(kMatching.fuzzy_table_count)) {
    if (!lake_table.relation.local) continue;
    std::vector<std::string_view> lake_names;
    for (const Line& row : lake_table.relation.rows)
      lake_names.push_back(get_first_line(row[lake_table.key_column]));
    for (const auto [query_index, lake_row] : match_typos(query_names, lake_names)) {
      const auto entries = lake_table.rows.find(hash_entity_name(lake_names[lake_row]));
      if (entries != lake_table.rows.end() && unmatched_hashes[query_index] != 0)
        lake_table.rows.insert_or_assign(unmatched_hashes[query_index],
                                         std::vector(entries->second));
    }
  }
}

bool is_same_table(const Relation& a, const Relation& b) {
  return std::tie(a.address, a.location, a.header) == std::tie(b.address, b.location, b.header);
}

const MatchedTable* MatchedTableSet::find_table(const Relation& relation) const {
  const auto table = std::ranges::find_if(
      tables, [&](const MatchedTable& other) { return is_same_table(other.relation, relation); });
  return table == tables.end() ? nullptr : &*table;
}

std::vector<Relation> LakeSearch::load_join_tables(const TrainingData& data,
                                                   const LookupRequest& request) const {
  const bool is_requested = !request.key.empty() || !request.lake_column.empty();
  std::vector<std::size_t> tables =
      make_index_range(std::min(lake_.size(), kMatching.max_small_lake_size));
  if (lake_.size() > kMatching.max_small_lake_size) {
    const auto find_header = [&](std::string_view name) {
      std::vector<Lake::Hit> hits = lake_.find_words(Term::attribute, name);
      std::erase_if(hits, [count = extract_header_terms(name).size()](const Lake::Hit& hit) {
        return hit.count < count;
      });
      return hits;
    };
    std::vector<Lake::Hit> hits =
        find_header(request.lake_column.empty() ? data.get_target_field().name
                                                : get_lake_column_name(request.lake_column));
    std::vector<std::string> names;
    for (const auto& [part, lake_name] : request.key) names.push_back(lake_name);
    for (const Column& column :
         data.table.columns | std::views::take(kMatching.max_secondary_key_column_count))
      names.push_back(column.get_name());
    for (Lake::Hit& hit : hits) hit.count = 0;
    for (const std::string& name : hits.empty() ? std::vector<std::string>() : names) {
      const std::vector<Lake::Hit> other_hits = find_header(name);
      for (Lake::Hit& hit : hits)
        hit.count +=
            std::ranges::binary_search(other_hits, hit.table, {}, &Lake::Hit::table) ? 1 : 0;
    }
    std::erase_if(
        hits, [&, is_rare = hits.size() <= kMatching.max_join_table_count](const Lake::Hit& hit) {
          return !is_requested && !is_rare && hit.count < kMatching.min_join_header_count;
        });
    std::ranges::stable_sort(hits, std::greater(), &Lake::Hit::count);
    tables.assign_range(
        hits | std::views::take(is_requested ? max_table_count_ : kMatching.max_small_lake_size) |
        std::views::transform(&Lake::Hit::table));
  }
  std::vector<Relation> relations;
  HashSet seen;
  for (const std::size_t table : tables) {
    if (!is_requested && lake_.size() > kMatching.max_small_lake_size &&
        relations.size() == kMatching.max_join_table_count)
      break;
    if (!seen.insert(lake_.get_fingerprint(table)).second && request.lake_column.empty()) continue;
    Relation relation = lake_.load_table(table);
    if (relation.local || is_requested) relations.push_back(std::move(relation));
  }
  return relations;
}

MatchedTable LakeSearch::create_matched_table(Relation relation, const Table& table,
                                              const LookupKey& key,
                                              std::span<const std::size_t> lake_columns,
                                              std::span<const ValueHash> lake_hashes) const {
  MatchedTable result{.relation = std::move(relation), .key_column = lake_columns[0]};
  for (std::uint32_t row = 0; row < lake_hashes.size(); ++row) {
    if (lake_hashes[row] != 0) result.rows[lake_hashes[row]].push_back({row, false});
  }
  for (const auto [part, lake_column] : std::views::zip(key, lake_columns)) {
    result.key_text += (result.key_text.empty() ? "" : ", ") + table[part.column].get_name() +
                       " = " + result.relation.header[lake_column];
  }

  result.trust = trust_.get_score(result.relation);
  result.context_similarity = compute_context_similarity(result.relation, table);
  return result;
}

MatchedTableSet LakeSearch::find_tables(const Table& table, std::size_t key,
                                        std::size_t target_column,
                                        bool requires_header_match) const {
  const EntityNames names(table[key]);
  const std::vector<Lake::Hit> header_hits =
      lake_.find_words(Term::attribute, table[target_column].get_name());
  const auto has_target_header = [&](const Lake::Hit& hit) {
    return std::ranges::binary_search(header_hits, hit.table, {}, &Lake::Hit::table);
  };
  std::vector<Lake::Hit> hits = lake_.find_columns(Term::entity, names.keys);
  std::erase_if(hits, [&](const Lake::Hit& hit) {
    return (requires_header_match || hit.count < kMatching.min_common_row_count) &&
           !has_target_header(hit);
  });
  std::ranges::stable_sort(hits, std::greater(), [&](const Lake::Hit& hit) {
    return hit.count * (has_target_header(hit) ? kMatching.header_match_weight : 1);
  });
  HashSet seen;
  std::erase_if(hits, [&](const Lake::Hit& hit) {
    return seen.size() >= max_table_count_ ||
           !seen.insert(combine_hashes(lake_.get_fingerprint(hit.table), hit.column)).second;
  });
  HashMap<int> key_counts;
  std::erase_if(hits, [&](const Lake::Hit& hit) {
    return ++key_counts[mix_hash(hit.table)] > kMatching.max_key_count_per_table;
  });

  const Field& field = table[key].get_field();
  const bool has_short_numbers = field.number_format && field.number_format->prefix.empty() &&
                                 field.format_value(field.origin).size() < 5;
  MatchedTableSet table_set{.key = {{key}}, .tables = std::vector<MatchedTable>(hits.size())};
  parallel_for(hits.size(), [&](std::size_t hit_index) {
    MatchedTable& matched_table = table_set.tables[hit_index];
    const bool is_header_row = hits[hit_index].column == kHeaderRowColumnId;
    Relation relation = lake_.load_table(hits[hit_index].table);
    if (is_header_row) relation = relation.transpose();
    const std::size_t lake_column =
        is_header_row ? 0
                      : std::min<std::size_t>(hits[hit_index].column, relation.header.size() - 1);
    std::vector<ValueHash> hashes;
    for (const Line& row : relation.rows)
      hashes.push_back(hash_entity_name(get_first_line(row[lake_column])));
    matched_table =
        create_matched_table(std::move(relation), table, table_set.key, {&lake_column, 1}, hashes);
    matched_table.coverage = divide_or_zero(hits[hit_index].count, names.keys.size());

    if (hit_index < kMatching.fuzzy_table_count &&
        matched_table.coverage > kMatching.min_fuzzy_coverage)
      add_fuzzy_matches(matched_table, names);
    find_secondary_key(matched_table, table, names, key, target_column);
    // Short numbers occur in every table, as ranks or counts. Only the header can make them a key.
    const bool is_valid_key =
        !has_short_numbers ||
        compute_header_similarity(extract_header_terms(table[key].get_name()),
                                  matched_table.relation.header.at(matched_table.key_column)) >
            kMatching.min_numeric_key_similarity;
    if (!is_valid_key) matched_table.trust = 0;
  });
  std::erase_if(table_set.tables, [](const MatchedTable& matched_table) {
    return matched_table.trust == 0 || matched_table.rows.empty();
  });
  return table_set;
}

bool can_determine_target(const TrainingData& data, std::size_t key_column) {
  double random_conflict_rate = 1;
  for (LabelId label = 0; label < std::ssize(data.labels); ++label)
    random_conflict_rate -=
        square(divide_or_zero(data.labels[label].count, data.labels.get_total_count()));
  const auto has_few_conflicts = [&](std::size_t first_column, std::size_t other_column) {
    HashMap<LabelId> labels;
    double allowed_count = 1;
    for (const RowIndex row : data.observed_rows) {
      if (data.table[first_column].is_null(row) || data.table[other_column].is_null(row)) continue;
      const ValueHash key = combine_hashes(data.table[first_column].get_key(row),
                                           data.table[other_column].get_key(row));
      LabelId& label = labels.try_emplace(key, data.label_ids[row]).first.value();
      allowed_count += kMatching.max_conflict_fraction * random_conflict_rate;
      if (std::exchange(label, data.label_ids[row]) != data.label_ids[row]) --allowed_count;
    }
    return allowed_count >= 0;
  };
  return has_few_conflicts(key_column, key_column) ||
         std::ranges::any_of(data.feature_columns, [&](std::size_t column) {
           return 2 * data.table[column].get_id_count() <= data.table.get_row_count() + 4 &&
                  has_few_conflicts(key_column, column) && !has_few_conflicts(column, column);
         });
}

std::vector<std::size_t> find_key_candidates(const TrainingData& data) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t c = 0; c < data.table.get_column_count(); ++c) {
    const Column& column = data.table[c];
    const double distinct_fraction =
        divide_or_zero(column.get_id_count() - 1, data.table.get_row_count());
    const bool is_row_id = column.get_field().kind == LogicalType::integer && c == 0 &&
                           distinct_fraction > kMatching.max_distinct_fraction;
    if (c == data.target_column || column.get_field().kind == LogicalType::boolean ||
        (column.get_field().is_numeric() && !is_row_id))
      continue;
    if (column.get_id_count() > std::min<std::size_t>(3, data.table.get_row_count()))
      ranked.emplace_back(
          -std::min(distinct_fraction, kMatching.max_distinct_fraction) + (is_row_id ? 1 : 0), c);
  }
  keep_top_k(ranked, kMatching.max_key_count, std::less());
  std::vector<std::size_t> keys;
  for (const auto& entry : ranked) keys.push_back(entry.second);
  return keys;
}

}  // namespace cellfill
