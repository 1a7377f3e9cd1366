#include <fmt/format.h>

#include "cellfill/text.h"
#include "report/grid.h"
#include "report/json.h"
#include "text/unicode.h"

namespace cellfill {

std::string to_text(const Evaluation& evaluation) {
  if (evaluation.scores.empty()) return "There are no known cells to hide.\n";
  const auto format_metric = [](std::optional<double> value, int decimals = 3) {
    return value ? fmt::format("{:.{}f}", *value, decimals) : "";
  };
  std::vector<std::vector<std::string>> rows{{"column", "hidden", "method", "exact", "ROUGE-1",
                                              "NRMSE", "R²", "100-MAPE", "coverage",
                                              "exact if filled"}};
  const Score* previous = nullptr;
  for (const Score& score : evaluation.scores) {
    const bool starts_group =
        previous == nullptr || previous->column != score.column || previous->rate != score.rate;
    rows.push_back({starts_group ? truncate_for_display(score.column, 30) : "",
                    starts_group ? fmt::format("{} ({:g}%)", score.cells, 100 * score.rate) : "",
                    score.method, format_metric(score.exact), format_metric(score.rouge1),
                    format_metric(score.nrmse), format_metric(score.r2),
                    format_metric(score.mape_accuracy, 1), format_metric(score.coverage),
                    score.rouge1 ? format_metric(score.exact_when_filled) : ""});
    previous = &score;
  }
  return format_grid(rows, "lrlrrrrrrr") +
         "\nScores are of the best guess for every hidden cell. Coverage is the share that fill "
         "would write.\n";
}

std::string to_json(const Evaluation& evaluation) {
  OrderedJson scores = OrderedJson::array();
  for (const Score& score : evaluation.scores) {
    scores.push_back({{"column", score.column},
                      {"method", score.method},
                      {"rate", score.rate},
                      {"cells", score.cells},
                      {"exact", score.exact},
                      {"rouge1", convert_optional(score.rouge1)},
                      {"nrmse", convert_optional(score.nrmse)},
                      {"r2", convert_optional(score.r2)},
                      {"mape_accuracy", convert_optional(score.mape_accuracy)},
                      {"coverage", score.coverage},
                      {"exact_when_filled", convert_optional(score.exact_when_filled)}});
  }
  return scores.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

}  // namespace cellfill
