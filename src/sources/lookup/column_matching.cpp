#include "sources/lookup/column_matching.h"

#include "base/parallel.h"
#include "text/entity_keys.h"

namespace cellfill {
namespace {

struct ColumnMatchingParameters {
  // These bound the cost of validating one table.
  std::size_t max_row_count = 500;
  std::size_t max_rows_per_name = 50;
  std::size_t max_columns_per_table = 6;
  std::ptrdiff_t max_pooled_row_count = 4;  // Per column, so that no table dominates its pool.

  // A column with an unrelated header is first screened on a few rows, which saves most work.
  std::size_t min_rows_for_screening = 60;
  std::size_t screening_row_count = 30;

  // The header similarities at which a column is validated at all, is allowed a larger numeric
  // error, and is taken to name the target.
  double weak_similarity = 0.1;
  double moderate_similarity = 0.2;
  double strong_similarity = 0.5;

  double min_log_likelihood_ratio = 3;  // In nats, for a column with an unrelated header.
  double mismatch_penalty = 0.7;        // In nats: a true match is right at least half the time.
  // An approximate match has at most this fraction of the median's error; half of it without a
  // similar header.
  double max_error_ratio = 0.85;
  double max_relative_error = 0.5;  // Beyond it, the column is a different, correlated variable.
  double max_conflict_fraction =
      0.15;  // With more conflicts, the key does not determine the target.
  double min_parenthetical_fraction = 0.1;    // Above it, parentheticals are part of the values.
  double min_hit_fraction_for_aliases = 0.3;  // Aliases could make any category column match.
  // The prior of a match probability comes from its header, and counts as this many validated cells
  // in its pool and in its own column. The weights sum to less than 1, as a header is no proof.
  double pool_prior_count = 2;
  double column_prior_count = 1.5;
  double header_prior_intercept = 0.5;
  double context_weight = 0.2;
  double coverage_weight = 0.25;
  double pooled_error_factor = 1.2;          // Other tables' errors understate this table's.
  double min_exact_pool_hit_fraction = 0.5;  // Above it, a pool gives values but no estimates.
};
constexpr ColumnMatchingParameters kColumns;

struct RowMatch {
  RowIndex row;
  MatchedTable::RowSet row_set;
};

// Returns the observed and the missing query rows that match a table. In each list, a lake row
// occurs at most once.
std::pair<std::vector<RowMatch>, std::vector<RowMatch>> find_row_matches(
    const TrainingData& data, const MatchedTable& matched_table, std::size_t key_column,
    const HashMap<std::vector<RowIndex>>& rows_by_name) {
  std::vector<RowMatch> observed_matches;
  std::vector<RowMatch> missing_matches;
  HashSet seen;
  for (const auto& entry : matched_table.rows) {
    const auto query_rows = rows_by_name.find(entry.first);
    for (std::size_t i = 0; query_rows != rows_by_name.end() &&
                            i < std::min(query_rows->second.size(), kColumns.max_rows_per_name);
         ++i) {
      const RowIndex row = query_rows->second[i];
      std::vector<RowMatch>& row_matches =
          data.get_target().is_null(row) ? missing_matches : observed_matches;
      if (row_matches.size() == kColumns.max_row_count ||
          (&row_matches == &observed_matches && data.label_ids[row] == kNoLabel))
        continue;
      MatchedTable::RowSet row_set =
          matched_table.find_rows(data.table, key_column, row, entry.first);
      if (!row_set.is_approximate &&
          seen.insert(combine_hashes(row_set.rows[0], &row_matches == &missing_matches ? 1 : 0))
              .second)
        row_matches.push_back({row, std::move(row_set)});
    }
  }
  return {observed_matches, missing_matches};
}

struct AgreementStats {
  std::uint32_t hit_count = 0;
  std::uint32_t test_count = 0;
  double log_likelihood_ratio = 0;  // In nats, against random agreement.
  AffineTransform transform;
  double baseline_error = 0;  // The error of predicting the tested rows by their median.
  HashMap<LabelId> aliases;
};

class ColumnMatchScorer {
 public:
  ColumnMatchScorer(const TrainingData& data, const ErrorScale& error_scale)
      : data_(data), error_scale_(error_scale) {
    for (LabelId label = 0; label < std::ssize(data.labels); ++label)
      spelling_hashes_.push_back(hash_spelling(data.labels[label].text));
  }

  [[nodiscard]] AgreementStats compute_agreement(
      std::span<const MatchedValue> matched_values) const {
    AgreementStats stats{.test_count = static_cast<std::uint32_t>(matched_values.size())};
    const Field& field = data_.get_target_field();
    if (field.is_numeric() && !matched_values.empty()) {
      std::vector<std::pair<double, double>> pairs;
      for (const MatchedValue& matched_value : matched_values)
        pairs.emplace_back(matched_value.number, data_.get_target().get_number(matched_value.row));
      stats.transform = field.date_format ? AffineTransform{1, 0, kInfinity}
                                          : fit_affine_transform(pairs, error_scale_);
      std::vector<double> true_values;
      for (const auto& pair : pairs) true_values.push_back(pair.second);
      stats.baseline_error = error_scale_.compute_baseline_error(true_values);
    }
    for (const MatchedValue& matched_value : matched_values) {
      const LabelId label = data_.label_ids[matched_value.row];
      const bool is_hit = field.is_numeric()
                              ? std::abs(stats.transform(matched_value.number) -
                                         data_.labels[label].number) <= 0.5 * get_step_size(label)
                              : matched_value.text_hash == spelling_hashes_[label];
      stats.hit_count += is_hit ? 1 : 0;
      const double base_rate =
          divide_or_zero(data_.labels[label].count, data_.labels.get_total_count() + 1);
      stats.log_likelihood_ratio += is_hit ? -std::log(base_rate) : -kColumns.mismatch_penalty;
    }
    return stats;
  }

  // Learns the lake values that consistently correspond to another spelling, such as "USA".
  void fit_aliases(std::span<const MatchedValue> matched_values, AgreementStats& stats) const {
    HashMap<std::pair<LabelId, std::uint32_t>> label_counts;
    for (const MatchedValue& matched_value : matched_values) {
      auto& [label, count] =
          label_counts.try_emplace(matched_value.text_hash, data_.label_ids[matched_value.row], 0)
              .first.value();
      if (label != data_.label_ids[matched_value.row]) label = kNoLabel;
      ++count;
    }
    for (const auto& [text, entry] : label_counts) {
      const auto [label, count] = entry;
      if (label == kNoLabel || count < 2 || text == spelling_hashes_[label]) continue;
      stats.aliases[text] = label;
      stats.hit_count += count - 1;
      stats.test_count -= 1;
      stats.log_likelihood_ratio -=
          (count - 1) *
          std::log(divide_or_zero(data_.labels[label].count, data_.labels.get_total_count() + 1));
    }
  }

  // Returns the log-likelihood ratio, in nats, of the numeric error against random agreement.
  [[nodiscard]] double score_numeric_error(const AgreementStats& stats,
                                           double header_similarity) const {
    // If the matched rows have similar values, any near-constant column has a low error. Without a
    // similar header, a column must therefore beat the median of those rows.
    const double baseline_error = header_similarity > kColumns.moderate_similarity
                                      ? error_scale_.baseline_error
                                      : std::min(error_scale_.baseline_error, stats.baseline_error);
    const double ratio = (stats.transform.error / baseline_error) + 0.01;
    const bool is_same_variable =
        !error_scale_.is_relative || stats.transform.error < kColumns.max_relative_error;
    return is_same_variable &&
                   ratio < (header_similarity > kColumns.moderate_similarity
                                ? kColumns.max_error_ratio
                                : kColumns.max_error_ratio / 2) &&
                   stats.test_count > 1
               ? -std::log(ratio) * (stats.test_count - 1)
               : 0;
  }

 private:
  [[nodiscard]] double get_step_size(LabelId label) const {
    const Field& field = data_.get_target_field();
    const double unit =
        field.number_format ? std::pow(10.0, -field.number_format->max_decimals) : 1;
    return std::max(unit, 1e-12 * std::abs(data_.labels[label].number));
  }

  const TrainingData& data_;
  const ErrorScale& error_scale_;
  std::vector<ValueHash> spelling_hashes_;  // By label.
};

std::vector<MatchedValue> extract_values(const ColumnMatch& match,
                                         const MatchedTable& matched_table,
                                         std::span<const RowMatch> row_matches, bool is_numeric) {
  std::vector<MatchedValue> matched_values;
  for (const auto& [row, row_set] : row_matches) {
    const std::string_view cell = match.get_agreed_cell(matched_table, row_set);
    const MatchedValue matched_value{
        row, is_numeric ? 0 : hash_spelling(match.parser.get_text(cell, match.keeps_parenthetical)),
        is_numeric ? match.parser.get_number(cell) : kNaN};
    if (matched_value.text_hash != 0 || std::isfinite(matched_value.number))
      matched_values.push_back(matched_value);
  }
  return matched_values;
}

// In a table of cities, the state does not determine the population, even if some states have only
// one row.
double compute_unambiguous_fraction(const ColumnMatch& match, const MatchedTable& matched_table,
                                    std::span<const RowMatch> row_matches) {
  std::size_t unambiguous_count = 0;
  std::size_t entity_count = 0;
  for (const auto& [row, row_set] : row_matches) {
    if (std::ranges::all_of(row_set.rows, [&](std::uint32_t lake_row) {
          return match.parser.get_text(matched_table.relation.rows[lake_row][match.column]).empty();
        }))
      continue;
    ++entity_count;
    unambiguous_count += match.get_agreed_cell(matched_table, row_set).empty() ? 0 : 1;
  }
  return entity_count == 0 ? 1 : divide_or_zero(unambiguous_count, entity_count);
}

bool determines_target(const TrainingData& data,
                       const HashMap<std::vector<RowIndex>>& rows_by_name) {
  std::size_t conflict_count = 0;
  for (const auto& [name, rows] : rows_by_name) {
    LabelId previous_label = kNoLabel;
    for (const RowIndex row : rows) {
      if (name == 0 || data.label_ids[row] == kNoLabel) continue;
      conflict_count += previous_label != kNoLabel && previous_label != data.label_ids[row] ? 1 : 0;
      previous_label = data.label_ids[row];
    }
  }
  return divide_or_zero(conflict_count, data.observed_rows.size()) < kColumns.max_conflict_fraction;
}

// If the largest values are missing, the observed ones understate the column's deviation. The first
// table with the target's header provides estimates of the missing values.
ErrorScale estimate_error_scale(const TrainingData& data, const MatchedTableSet& table_set,
                                const HashMap<std::vector<RowIndex>>& rows_by_name) {
  if (!data.get_target_field().is_numeric()) return {};
  std::vector<double> values;
  for (const RowIndex row : data.observed_rows) values.push_back(data.get_target().get_number(row));
  const ErrorScale observed_scale(values);
  const auto target_terms = extract_header_terms(data.get_target_field().name);
  for (const MatchedTable& matched_table : table_set.tables) {
    const Line& header = matched_table.relation.header;
    const auto target_header = std::ranges::find_if(header, [&](const auto& name) {
      return compute_header_similarity(target_terms, name) > kColumns.strong_similarity;
    });
    if (target_header == header.end() || !observed_scale.is_relative) continue;
    const auto column = static_cast<std::size_t>(target_header - header.begin());
    const ColumnMatch match{
        .column = column,
        .parser = CellParser(matched_table.relation, column, data.get_target_field())};
    const auto [observed_matches, missing_matches] =
        find_row_matches(data, matched_table, table_set.key[0].column, rows_by_name);
    std::vector<double> ratios;
    for (const MatchedValue& lake_value :
         extract_values(match, matched_table, observed_matches, true))
      ratios.push_back(data.get_target().get_number(lake_value.row) / lake_value.number);
    const double ratio = compute_quantile(ratios, 0.5);
    const std::vector<MatchedValue> lake_values =
        extract_values(match, matched_table, missing_matches, true);
    for (std::size_t i = 0;
         i < std::min(data.missing_rows.size(), data.observed_rows.size()) && !lake_values.empty();
         ++i) {
      const double value = ratio * lake_values[i % lake_values.size()].number;
      if (value > 0 && std::isfinite(value)) values.push_back(value);
    }
    break;
  }
  const ErrorScale extended_scale(values);
  return extended_scale.mean_deviation > observed_scale.mean_deviation ? extended_scale
                                                                       : observed_scale;
}

}  // namespace

std::string_view ColumnMatch::get_agreed_cell(const MatchedTable& matched_table,
                                              const MatchedTable::RowSet& row_set) const {
  std::string_view agreed_cell;
  for (const std::uint32_t row : row_set.rows) {
    const std::string_view cell = matched_table.relation.rows[row][column];
    if (parser.get_text(cell).empty()) continue;
    if (!agreed_cell.empty() && parser.get_text(cell) != parser.get_text(agreed_cell)) return {};
    agreed_cell = cell;
  }
  return agreed_cell;
}

void ColumnMatch::validate(std::span<const MatchedTable> tables) const {
  check_model(table < tables.size() && column < tables[table].relation.header.size());
  parser.validate();
}

ColumnMatchSet::ColumnMatchSet(const TrainingData& data, const MatchedTableSet& table_set) {
  const bool is_numeric = data.get_target_field().is_numeric();
  const auto target_terms = extract_header_terms(data.get_target_field().name);
  const auto parenthetical_count = std::ranges::count_if(data.observed_rows, [&](RowIndex row) {
    return data.get_target().get_text(row).ends_with(')');
  });
  HashMap<std::vector<RowIndex>> rows_by_name;
  for (RowIndex row = 0; row < data.table.get_row_count(); ++row)
    rows_by_name[hash_row_key(table_set.key, data.table, row)].push_back(row);

  error_scale = estimate_error_scale(data, table_set, rows_by_name);
  const ColumnMatchScorer scorer(data, error_scale);
  const bool is_determinant = determines_target(data, rows_by_name);

  struct ScoredMatch {
    ColumnMatch match;
    std::vector<MatchedValue> matched_values;
    double score;
  };
  std::vector<std::vector<ScoredMatch>> by_table(table_set.tables.size());
  parallel_for(by_table.size(), [&](std::size_t table_index) {
    const MatchedTable& matched_table = table_set.tables[table_index];
    // A key that does not determine the target needs a secondary key.
    if (!is_determinant && !(matched_table.secondary_key &&
                             matched_table.rows.size() < matched_table.relation.rows.size()))
      return;
    const auto [observed_matches, missing_matches] =
        find_row_matches(data, matched_table, table_set.key[0].column, rows_by_name);
    for (std::size_t c = 0; c < matched_table.relation.header.size(); ++c) {
      const std::string& header = matched_table.relation.header[c];
      const double header_similarity =
          matched_table.value_column ? 1 : compute_header_similarity(target_terms, header);
      if (c == matched_table.key_column || c != matched_table.value_column.value_or(c) ||
          (header_similarity < kColumns.weak_similarity && observed_matches.size() < 2) ||
          (!is_determinant && header_similarity < kColumns.strong_similarity))
        continue;
      ColumnMatch match{
          .table = table_index,
          .column = c,
          .parser = CellParser(matched_table.relation, c, data.get_target_field()),
          .keeps_parenthetical = divide_or_zero(parenthetical_count, data.observed_rows.size()) >
                                 kColumns.min_parenthetical_fraction,
          .header_similarity = header_similarity};
      match.pool_hash = combine_hashes(hash_spelling(header), hash_text(match.parser.get_unit()));
      // A table's only matching name is often a homonym, so such tables are pooled separately.
      match.pool_hash = combine_hashes(match.pool_hash, matched_table.rows.size() == 1 ? 1 : 0);
      if (header_similarity > 0)
        match.unambiguous_fraction =
            compute_unambiguous_fraction(match, matched_table, missing_matches);
      if (observed_matches.size() > kColumns.min_rows_for_screening &&
          header_similarity < kColumns.weak_similarity) {
        const AgreementStats screening_stats = scorer.compute_agreement(extract_values(
            match, matched_table, std::span(observed_matches).first(kColumns.screening_row_count),
            is_numeric));
        if (screening_stats.test_count > 5 && screening_stats.hit_count < 2 &&
            !(screening_stats.transform.error < 0.8 * error_scale.mean_deviation))
          continue;
      }
      std::vector<MatchedValue> lake_values =
          extract_values(match, matched_table, observed_matches, is_numeric);
      const AgreementStats stats = scorer.compute_agreement(lake_values);
      // A copy of the query table has every observed cell and no missing one, so its validation
      // score would mislead the ensemble.
      const bool is_copy =
          stats.hit_count == stats.test_count && stats.hit_count > 2 && !missing_matches.empty() &&
          extract_values(match, matched_table, missing_matches, is_numeric).empty();
      const double score = std::max(stats.log_likelihood_ratio,
                                    scorer.score_numeric_error(stats, header_similarity));
      if (!is_copy && (score > kColumns.min_log_likelihood_ratio ||
                       header_similarity >= kColumns.weak_similarity))
        by_table[table_index].push_back(
            {std::move(match), std::move(lake_values), score + header_similarity});
    }
    std::ranges::stable_sort(by_table[table_index], std::greater(), &ScoredMatch::score);
    by_table[table_index].resize(
        std::min(by_table[table_index].size(), kColumns.max_columns_per_table));
  });
  for (std::size_t table_index = 0; table_index < by_table.size(); ++table_index) {
    scanned_column_count += table_set.tables[table_index].relation.header.size();
    for (ScoredMatch& scored_match : by_table[table_index]) {
      column_matches.push_back(std::move(scored_match.match));
      matched_values.push_back(std::move(scored_match.matched_values));
    }
  }
}

std::vector<MatchReliability> ColumnMatchSet::estimate_reliabilities(
    const TrainingData& data, const MatchedTableSet& table_set,
    std::span<const RowIndex> training_rows) const {
  const ColumnMatchScorer scorer(data, error_scale);
  std::vector<bool> is_training_row(data.table.get_row_count());
  for (const RowIndex row : training_rows) is_training_row[row] = true;
  std::vector<std::vector<MatchedValue>> training_values(column_matches.size());
  HashMap<std::vector<MatchedValue>> values_by_pool;
  for (std::size_t match_index = 0; match_index < column_matches.size(); ++match_index) {
    std::ranges::copy_if(
        matched_values[match_index], std::back_inserter(training_values[match_index]),
        [&](const MatchedValue& matched_value) { return is_training_row[matched_value.row]; });
    auto& pool = values_by_pool[column_matches[match_index].pool_hash];
    pool.insert(
        pool.end(), training_values[match_index].begin(),
        training_values[match_index].begin() +
            std::min(std::ssize(training_values[match_index]), kColumns.max_pooled_row_count));
  }
  HashMap<AgreementStats> stats_by_pool;
  for (const auto& [pool, lake_values] : values_by_pool)
    stats_by_pool[pool] = scorer.compute_agreement(lake_values);

  std::vector<MatchReliability> reliabilities;
  for (std::size_t match_index = 0; match_index < column_matches.size(); ++match_index) {
    const ColumnMatch& match = column_matches[match_index];
    const MatchedTable& matched_table = table_set.tables[match.table];
    const AgreementStats& pool = stats_by_pool[match.pool_hash];
    AgreementStats stats = scorer.compute_agreement(training_values[match_index]);
    if (!data.get_target_field().is_numeric() &&
        (match.header_similarity > kColumns.strong_similarity ||
         divide_or_zero(stats.hit_count, stats.test_count) > kColumns.min_hit_fraction_for_aliases))
      scorer.fit_aliases(training_values[match_index], stats);
    // Corrects for multiple testing, except to the extent that the header selected the column.
    const double threshold = (1 - match.header_similarity) *
                             (std::log(scanned_column_count) + kColumns.min_log_likelihood_ratio);
    const double header_prior = match.header_similarity * match.unambiguous_fraction *
                                matched_table.trust *
                                (kColumns.header_prior_intercept +
                                 (kColumns.context_weight * matched_table.context_similarity) +
                                 (kColumns.coverage_weight * std::sqrt(matched_table.coverage)));
    const double prior = pool.log_likelihood_ratio > threshold || match.header_similarity > 0
                             ? (pool.hit_count + (kColumns.pool_prior_count * header_prior)) /
                                   (pool.test_count + kColumns.pool_prior_count)
                             : 0;
    MatchReliability reliability{
        .match_probability = (stats.hit_count + (kColumns.column_prior_count * prior)) /
                             (stats.test_count + kColumns.column_prior_count),
        .hit_count = stats.hit_count,
        .test_count = stats.test_count,
        .transform = stats.transform,
        .aliases = std::move(stats.aliases)};
    if (stats.test_count > 0 &&
        std::max(stats.log_likelihood_ratio, pool.log_likelihood_ratio) < threshold)
      reliability.match_probability = std::min(reliability.match_probability, prior);

    const bool is_approximate_match =
        stats.test_count > 2 &&
        scorer.score_numeric_error(stats, match.header_similarity) > threshold + 1;
    reliability.transform.error =
        is_approximate_match
            ? stats.transform.error + (error_scale.mean_deviation / (square(stats.test_count) + 3))
            : kInfinity;
    if (stats.test_count < 3 && pool.test_count > stats.test_count) {
      reliability.is_pooled = true;
      reliability.hit_count = pool.hit_count;
      reliability.test_count = pool.test_count;
      reliability.transform = pool.transform;
      // If a pool is exact for most rows, its other rows are other entities or definitions, and
      // not near misses.
      const bool is_exact_pool =
          divide_or_zero(pool.hit_count, pool.test_count) > kColumns.min_exact_pool_hit_fraction;
      reliability.transform.error =
          !is_exact_pool &&
                  scorer.score_numeric_error(pool, match.header_similarity) > threshold + 1
              ? (kColumns.pooled_error_factor * pool.transform.error) +
                    (error_scale.mean_deviation / (pool.test_count + 3))
              : kInfinity;
    }
    reliability.transform.error /= matched_table.trust;
    reliability.match_probability *= 0.95 + (0.05 * matched_table.trust);
    reliabilities.push_back(std::move(reliability));
  }
  return reliabilities;
}

}  // namespace cellfill
