#include "report/summary_builder.h"

#include <fmt/format.h>

#include "base/option_text.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

void count_key_match(const KeyMatch& match, std::vector<LookupSummary>& lookups) {
  auto lookup = std::ranges::find_if(lookups, [&](const LookupSummary& other) {
    return other.table == match.table && other.key == match.key;
  });
  if (lookup == lookups.end())
    lookup = lookups.insert(lookup, {std::string(match.table), std::string(match.key)});
  switch (match.status) {
    case KeyMatch::Status::matched:
      ++lookup->matched;
      break;
    case KeyMatch::Status::ambiguous:
      ++lookup->ambiguous;
      break;
    case KeyMatch::Status::absent:
      ++lookup->absent;
      break;
    case KeyMatch::Status::blank:
      ++lookup->blank;
      break;
  }
}

// Sums the counts of `lookups`, under the table and the key that matched the most rows.
std::optional<LookupSummary> merge_lookups(std::span<const LookupSummary> lookups) {
  if (lookups.empty()) return std::nullopt;
  const LookupSummary& best = *std::ranges::max_element(lookups, {}, &LookupSummary::matched);
  LookupSummary total{best.table, best.key};
  for (const LookupSummary& lookup : lookups) {
    total.matched += lookup.matched;
    total.absent += lookup.absent;
    total.ambiguous += lookup.ambiguous;
    total.blank += lookup.blank;
  }
  return total;
}

}  // namespace

void SummaryBuilder::add_decision(const FillDecision& decision, const Table& table) {
  ColumnTotals& totals = totals_[decision.ensemble->get_column()];
  totals.field = &decision.ensemble->get_field();
  ColumnSummary& summary = totals.summary;
  ++summary.gaps;
  const std::string_view token =
      trim(table[decision.ensemble->get_column()].get_original_text(decision.row));
  if (!token.empty()) ++summary.markers[std::string(token)];
  if (decision.key_match) count_key_match(*decision.key_match, totals.lookups);
  if (!decision.is_filled) {
    ++summary.reasons[decision.reason];
    if (decision.missingness_rule != nullptr)
      totals.applied_rules.insert(decision.missingness_rule);
    return;
  }
  ++summary.filled;
  ++summary.sources[decision.source_name];
  if (decision.is_instructed) {
    ++totals.instructed_count;
  } else if (decision.prediction.form == Prediction::Form::exact) {
    ++totals.exact_count;
    totals.confidence_sum += decision.prediction.confidence;
  } else {
    totals.error_sum += decision.prediction.expected_error;
  }
}

std::vector<ColumnSummary> SummaryBuilder::build_summaries(const FillPolicy& policy) const {
  std::vector<ColumnSummary> summaries;
  for (const auto& [column, totals] : totals_) {
    ColumnSummary& summary = summaries.emplace_back(totals.summary);
    summary.name = totals.field->name;
    summary.kind = get_type_name(policy.columns[column].added_field.value_or(*totals.field).kind);
    summary.lookup = merge_lookups(totals.lookups);
    // A column without observed cells is untested.
    if (!reports_quality_ || totals.field->kind == LogicalType::empty) continue;
    if (totals.exact_count > 0 && !std::isnan(totals.confidence_sum))
      summary.expected_accuracy = divide_or_zero(totals.confidence_sum, totals.exact_count);
    if (const std::size_t estimate_count = totals.count_estimates(); estimate_count > 0) {
      const double error = divide_or_zero(totals.error_sum, estimate_count);
      summary.typical_error = totals.field->format_difference(error);
      summary.expected_error =
          error / (totals.field->kind == LogicalType::date ? kSecondsPerDay : 1);
    }
  }
  return summaries;
}

std::size_t SummaryBuilder::count_estimates() const {
  std::size_t count = 0;
  for (const auto& [column, totals] : totals_) count += totals.count_estimates();
  return count;
}

std::vector<std::string> SummaryBuilder::describe_findings(const Schema& schema) const {
  struct Finding {
    const MissingnessRule* rule;
    std::vector<std::string> column_names;
  };
  std::vector<Finding> findings;
  for (const auto& [column, totals] : totals_) {
    for (const MissingnessRule* rule : totals.applied_rules) {
      auto finding = std::ranges::find_if(findings, [&](const Finding& other) {
        return other.rule->finding == rule->finding && other.rule->constraint == rule->constraint;
      });
      if (finding == findings.end()) finding = findings.insert(finding, {rule, {}});
      finding->column_names.push_back(truncate_for_display(totals.field->name));
    }
  }

  // In a block of columns, the one that the others refer to needs no sentence of its own.
  const auto get_null_column_name = [&](const Finding& finding) {
    const std::vector<Condition>& conditions = finding.rule->conditions;
    const bool is_block = conditions.size() == 1 && conditions[0].kind == Condition::Kind::is_null;
    return is_block ? truncate_for_display(schema[conditions[0].column].name) : "";
  };
  for (auto finding = findings.begin(); finding != findings.end();) {
    const auto is_mirror = [&](const Finding& other) {
      return std::vector{get_null_column_name(other)} == finding->column_names &&
             std::ranges::contains(other.column_names, get_null_column_name(*finding));
    };
    finding = std::ranges::any_of(findings, is_mirror) ? findings.erase(finding) : finding + 1;
  }

  constexpr std::size_t max_name_count = 4;
  std::vector<std::string> sentences;
  for (auto& [rule, names] : findings) {
    std::string options = cite_option("--column") + ' ' + quote_text(names[0]);
    const bool is_gate =
        rule->constraint == Constraint::not_applicable && !rule->conditions.empty();
    if (is_gate) {
      options = fmt::format("{} {} {}", cite_option("--ignore"),
                            quote_text(schema[rule->conditions[0].column].name), options);
    }
    if (const std::size_t count = names.size(); count > max_name_count) {
      names.resize(max_name_count - 1);
      names.push_back(fmt::format("{} more columns", count - names.size()));
    }
    sentences.push_back(fmt::format("{} {} {}, so the values {}. If they do, add {}.",
                                    join_list(names, "and"), names.size() == 1 ? "is" : "are",
                                    rule->finding, is_gate ? "do not exist" : "may not exist",
                                    options));
  }
  return sentences;
}

}  // namespace cellfill
