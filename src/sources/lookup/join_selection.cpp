#include "sources/lookup/join_selection.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/option_text.h"
#include "base/parallel.h"
#include "sources/lookup/key_search.h"
#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct JoinSelectionParameters {
  double min_value_header_similarity = 0.5;
  // In nats. An untested key needs this score, and this lead over any that gives other values.
  double min_score = 1.5;
  double min_lead = 1.5;
  double min_suggested_score = 0;
  double min_agreement = 0.8;  // Two keys whose values agree this often are one key.
  std::size_t max_key_count = 4;
};
constexpr JoinSelectionParameters kJoinSelection;

struct Join {
  const Relation* relation;
  JoinCandidate candidate;
};

std::optional<std::size_t> find_named_column(const Relation& relation, const std::string& name) {
  const std::vector<std::string> terms = extract_header_terms(name);
  const std::string stem(get_table_stem(relation));
  const auto compute_similarity = [&](const std::string& header) {
    return std::max(compute_header_similarity(terms, header),
                    compute_header_similarity(terms, stem + ' ' + header) *
                        (compute_header_similarity(terms, header) > 0 ? 0.99 : 0));
  };
  const auto best = std::ranges::max_element(relation.header, {}, compute_similarity);
  if (best == relation.header.end() ||
      compute_similarity(*best) <= kJoinSelection.min_value_header_similarity)
    return std::nullopt;
  return best - relation.header.begin();
}

// Other tables under one key are editions, which the lookup weighs. A key that extends another
// refines it.
bool are_rivals(const Join& a, const Join& b) {
  const auto has_part = [](const Join& join) {
    return [&](const KeyPart& part) { return std::ranges::contains(join.candidate.key, part); };
  };
  if (a.relation == b.relation && a.candidate.key == b.candidate.key) {
    if (a.candidate.lake_columns == b.candidate.lake_columns) return false;
  } else if (std::ranges::all_of(a.candidate.key, has_part(b)) ||
             std::ranges::all_of(b.candidate.key, has_part(a))) {
    return false;
  }
  std::size_t test_count = 0;
  std::size_t agreement_count = 0;
  for (const auto [first, second] : std::views::zip(a.candidate.values, b.candidate.values)) {
    test_count += first != 0 && second != 0 ? 1 : 0;
    agreement_count += first != 0 && first == second ? 1 : 0;
  }
  return test_count == 0 ||
         divide_or_zero(agreement_count, test_count) < kJoinSelection.min_agreement;
}

std::string format_join_options(const Join& join, const Table& table) {
  std::vector<std::string> options;
  for (const auto [part, lake_column] :
       std::views::zip(join.candidate.key, join.candidate.lake_columns)) {
    const std::string setting =
        table[part.column].get_name() + '=' + join.relation->header[lake_column];
    const bool is_plain = std::ranges::all_of(
        setting, [](char c) { return is_ascii_letter(c) || is_digit(c) || c == '_' || c == '='; });
    options.push_back(cite_option("--on") + ' ' + (is_plain ? setting : quote_text(setting)));
  }
  return fmt::format("{} (in {})", fmt::join(options, " "),
                     truncate_for_display(join.relation->address, 300));
}

// Keeps the joins that agree with the best one, or none if it is in doubt. `joins` is sorted.
void resolve_untested_joins(std::vector<Join>& joins, const Table& table, bool is_key_requested,
                            std::string& ambiguity) {
  std::erase_if(joins, [&](const Join& join) {
    return join.candidate.values.empty() ||
           (!is_key_requested && join.candidate.score < kJoinSelection.min_suggested_score);
  });
  if (joins.empty()) return;
  const Join best = joins.front();
  std::vector<std::string> options{format_join_options(best, table)};
  for (const Join& join : joins | std::views::drop(1)) {
    if (join.candidate.score > best.candidate.score - kJoinSelection.min_lead &&
        are_rivals(best, join))
      options.push_back(format_join_options(join, table));
  }
  if (options.size() > 1) {
    options.resize(std::min(options.size(), kJoinSelection.max_key_count));
    ambiguity = "several keys are plausible. Choose " + join_list(options, "or");
  } else if (!is_key_requested && best.candidate.score < kJoinSelection.min_score) {
    ambiguity = "its only key may match by chance. If it is right, add " + options[0];
  }
  std::erase_if(joins, [&](const Join& join) {
    return !ambiguity.empty() || join.candidate.key != best.candidate.key;
  });
}

}  // namespace

JoinSelection select_joins(const LakeSearch& search, const TrainingData& data,
                           const LookupRequest& request) {
  JoinSelection selection;
  const std::vector<Relation> relations = search.load_join_tables(data, request);
  if (relations.empty()) return selection;
  const KeySearch key_search(data, request);
  std::vector<std::optional<std::size_t>> value_columns(relations.size());
  std::vector<std::vector<JoinCandidate>> candidates(relations.size());
  parallel_for(relations.size(), [&](std::size_t i) {
    value_columns[i] = request.lake_column.empty()
                           ? find_named_column(relations[i], data.get_target_field().name)
                           : request.find_value_column(relations[i]);
    if (value_columns[i] || (request.lake_column.empty() && !data.observed_rows.empty()))
      candidates[i] = key_search.find_candidates(relations[i], value_columns[i]);
  });
  std::vector<Join> joins;
  for (std::size_t i = 0; i < relations.size(); ++i) {
    if (value_columns[i] && selection.value_table.empty())
      selection.value_table = relations[i].address;
    for (JoinCandidate& candidate : candidates[i])
      joins.push_back({&relations[i], std::move(candidate)});
  }
  std::ranges::stable_sort(joins, std::greater(),
                           [](const Join& join) { return join.candidate.score; });

  const auto is_confirmed = [](const Join& join) { return join.candidate.is_confirmed; };
  if (std::ranges::any_of(joins, is_confirmed)) {
    std::erase_if(joins, std::not_fn(is_confirmed));
  } else if (data.observed_rows.size() < kMinRowsToValidateKey) {
    resolve_untested_joins(joins, data.table, !request.key.empty(), selection.ambiguity);
  } else {
    // The values may be in another unit or from another year, which validation can still show.
    std::erase_if(joins, [&](const Join& join) {
      return request.key.empty() && join.candidate.score < kJoinSelection.min_score;
    });
  }

  std::vector<const Relation*> joined_relations;
  for (const auto& [relation, candidate] : joins) {
    auto table_set = std::ranges::find(selection.table_sets, candidate.key, &MatchedTableSet::key);
    const bool is_new_key = table_set == selection.table_sets.end();
    // A table is joined once, unless validation has yet to choose among its keys.
    const bool awaits_validation =
        !candidate.is_confirmed && data.observed_rows.size() >= kMinRowsToValidateKey;
    if (std::ranges::contains(joined_relations, relation) && !(is_new_key && awaits_validation))
      continue;
    if (is_new_key && selection.table_sets.size() == kJoinSelection.max_key_count) continue;
    if (is_new_key) table_set = selection.table_sets.insert(table_set, {candidate.key});
    joined_relations.push_back(relation);
    MatchedTable matched_table = search.create_matched_table(
        *relation, data.table, candidate.key, candidate.lake_columns, candidate.lake_hashes);
    matched_table.coverage = candidate.inclusion;

    if (!request.lake_column.empty() || data.observed_rows.empty())
      matched_table.value_column = value_columns[relation - relations.data()];
    if (matched_table.trust > 0) table_set->tables.push_back(std::move(matched_table));
  }
  return selection;
}

}  // namespace cellfill
