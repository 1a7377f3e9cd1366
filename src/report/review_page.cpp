#include "report/review_page.h"

#include "report/decisions_file.h"
#include "report/json.h"
#include "report/page.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct ReviewPageLimits {
  // These counts keep the charts legible at their drawn size.
  std::size_t row_range_count = 160;
  std::size_t plotted_pattern_count = 12;
  // Bounds the memory for a wide table in which most rows have their own pattern. A frequent
  // pattern almost surely occurs before this many others have.
  std::size_t max_counted_pattern_count = 20000;
  std::size_t max_choice_count = 200;  // The frequent values that the replacement field offers.
};
constexpr ReviewPageLimits kPageLimits;

Json convert_validation_report(const ValidationReport& report, const ColumnEnsemble& ensemble) {
  const Field& field = ensemble.get_field();
  Json json{
      {"cellCount", report.cell_count}, {"sourceScores", Json::array()}, {"cells", Json::array()}};
  for (const auto& [source_name, coverage, score] : report.source_scores) {
    json["sourceScores"].push_back(
        {{"source", source_name},
         {"coverage", coverage},
         {"score", score},
         {"error", field.is_numeric() ? field.format_difference(score) : ""}});
  }
  for (const ValidationReport::Cell& cell : report.cells) {
    if (ensemble.get_labels().size() == 0) break;
    const LabelEncoder::Entry& true_value = ensemble.get_labels()[cell.true_label];
    json["cells"].push_back(field.is_numeric()
                                ? Json{true_value.number, cell.predicted_number}
                                : Json{truncate_for_display(true_value.text),
                                       truncate_for_display(cell.predicted_text), cell.is_correct});
  }
  return json;
}

// What assets/review_values.js needs to check a replacement as Field::parse() does.
Json convert_value_format(const ColumnEnsemble& ensemble) {
  const Field& field = ensemble.get_field();
  Json json = Json::object();
  if (!field.is_numeric()) {
    const LabelEncoder& labels = ensemble.get_labels();
    const std::size_t choice_count =
        field.has_unique_values()
            ? 0
            : std::min<std::size_t>(labels.size(), kPageLimits.max_choice_count);
    json["choices"] = Json::array();
    for (std::uint32_t i = 0; i < choice_count; ++i) json["choices"].push_back(labels[i].text);
    return json;
  }
  json["example"] = field.format_value(field.origin);
  if (field.date_format) {
    json["datePatterns"].push_back(field.date_format->pattern);
    for (const DateFormat& format : field.other_date_formats)
      json["datePatterns"].push_back(format.pattern);
  } else if (field.number_format) {
    json["prefix"] = field.number_format->prefix;
    json["suffix"] = field.number_format->suffix;
    json["decimalMark"] = std::string(1, field.number_format->decimal_mark);
    json["unitFactors"] = field.unit_factors;
  }
  return json;
}

// The page is sent to other people, and a URL's user information or query may be a credential.
std::string redact_url(std::string argument) {
  const std::size_t scheme_end = argument.find("://");
  if (scheme_end == std::string::npos) return argument;
  const std::size_t begin = scheme_end + 3;
  if (const std::size_t query = argument.find('?', begin); query != std::string::npos)
    argument.replace(query + 1, std::string::npos, "REDACTED");
  if (const std::size_t end = argument.rfind('@'); end != std::string::npos && end > begin)
    argument.replace(begin, end - begin, "REDACTED");
  return argument;
}

}  // namespace

ReviewPage::ReviewPage(const TableModel& table_model, std::size_t row_count)
    : table_model_(table_model), row_count_(row_count) {}

void ReviewPage::add_decisions(const Table& table, std::span<const FillDecision> decisions) {
  count_patterns(decisions);
  cells_.add_decisions(table, decisions);
  for (const FillDecision& decision : decisions) {
    auto entry = charts_.find(decision.ensemble);
    if (entry == charts_.end())
      entry =
          charts_
              .emplace(decision.ensemble,
                       ColumnCharts{Histogram(*decision.ensemble),
                                    {},
                                    {std::min(row_count_, kPageLimits.row_range_count), {0, 0}}})
              .first;
    auto& [histogram, filled_counts, missingness_map] = entry->second;
    filled_counts.resize(histogram.get_counts().size());
    ++missingness_map[table.positions[decision.row] * missingness_map.size() / row_count_]
                     [decision.is_filled ? 1 : 0];
    const Prediction& prediction = decision.prediction;
    if (decision.is_filled && !decision.formula_evidence)
      ++filled_counts[histogram.find_bin(prediction)];
  }
}

void ReviewPage::count_patterns(std::span<const FillDecision> decisions) {
  std::map<RowIndex, MissingnessPattern> patterns_by_row;
  for (const FillDecision& decision : decisions)
    patterns_by_row[decision.row].push_back(decision.ensemble);
  incomplete_row_count_ += patterns_by_row.size();
  for (auto& [row, pattern] : patterns_by_row) {
    std::ranges::sort(pattern);
    if (pattern_row_counts_.size() < kPageLimits.max_counted_pattern_count ||
        pattern_row_counts_.contains(pattern))
      ++pattern_row_counts_[std::move(pattern)];
  }
}

Json ReviewPage::convert_patterns() const {
  std::vector<std::pair<MissingnessPattern, std::size_t>> patterns(std::from_range,
                                                                   pattern_row_counts_);
  std::ranges::stable_sort(patterns, std::greater(),
                           [](const auto& entry) { return entry.second; });
  patterns.resize(std::min(patterns.size(), kPageLimits.plotted_pattern_count));
  Json json = Json::array();
  for (const auto& [pattern, row_count] : patterns) {
    std::vector<std::ptrdiff_t> column_indices;
    for (const ColumnEnsemble* ensemble : pattern)
      column_indices.push_back(std::distance(charts_.begin(), charts_.find(ensemble)));
    json.push_back({{"columns", column_indices}, {"rowCount", row_count}});
  }
  return json;
}

std::string ReviewPage::render_html(const std::string& table_name, const Summary& summary,
                                    const OutputOptions& output, const CellLocator& locator) {
  Json data{{"name", table_name},
            {"rows", row_count_},
            {"notes", collect_page_notes(summary)},
            {"columns", Json::array()},
            {"schema", Json::array()},
            {"command", Json::array()},
            {"outputName", output.path.substr(output.path.find_last_of('/') + 1)},
            {"decisionsFormat", kDecisionsFormat}};
  for (const std::string& argument : output.command)
    data["command"].push_back(redact_url(argument));
  data["patterns"] = convert_patterns();
  data["incompleteRowCount"] = incomplete_row_count_;

  for (const Field& field : table_model_.schema)
    data["schema"].push_back({{"name", field.name}, {"kind", get_type_name(field.kind)}});
  std::map<const ColumnEnsemble*, std::size_t> column_indices;
  for (const auto& [ensemble, charts] : charts_) {
    const Field& field = ensemble->get_field();
    const ColumnSummary& column = summary.columns[column_indices.size()];
    column_indices.emplace(ensemble, column_indices.size());
    const Histogram& histogram = charts.histogram;
    data["columns"].push_back(
        {{"name", field.name},
         {"kind", column.kind},
         {"isNumeric", field.is_numeric()},
         {"schemaIndex", ensemble->get_column()},
         {"format", convert_value_format(*ensemble)},
         {"gaps", column.gaps},
         {"filled", column.filled},
         {"expected", convert_optional(column.expected_accuracy)},
         {"error", column.typical_error},
         {"sources", column.sources},
         {"reasons", column.reasons},
         {"map", charts.missingness_map},
         {"range", histogram.get_range()},
         {"labels", histogram.format_labels()},
         {"observed", histogram.get_counts()},
         {"fills", charts.filled_counts},
         {"validation",
          table_model_.reports.empty()
              ? Json()
              : convert_validation_report(
                    table_model_.reports[ensemble - table_model_.ensembles.data()], *ensemble)}});
  }
  data["review"] = cells_.convert_to_json(column_indices, locator);
  return render_page(data);
}

}  // namespace cellfill
