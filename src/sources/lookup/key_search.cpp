#include "sources/lookup/key_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/random.h"
#include "sources/lookup/hashed_lake_column.h"
#include "sources/lookup/typo_matching.h"
#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Scores are in nats.
struct KeySearchParameters {
  std::size_t sample_row_count = 300;
  std::size_t max_column_count = 60;  // Of either table, as all pairs are tested.
  std::size_t max_pair_count = 10;
  std::size_t max_part_count = 3;
  double min_inclusion = 0.2;
  double min_exact_inclusion = 0.5;  // Below it, a name's typos are searched too.
  // The fraction of a key's values that have one value in the lake table.
  double min_determinacy = 0.5;
  double sufficient_determinacy = 0.98;
  double max_value_score = 5;
  double absent_key_penalty = 2;  // At an inclusion of 0.
  // Any small integer lies among numbers that fill this fraction of their range. The evidence is
  // then only that the query's numbers span that range, and do not exceed it.
  double min_dense_fraction = 0.3;
  double full_span_score = 2;
  double span_weight = 3;
  double dense_absent_key_penalty = 6;
  double header_weight = 3;
  double equal_header_score = 1.5;
  double max_hit_score = 4;
  double miss_penalty = 2;
  double min_confirmation_score = 4;
  double max_test_score = 20;     // If every cell agrees. Equally accurate keys then tie.
  double number_key_penalty = 1;  // A measurement can be unique too, and match the wrong entity.
};
constexpr KeySearchParameters kKeySearch;

// Terms match if one abbreviates the other, as "cust" does "customer".
bool has_similar_term(std::span<const std::string> terms, const std::string& term) {
  return std::ranges::any_of(terms, [&](const std::string& other) {
    return other == term || (std::min(other.size(), term.size()) >= 3 &&
                             (other.starts_with(term) || term.starts_with(other)));
  });
}

// The fraction of the distinct, nonzero `hashes` that are in `lake_hashes`, and their number.
std::pair<double, double> measure_inclusion(std::span<const ValueHash> hashes,
                                            const HashSet& lake_hashes) {
  HashSet distinct(hashes.begin(), hashes.end());
  distinct.erase(0);
  const auto count =
      std::ranges::count_if(distinct, [&](ValueHash hash) { return lake_hashes.contains(hash); });
  return {divide_or_zero(count, distinct.size()), count};
}

}  // namespace

struct KeySearch::ColumnPair {
  const QueryColumn* query;
  KeyPart part;
  std::vector<ValueHash> hashes;  // By sampled row. A name with a typo has the hash of its match.
  std::size_t lake_column;
  const HashedLakeColumn* lake;
  double inclusion = 0;
  double value_score = 0;
  double header_score = 0;
};

class KeySearch::TableSearch {
 public:
  TableSearch(const KeySearch& search, const Relation& relation,
              std::optional<std::size_t> value_column)
      : search_(search),
        relation_(relation),
        value_column_(value_column),
        column_count_(search.request_.key.empty()
                          ? std::min(relation.header.size(), kKeySearch.max_column_count)
                          : relation.header.size()) {}

  std::vector<JoinCandidate> find_candidates() {
    std::vector<ColumnPair> pairs;
    for (const QueryColumn& query : search_.columns_) {
      for (std::size_t c = 0; c < column_count_; ++c) {
        if (c == value_column_ ||
            !(query.lake_name.empty() || is_same_name(query.lake_name, relation_.header[c])))
          continue;
        ColumnPair pair = create_pair(query, c);
        if (pair.inclusion > (search_.request_.key.empty() ? kKeySearch.min_inclusion : 0))
          pairs.push_back(std::move(pair));
      }
    }
    std::ranges::stable_sort(pairs, std::greater(), [](const ColumnPair& pair) {
      return pair.value_score + pair.header_score;
    });
    std::vector<JoinCandidate> candidates;
    for (const ColumnPair& pair : pairs | std::views::take(kKeySearch.max_pair_count))
      add_candidates({&pair}, pairs, candidates);
    if (std::ranges::any_of(candidates, &JoinCandidate::is_confirmed)) {
      for (std::size_t i = 0; i < candidates.size(); ++i) candidates[i].score += test_scores_[i];
    }
    std::ranges::stable_sort(candidates, std::greater(), &JoinCandidate::score);
    return candidates;
  }

 private:
  const HashedLakeColumn& get_lake_column(std::size_t column, KeyPart::Form form,
                                          DayOrder order = DayOrder::unknown) {
    const auto [entry, is_new] = lake_columns_.try_emplace({column, form, order});
    if (is_new) {
      entry->second = form == KeyPart::Form::time ? hash_lake_dates(relation_, column, order)
                                                  : hash_lake_cells(relation_, column, form);
    }
    return entry->second;
  }

  // Day and month are in the query's order, unless the other order matches more dates.
  const HashedLakeColumn& get_lake_dates(const QueryColumn& query, std::size_t column) {
    const auto& format = search_.data_.table[query.part.column].get_field().date_format;
    const bool is_day_first = format && format->pattern.starts_with("%d");
    const HashedLakeColumn& day_first =
        get_lake_column(column, query.part.form, DayOrder::day_first);
    const HashedLakeColumn& month_first =
        get_lake_column(column, query.part.form, DayOrder::month_first);
    const double difference = measure_inclusion(query.hashes, day_first.distinct_hashes).first -
                              measure_inclusion(query.hashes, month_first.distinct_hashes).first;
    return difference > 0 || (difference == 0 && is_day_first) ? day_first : month_first;
  }

  ColumnPair create_pair(const QueryColumn& query, std::size_t column) {
    const Table& table = search_.data_.table;
    const bool is_time = query.part.form == KeyPart::Form::time;
    ColumnPair pair{
        &query, query.part, query.hashes, column,
        is_time ? &get_lake_dates(query, column) : &get_lake_column(column, query.part.form)};
    if (pair.lake->distinct_hashes.empty()) return pair;
    if (is_time && !pair.lake->has_times) {
      pair.part.form = KeyPart::Form::day;
      for (std::size_t i = 0; i < pair.hashes.size(); ++i)
        pair.hashes[i] = pair.part.hash_cell(table, search_.rows_[i]);
    }
    if (query.part.form == KeyPart::Form::name &&
        measure_inclusion(pair.hashes, pair.lake->distinct_hashes).first <
            kKeySearch.min_exact_inclusion)
      bridge_typos(pair);
    const auto [inclusion, match_count] =
        measure_inclusion(pair.hashes, pair.lake->distinct_hashes);
    pair.inclusion = inclusion;
    score_pair(pair, match_count);
    return pair;
  }

  void bridge_typos(ColumnPair& pair) const {
    const Column& column = search_.data_.table[pair.part.column];
    if (2 * pair.lake->distinct_hashes.size() < relation_.rows.size() || column.get_id_count() <= 3)
      return;
    std::vector<std::string_view> query_names;
    for (const RowIndex row : search_.rows_) query_names.push_back(column.get_text(row));
    std::vector<std::string_view> lake_names;
    for (const Line& row : relation_.rows) lake_names.emplace_back(row[pair.lake_column]);
    for (const auto [query_index, lake_row] : match_typos(query_names, lake_names))
      pair.hashes[query_index] = pair.lake->hashes[lake_row];
  }

  void score_pair(ColumnPair& pair, double match_count) const {
    const QueryColumn& query = *pair.query;
    const HashedLakeColumn& lake = *pair.lake;
    const double lake_span = lake.max_number - lake.min_number + 1;
    const double density = divide_or_zero(lake.distinct_hashes.size(), lake_span);
    const bool is_dense = density > kKeySearch.min_dense_fraction;
    const bool are_counters = is_dense && query.is_counter;
    if (is_dense) {
      const double span = std::min(query.max_number, lake.max_number) -
                          std::max(query.min_number, lake.min_number) + 1;
      pair.value_score =
          std::max(-kKeySearch.full_span_score,
                   kKeySearch.full_span_score +
                       (kKeySearch.span_weight * std::log(std::max(span, 1.0) / lake_span)) -
                       (kKeySearch.dense_absent_key_penalty * (1 - pair.inclusion)));
      // Counters that start far from 1 do not overlap by chance.
      if (are_counters) pair.value_score = std::min(pair.value_score, 0.0);
      if (lake.min_number > 10 * lake_span) pair.value_score += kKeySearch.full_span_score;
    } else {
      pair.value_score =
          std::min(kKeySearch.max_value_score,
                   match_count * std::clamp(std::log(pair.inclusion / density), 0.0, 2.0)) -
          (kKeySearch.absent_key_penalty * (1 - pair.inclusion)) -
          (pair.part.form == KeyPart::Form::number ? kKeySearch.number_key_penalty : 0);
    }

    // A term counts less if several query columns have it. The table's name is part of the header.
    const std::string& header = relation_.header[pair.lake_column];
    const std::vector<std::string> lake_terms = extract_header_terms(
        header + ' ' + std::string(get_table_stem(relation_)) + ' ' + relation_.location);
    double shared_weight = 0;
    for (const std::string& term : query.terms) {
      if (!has_similar_term(lake_terms, term)) continue;
      shared_weight += divide_or_zero(1, std::ranges::count_if(search_.columns_, [&](auto& other) {
                                        return std::ranges::contains(other.terms, term);
                                      }));
    }
    const bool is_equal = is_same_name(header, search_.data_.table[pair.part.column].get_name());
    // Unrelated tables give their counters the same one-word name.
    const bool is_generic =
        are_counters && is_equal && query.terms.size() < 2 &&
        !has_similar_term(query.terms, normalize_text(get_table_stem(relation_)));
    // A name such as "product id" shares only its generic half with "customers id".
    const bool names_other_entity =
        is_dense && std::ranges::any_of(query.terms, [&](const std::string& term) {
          return term.size() > 3 && !has_similar_term(lake_terms, term);
        });
    if (is_generic) return;
    pair.header_score =
        (kKeySearch.header_weight * std::min(shared_weight, 1.0) / (names_other_entity ? 3 : 1)) +
        (is_equal ? kKeySearch.equal_header_score : 0);
  }

  // Maps each key to its first lake row, and returns the fraction of keys that have one value.
  double index_lake_rows(std::span<const ValueHash> hashes,
                         HashMap<std::size_t>& first_rows) const {
    HashSet conflicting_hashes;
    for (std::size_t row = 0; row < hashes.size(); ++row) {
      if (hashes[row] == 0) continue;
      const Line& first = relation_.rows[first_rows.try_emplace(hashes[row], row).first->second];
      const Line& cells = relation_.rows[row];
      if (value_column_ ? first[*value_column_] != cells[*value_column_] : first != cells)
        conflicting_hashes.insert(hashes[row]);
    }
    return 1 - divide_or_zero(conflicting_hashes.size(), first_rows.size());
  }

  // The log-likelihood ratio of the observed cells, for the lake column that fits them best.
  double test_on_observed_cells(std::span<const std::optional<std::size_t>> lake_rows) {
    const TrainingData& data = search_.data_;
    if (data.observed_rows.empty()) return 0;
    const KeyPart target = KeyPart::create(data.table, data.target_column);
    double best_score = -kInfinity;
    for (std::size_t c = 0; c < relation_.header.size(); ++c) {
      if (c != value_column_ && (c >= column_count_ || !search_.request_.lake_column.empty()))
        continue;
      const std::vector<ValueHash>& hashes = get_lake_column(c, target.form).hashes;
      double score = 0;
      std::size_t hit_count = 0;
      HashSet seen_rows;
      for (std::size_t i = 0; i < lake_rows.size() && !hashes.empty(); ++i) {
        const RowIndex row = search_.rows_[i];
        const std::optional<std::size_t>& lake_row = lake_rows[i];
        if (!lake_row || data.label_ids[row] == kNoLabel || hashes[*lake_row] == 0 ||
            !seen_rows.insert(mix_hash(*lake_row)).second)
          continue;
        const double base_rate = divide_or_zero(data.labels[data.label_ids[row]].count,
                                                data.labels.get_total_count() + 4);
        const bool is_hit = hashes[*lake_row] == target.hash_cell(data.table, row);
        hit_count += is_hit ? 1 : 0;
        score += is_hit ? std::min(kKeySearch.max_hit_score, -std::log(base_rate))
                        : -kKeySearch.miss_penalty;
      }
      score =
          std::min(score, kKeySearch.max_test_score * divide_or_zero(hit_count, seen_rows.size()));
      if (!seen_rows.empty()) best_score = std::max(best_score, score);
    }
    return std::isfinite(best_score) ? best_score : 0;
  }

  // Adds the key that `parts` form if it determines a value, and else its extensions by `pairs`.
  void add_candidates(std::vector<const ColumnPair*> parts, std::span<const ColumnPair> pairs,
                      std::vector<JoinCandidate>& candidates) {
    JoinCandidate candidate{.lake_hashes = parts[0]->lake->hashes};
    std::vector<ValueHash> hashes = parts[0]->hashes;
    double value_score = 0;
    for (const ColumnPair* part : parts) {
      candidate.key.push_back(part->part);
      candidate.lake_columns.push_back(part->lake_column);
      candidate.score += divide_or_zero(part->header_score, parts.size());
      value_score += part->value_score;
      if (part == parts[0]) continue;
      std::ranges::transform(hashes, part->hashes, hashes.begin(), extend_key_hash);
      std::ranges::transform(candidate.lake_hashes, part->lake->hashes,
                             candidate.lake_hashes.begin(), extend_key_hash);
    }
    const std::size_t requested_count = search_.request_.key.size();
    HashMap<std::size_t> first_rows;
    const double determinacy = index_lake_rows(candidate.lake_hashes, first_rows);
    const auto keys = first_rows | std::views::keys;
    candidate.inclusion = measure_inclusion(hashes, HashSet(keys.begin(), keys.end())).first;
    if (candidate.inclusion <= (requested_count > 0 ? 0 : kKeySearch.min_inclusion)) return;

    if (requested_count > 0 ? parts.size() < requested_count
                            : determinacy < kKeySearch.sufficient_determinacy &&
                                  parts.size() < kKeySearch.max_part_count) {
      for (const ColumnPair& pair : pairs | std::views::take(kKeySearch.max_pair_count)) {
        if (&pair <= parts.back() || std::ranges::any_of(parts, [&](const ColumnPair* part) {
              return part->query == pair.query || part->lake_column == pair.lake_column;
            }))
          continue;
        parts.push_back(&pair);
        add_candidates(parts, pairs, candidates);
        parts.pop_back();
      }
    }
    if (requested_count > 0 ? parts.size() < requested_count
                            : determinacy < kKeySearch.min_determinacy)
      return;

    std::vector<std::optional<std::size_t>> lake_rows;
    for (const ValueHash hash : hashes) {
      const auto row = first_rows.find(hash);
      lake_rows.push_back(row == first_rows.end() ? std::nullopt : std::optional(row->second));
      if (!value_column_) continue;
      candidate.values.push_back(
          row == first_rows.end() ? 0 : hash_spelling(relation_.rows[row->second][*value_column_]));
    }
    candidate.score +=
        std::min(value_score, kKeySearch.max_value_score) -
        (kKeySearch.max_value_score * (1 - determinacy)) -
        (parts.size() > 1 ? kKeySearch.absent_key_penalty * (1 - candidate.inclusion) : 0);
    test_scores_.push_back(test_on_observed_cells(lake_rows));
    candidate.is_confirmed = test_scores_.back() >= kKeySearch.min_confirmation_score;
    candidates.push_back(std::move(candidate));
  }

  const KeySearch& search_;
  const Relation& relation_;
  std::optional<std::size_t> value_column_;
  std::size_t column_count_;
  std::map<std::tuple<std::size_t, KeyPart::Form, DayOrder>, HashedLakeColumn> lake_columns_;
  std::vector<double> test_scores_;  // By candidate.
};

KeySearch::KeySearch(const TrainingData& data, const LookupRequest& request)
    : data_(data), request_(request) {
  Random random(data.seed);
  rows_ = random.sample(data.observed_rows, kKeySearch.sample_row_count / 2);
  rows_.append_range(random.sample(data.missing_rows, kKeySearch.sample_row_count - rows_.size()));
  for (const auto& [part, lake_name] : request.key) columns_.push_back({part, lake_name});
  for (std::size_t c = 0; request.key.empty() && c < data.table.get_column_count() &&
                          columns_.size() < kKeySearch.max_column_count;
       ++c) {
    const LogicalType kind = data.table[c].get_field().kind;
    if (c != data.target_column && kind != LogicalType::boolean && kind != LogicalType::empty)
      columns_.push_back({KeyPart::create(data.table, c)});
  }
  for (QueryColumn& query : columns_) {
    const Column& column = data.table[query.part.column];
    query.terms = extract_header_terms(column.get_name());
    for (const RowIndex row : rows_) query.hashes.push_back(query.part.hash_cell(data.table, row));
    if (query.part.form != KeyPart::Form::number) continue;
    for (RowIndex row = 0; row < column.size(); ++row) {
      const double number = column.get_field().has_numbers()
                                ? column.get_number(row)
                                : NumberFormat().parse(column.get_text(row));
      query.min_number = std::fmin(query.min_number, number);
      query.max_number = std::fmax(query.max_number, number);
    }
    const auto distinct_count = static_cast<double>(column.get_id_count() - 1);
    query.is_counter =
        distinct_count > 0.95 * static_cast<double>(column.size()) &&
        distinct_count > kKeySearch.min_dense_fraction * (query.max_number - query.min_number);
  }
}

std::vector<JoinCandidate> KeySearch::find_candidates(
    const Relation& relation, std::optional<std::size_t> value_column) const {
  return TableSearch(*this, relation, value_column).find_candidates();
}

}  // namespace cellfill
