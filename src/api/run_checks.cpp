#include "api/run_checks.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/pipeline.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

CheckResult create_fraction_result(const std::string& name, std::size_t count,
                                   std::size_t total_count, double limit,
                                   const std::string& finding) {
  const double value = divide_or_zero(count, total_count);
  const bool passed = value <= limit;
  return {name, passed, value, limit,
          fmt::format("{}. The fraction {:.6g} is {} the limit of {}.", finding, value,
                      passed ? "within" : "above", limit)};
}

CheckResult check_unfilled_fraction(const Summary& summary, double limit) {
  const auto count_unfilled = [](const ColumnSummary& column) {
    return column.gaps - column.filled;
  };
  std::size_t missing_count = 0;
  std::size_t unfilled_count = 0;
  for (const ColumnSummary& column : summary.columns) {
    missing_count += column.gaps;
    unfilled_count += count_unfilled(column);
  }
  std::string finding =
      fmt::format("{} of {} missing cells have no fill", fmt::group_digits(unfilled_count),
                  fmt::group_digits(missing_count));
  if (unfilled_count > 0) {
    const ColumnSummary& worst = *std::ranges::max_element(summary.columns, {}, count_unfilled);
    finding += fmt::format(", {} of them in {}", fmt::group_digits(count_unfilled(worst)),
                           quote_text(worst.name));
  }
  return create_fraction_result("max_unfilled_fraction", unfilled_count, missing_count, limit,
                                finding);
}

CheckResult check_filled_fraction(const Summary& summary, double limit) {
  const auto worst = std::ranges::max_element(summary.columns, {}, &ColumnSummary::filled);
  const std::size_t filled_count = worst == summary.columns.end() ? 0 : worst->filled;
  return create_fraction_result(
      "max_filled_fraction", filled_count, summary.rows, limit,
      filled_count == 0
          ? "No cell has a fill"
          : fmt::format("{} of {} cells of {} have a fill", fmt::group_digits(filled_count),
                        fmt::group_digits(summary.rows), quote_text(worst->name)));
}

CheckResult check_drifted_columns(const Summary& summary) {
  std::vector<std::string> names;
  for (const std::string& name : summary.drifted_columns) names.push_back(quote_text(name));
  return {"fail_on_drift", names.empty(), static_cast<double>(names.size()), 0,
          names.empty() ? "No column has drifted."
                        : fmt::format("{} {} drifted, above the limit of 0: {}.", names.size(),
                                      names.size() == 1 ? "column has" : "columns have",
                                      join_list(names, "and"))};
}

}  // namespace

void validate_check_options(const CheckOptions& checks) {
  for (const auto& [name, limit] :
       {std::pair("max_unfilled_fraction", checks.max_unfilled_fraction),
        std::pair("max_filled_fraction", checks.max_filled_fraction)}) {
    if (limit && !(*limit >= 0 && *limit <= 1)) {
      throw UsageError(fmt::format("{} is {}, but must be a number from 0 to 1.", name, *limit),
                       "For 5%, write 0.05.");
    }
  }
}

bool has_checks(const CheckOptions& checks) {
  return checks.max_unfilled_fraction || checks.max_filled_fraction || checks.fail_on_drift;
}

void evaluate_checks(const CheckOptions& checks, bool is_saved_model, Summary& summary) {
  if (checks.max_unfilled_fraction)
    summary.checks.push_back(check_unfilled_fraction(summary, *checks.max_unfilled_fraction));
  if (checks.max_filled_fraction)
    summary.checks.push_back(check_filled_fraction(summary, *checks.max_filled_fraction));
  if (!checks.fail_on_drift) return;
  if (is_saved_model) {
    summary.checks.push_back(check_drifted_columns(summary));
  } else {
    summary.notes.emplace_back(
        "fail_on_drift was not checked, as fill trains on the table itself. Use fit and apply.");
  }
}

bool has_failed_check(const Summary& summary) {
  return !std::ranges::all_of(summary.checks, &CheckResult::passed);
}

void throw_check_error(const std::string& input_name, Summary summary) {
  std::vector<std::string> findings;
  for (const CheckResult& check : summary.checks) {
    if (!check.passed)
      findings.push_back(fmt::format("the check {} failed: {}", check.name, check.message));
  }
  throw CheckError(Error({input_name, ""}, fmt::to_string(fmt::join(findings, "\n  Also, ")),
                         "The table was not written. Correct the input, fit again, or change the "
                         "limit in the checks."),
                   std::move(summary));
}

}  // namespace cellfill
