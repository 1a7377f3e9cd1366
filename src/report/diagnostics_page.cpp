#include "report/diagnostics_page.h"

#include <algorithm>

#include "report/json.h"
#include "report/page.h"
#include "sampler/joint_model.h"

namespace cellfill {
namespace {

// More curves than this are illegible in one chart.
constexpr std::size_t kMaxPlottedImputationCount = 20;

}  // namespace

DiagnosticsPage::DiagnosticsPage(const TableModel& table_model) : table_model_(table_model) {}

void DiagnosticsPage::add_decisions(const Table& /*table*/, std::span<const FillDecision> decisions,
                                    std::size_t imputation_index) {
  imputation_count_ = std::max(imputation_count_, imputation_index + 1);
  if (imputation_index >= kMaxPlottedImputationCount) return;
  for (const FillDecision& decision : decisions) {
    const std::size_t column = decision.ensemble->get_column();
    if (!draws_by_column_.contains(column))
      draws_by_column_.emplace(column, ColumnDraws{.histogram = Histogram(*decision.ensemble)});
    auto& [histogram, imputed_counts, missing_count, imputed_count] = draws_by_column_.at(column);
    if (imputation_index == 0) {
      ++missing_count;
      if (decision.is_filled) ++imputed_count;
    }
    if (!decision.is_filled || decision.formula_evidence) continue;
    while (imputed_counts.size() <= imputation_index)
      imputed_counts.emplace_back(histogram.get_counts().size());
    ++imputed_counts[imputation_index][histogram.find_bin(decision.prediction)];
  }
}

std::string DiagnosticsPage::render_html(const std::string& table_name,
                                         const Summary& summary) const {
  const ConvergenceReport& convergence = table_model_.joint_model->convergence;
  Json columns = Json::array();
  for (const auto& [column, draws] : draws_by_column_) {
    const Field& field = table_model_.schema[column];
    const auto trace = std::ranges::find(convergence.traces, column, &ColumnTrace::column);
    const auto column_summary =
        std::ranges::find(summary.columns, field.name, &ColumnSummary::name);
    columns.push_back(
        {{"name", field.name},
         {"kind", get_type_name(field.kind)},
         {"isNumeric", !std::isnan(draws.histogram.get_range().first)},
         {"missingCount", draws.missing_count},
         {"imputedCount", draws.imputed_count},
         {"reasons",
          column_summary == summary.columns.end() ? Json::array() : Json(column_summary->reasons)},
         {"labels", draws.histogram.format_labels()},
         {"observed", draws.histogram.get_counts()},
         {"imputed", draws.imputed_counts},
         {"trace", trace == convergence.traces.end()
                       ? Json()
                       : Json{{"chains", trace->chains}, {"rHat", trace->r_hat}}}});
  }
  return render_page({{"name", table_name},
                      {"rows", summary.rows},
                      {"notes", collect_page_notes(summary)},
                      {"imputationCount", imputation_count_},
                      {"columns", std::move(columns)},
                      {"convergence",
                       {{"hasConverged", convergence.has_converged},
                        {"maxRHat", convergence.max_r_hat},
                        {"sweepCount", convergence.sweep_count},
                        {"burnInCount", convergence.burn_in_count}}}});
}

}  // namespace cellfill
