#include "imputation/reviewer_decisions.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/option_marks.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr const char* kReviewerSource = "reviewer";

// A sheet's column formula is shown, and accepted, as its text.
bool is_accepted_formula(const Decision& decision) {
  return decision.action == Decision::Action::accept &&
         decision.value.value_or("").starts_with('=');
}

void check_cell(const Decision& decision, const Table& table, RowIndex row, std::size_t column,
                const std::set<std::size_t>& target_columns) {
  if (!decision.row_hash.empty() && decision.row_hash != hash_row_texts(table, row)) {
    throw Error(
        fmt::format("row {} has changed since it was reviewed.", decision.row),
        "Use the table and the options from which the report was made, or review a new report.");
  }
  const std::string cell =
      fmt::format("row {}, column {}", decision.row, quote_text(decision.column));
  if (!table[column].is_missing(row)) {
    throw Error(fmt::format("{} is not a gap: it has {}.", cell,
                            quote_text(table[column].get_original_text(row))),
                "Observed cells are never changed. Data rows count from 0.");
  }
  if (!target_columns.contains(column))
    throw Error(cell + " is in a column that this run does not fill.",
                "Add it with " + cite_option("--column") + '.');
  if (decision.action == Decision::Action::replace && !decision.value)
    throw Error("the replacement for " + cell + " has no value.", "Add one, or reject the fill.");
}

}  // namespace

std::string hash_row_texts(const Table& table, RowIndex row) {
  std::uint64_t hash = 0;
  for (const Column& column : table.columns) {
    if (!column.is_null(row))
      hash += combine_hashes(hash_text(column.get_name()), hash_text(column.get_text(row)));
  }
  return fmt::format("{:016x}", hash);
}

ReviewerDecisions::ReviewerDecisions(std::span<const Decision> decisions, const Table& table,
                                     const std::set<std::size_t>& target_columns) {
  std::vector<std::string> names;
  for (const Column& column : table.columns) names.push_back(column.get_name());
  std::map<std::size_t, RowIndex> rows_by_number;
  for (RowIndex row = 0; row < table.get_row_count(); ++row)
    rows_by_number[table.row_numbers[row]] = row;
  for (Decision decision : decisions) {
    try {
      const std::size_t column = find_column(names, decision.column, "the decision");
      const auto row = rows_by_number.find(decision.row);
      if (row == rows_by_number.end())
        throw Error(fmt::format("the table has no row {}.", decision.row),
                    "Data rows count from 0.");
      check_cell(decision, table, row->second, column, target_columns);
      if (decision.action == Decision::Action::reject) decision.value.reset();
      if (decision.value && !is_accepted_formula(decision))
        decision.value = convert_typed_value(table[column].get_field(), *decision.value);
      const Decision& first =
          decisions_.try_emplace({decision.row, column}, decision).first->second;
      if (std::tie(first.action, first.value) != std::tie(decision.action, decision.value))
        throw Error("it contradicts the decision at " + first.place.spot + '.', "Keep one.");
    } catch (const Error& error) {
      throw Error(decision.place, get_marked_finding(error), get_marked_remedy(error));
    }
  }
}

Error::Place ReviewerDecisions::get_place(std::size_t row_number, std::size_t column) const {
  const auto entry = decisions_.find({row_number, column});
  return entry == decisions_.end() ? Error::Place() : entry->second.place;
}

void ReviewerDecisions::apply_decision(const Table& table, FillDecision& cell,
                                       bool is_final) const {
  const std::size_t column = cell.ensemble->get_column();
  const auto entry = decisions_.find({table.row_numbers[cell.row], column});
  if (entry == decisions_.end() || cell.is_reviewed) return;
  const Decision& decision = entry->second;
  const Field& field = table[column].get_field();
  const bool has_suggestion = cell.is_filled || cell.prediction.beats_baseline;
  const std::string value = decision.value.value_or(has_suggestion ? cell.prediction.text : "");
  const bool is_formula = is_accepted_formula(decision);
  // These two depend on steps that follow.
  if (!is_final && decision.action == Decision::Action::accept && (!decision.value || is_formula))
    return;

  if (decision.action == Decision::Action::reject) {
    cell = {.row = cell.row,
            .ensemble = cell.ensemble,
            .reason = "the reviewer rejected it",
            .is_instructed = true};
  } else if (value.empty()) {
    throw Error(decision.place,
                fmt::format("row {}, column {} has no fill or suggestion to accept.", decision.row,
                            quote_text(decision.column)),
                "Use the action replace, with a value.");
  } else {
    const std::optional<Evidence> formula =
        value == cell.prediction.text ? cell.formula_evidence : std::nullopt;
    if (is_formula && !formula && field.is_numeric()) {
      throw Error(decision.place, quote_text(value) + " is not this cell's formula in this output.",
                  "Write the workbook that was reviewed, or replace it with a value.");
    }
    cell.fill_as_instructed(
        field, value,
        {kReviewerSource,
         decision.action == Decision::Action::accept ? "accepted by the reviewer"
                                                     : "entered by the reviewer",
         {}});
    cell.formula_evidence = formula;
  }
  cell.is_reviewed = true;
}

}  // namespace cellfill
