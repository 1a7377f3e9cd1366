#include "sources/hybrid/hybrid_predictor.h"

#include <fmt/format.h>

#include "serialization/archive.h"
#include "sources/lookup/cell_parser.h"
#include "sources/lookup/lookup_predictor.h"
#include "sources/models/models.h"
#include "text/entity_keys.h"
#include "text/unicode.h"
#include "validation/metrics.h"
#include "validation/validation_split.h"

namespace cellfill {
namespace {

struct HybridParameters {
  int fold_count = 10;  // The paper's cross-validation.
  // The weights that rank the tables. They sum to 1; coverage decides how much a table can fill.
  double coverage_weight = 0.35;
  double header_weight = 0.2;
  double context_weight = 0.15;
  double magnitude_weight = 0.2;
  double trust_weight = 0.1;
};
constexpr HybridParameters kHybrid;

// The paper's accuracy, from 0 to 1 unless it is very bad: 100 - MAPE, or the fraction of exact
// texts.
double compute_paper_accuracy(const MetricAccumulator& metrics) {
  const Score score = metrics.compute_score();
  return score.mape_accuracy ? *score.mape_accuracy / 100 : score.exact;
}

// One column of the top table.
struct WebTable {
  MatchedTable matched_table;
  std::size_t key_column = 0;  // In the query table.
  std::size_t column = 0;
  CellParser parser;
  double coverage = 0;
  double rank_score = -1;

  // Returns the value for `row`, and the index of the lake row that contains it.
  [[nodiscard]] std::optional<std::pair<std::string, std::uint32_t>> find_value(
      const Table& table, const Field& field, RowIndex row) const {
    const auto hit = matched_table.find_rows(table, key_column, row,
                                             hash_entity_name(table[key_column].get_text(row)));
    if (hit.rows.empty()) return std::nullopt;
    const std::string& cell = matched_table.relation.rows[hit.rows[0]][column];
    if (field.is_numeric() ? std::isnan(parser.get_number(cell)) : parser.get_text(cell).empty())
      return std::nullopt;
    return std::pair(field.is_numeric() ? field.format_value(parser.get_number(cell))
                                        : std::string(parser.get_text(cell)),
                     hit.rows[0]);
  }
  void validate(std::size_t query_column_count) const {
    matched_table.validate(query_column_count);
    check_model(key_column < query_column_count && column < matched_table.relation.header.size());
    parser.validate();
  }
  CELLFILL_STORED(matched_table, key_column, column, parser)
};

// 1 if the two columns' means have the same order of magnitude, and less for each step apart.
double compute_magnitude_similarity(const TrainingData& data, const WebTable& web) {
  if (!data.get_target_field().is_numeric() || data.observed_rows.empty()) return 1;
  std::vector<double> query_values;
  std::vector<double> lake_values;
  for (const RowIndex row : data.observed_rows)
    query_values.push_back(std::abs(data.get_target().get_number(row)));
  for (const Line& row : web.matched_table.relation.rows)
    lake_values.push_back(std::abs(web.parser.get_number(row[web.column])));
  std::erase_if(lake_values, [](double value) { return std::isnan(value); });
  const double log_distance =
      std::abs(std::log10(compute_mean(query_values) / compute_mean(lake_values)));
  return std::isfinite(log_distance) ? 1 / (1 + std::round(log_distance)) : 0;
}

std::optional<WebTable> select_top_table(const TrainingData& data, const Table& table,
                                         const LakeSearch& search, double min_coverage) {
  const std::vector<std::size_t> keys = find_key_candidates(data);
  if (keys.empty()) return std::nullopt;
  std::optional<WebTable> best;
  const auto target_terms = extract_header_terms(data.get_target_field().name);
  for (MatchedTable& matched_table :
       search.find_tables(table, keys[0], data.target_column, true).tables) {
    WebTable web{.matched_table = std::move(matched_table), .key_column = keys[0]};
    const Line& header = web.matched_table.relation.header;
    const auto get_header_similarity = [&](std::size_t c) {
      return c == web.matched_table.key_column ? 0
                                               : compute_header_similarity(target_terms, header[c]);
    };
    web.column = std::ranges::max(make_index_range(header.size()), {}, get_header_similarity);
    web.parser = CellParser(web.matched_table.relation, web.column, data.get_target_field());
    web.coverage =
        divide_or_zero(std::ranges::count_if(
                           data.missing_rows,
                           [&](RowIndex row) {
                             return web.find_value(table, data.get_target_field(), row).has_value();
                           }),
                       data.missing_rows.size());
    web.rank_score = (kHybrid.coverage_weight * web.coverage) +
                     (kHybrid.header_weight * get_header_similarity(web.column)) +
                     (kHybrid.context_weight * web.matched_table.context_similarity) +
                     (kHybrid.magnitude_weight * compute_magnitude_similarity(data, web)) +
                     (kHybrid.trust_weight * web.matched_table.trust);
    if (get_header_similarity(web.column) > 0 && web.coverage > 0 && web.coverage >= min_coverage &&
        (!best || web.rank_score > best->rank_score))
      best = std::move(web);
  }
  return best;
}

// The predictor output with the best validation score.
struct BestModel {
  std::shared_ptr<const Predictor> predictor;
  std::uint32_t output_index = 0;
  double accuracy = -kInfinity;

  [[nodiscard]] const Candidate* select_candidate(const CandidateList& candidates) const {
    const Candidate* best = nullptr;
    for (const Candidate& candidate : candidates) {
      if (candidate.output_index == output_index &&
          (best == nullptr || candidate.score > best->score))
        best = &candidate;
    }
    return best;
  }
  CELLFILL_STORED(predictor, output_index, accuracy)
};

BestModel fit_best_model(const TrainingData& data, const PriorStageResults& prior,
                         const Learner& models) {
  BestModel best;
  double best_score = -kInfinity;
  for (const FitResult& fit_result :
       data.observed_rows.empty() ? std::vector<FitResult>() : models.fit_predictors(data, prior)) {
    for (BestModel model{fit_result.predictor};
         model.output_index < fit_result.predictor->get_output_specs().size();
         ++model.output_index) {
      MetricAccumulator metrics;
      for (std::size_t i = 0; i < data.split.validation_rows.size(); ++i) {
        const Candidate* candidate = model.select_candidate(fit_result.oof_candidates[i]);
        std::string text;
        if (candidate != nullptr)
          text = candidate->label == kNoLabel
                     ? data.get_target_field().format_value(candidate->number)
                     : data.labels[candidate->label].text;
        metrics.add(data.get_target(), data.split.validation_rows[i], text, 0, true);
      }
      model.accuracy = compute_paper_accuracy(metrics);
      const double validation_score = metrics.compute_score().r2.value_or(model.accuracy);
      if (validation_score > best_score)
        std::tie(best, best_score) = std::pair(model, validation_score);
    }
  }
  return best;
}

class HybridPredictor final : public Predictor {
 public:
  HybridPredictor() = default;
  HybridPredictor(std::size_t target_column, std::optional<WebTable> web, double web_accuracy,
                  BestModel model)
      : target_column_(target_column),
        web_(std::move(web)),
        web_accuracy_(web_accuracy),
        model_(std::move(model)) {}

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "top table", .kind = OutputKind::final_value},
            {.name = "best model", .kind = OutputKind::final_value}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    const Table& table = request.table;
    const std::span<const RowIndex> rows = request.rows;
    const CandidateBatch model_batch = model_.predictor
                                           ? model_.predictor->predict_candidates(request)
                                           : CandidateBatch(rows.size());
    CandidateBatch batch(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (const auto hit = web_
                               ? web_->find_value(table, table[target_column_].get_field(), rows[i])
                               : std::nullopt) {
        batch[i].push_back({.output_index = 0,
                            .score = static_cast<float>(web_accuracy_),
                            .text = hit->first,
                            .provenance = LakeCell{.row = hit->second}});
      } else if (const Candidate* candidate = model_.select_candidate(model_batch[i])) {
        batch[i].push_back(*candidate);
        batch[i][0].output_index = 1;
        batch[i][0].score = static_cast<float>(model_.accuracy);
      }
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    if (candidate.output_index == 0 && web_)
      return {.text = format_citation(web_->matched_table.relation,
                                      std::get<LakeCell>(candidate.provenance).row, web_->column)};
    const CandidateBatch batch =
        model_.predictor->predict_candidates({.table = table, .rows = {&row, 1}});
    return model_.predictor->explain_candidate(table, row, *model_.select_candidate(batch[0]),
                                               value);
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column);
    if (web_) web_->validate(shape.schema.size());
    if (!model_.predictor) return;
    check_model(dynamic_cast<const HybridPredictor*>(model_.predictor.get()) == nullptr);
    model_.predictor->validate(shape);
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    std::vector<std::size_t> columns;
    if (model_.predictor) columns = model_.predictor->get_retained_columns();
    if (web_) columns.push_back(web_->key_column);
    return columns;
  }
  CELLFILL_STORED(target_column_, web_, web_accuracy_, model_)

 private:
  std::size_t target_column_ = 0;
  std::optional<WebTable> web_;
  double web_accuracy_ = 0;
  BestModel model_;
};

class HybridLearner final : public Learner {
 public:
  HybridLearner(const Table& table, FillOptions options, std::shared_ptr<const LakeSearch> search,
                std::shared_ptr<WarningLog> warning_log)
      : table_(table),
        options_(std::move(options)),
        search_(std::move(search)),
        warning_log_(std::move(warning_log)) {
    options_.use_order = false;
    models_ = create_models_learner(table, options_);
  }

  [[nodiscard]] std::vector<FitResult> fit_predictors(
      const TrainingData& outer_data, const PriorStageResults& /*prior*/) const override {
    PriorStageResults web_results;
    const TrainingData data =
        create_training_data(table_, outer_data.target_column, outer_data.feature_columns, options_,
                             {.fold_count = kHybrid.fold_count});
    std::optional<WebTable> web =
        select_top_table(data, table_, *search_, options_.lookup.coverage);
    MetricAccumulator metrics;
    for (std::size_t i = 0; web && i < data.observed_rows.size(); ++i) {
      if (const auto hit = web->find_value(table_, data.get_target_field(), data.observed_rows[i]))
        metrics.add(data.get_target(), data.observed_rows[i], hit->first, 0, true);
    }
    const double web_accuracy = compute_paper_accuracy(metrics);
    BestModel model = fit_best_model(data, web_results, *models_);
    std::string note = truncate_for_display(data.get_target_field().name) + ": ";
    note += web ? fmt::format("{} covers {:.0f}% of the gaps, acc_web {:.1f}",
                              truncate_for_display(web->matched_table.relation.address, 300),
                              100 * web->coverage, 100 * web_accuracy)
                : "no table";
    note +=
        model.predictor ? fmt::format("; acc_model {:.1f}", 100 * model.accuracy) : "; no model";

    if (model.predictor && web_accuracy <= model.accuracy) web = std::optional<WebTable>();
    if (web && web->coverage == 1) model = {};
    for (std::size_t i = 0; web && model.predictor && i < data.missing_rows.size(); ++i) {
      if (const auto hit = web->find_value(table_, data.get_target_field(), data.missing_rows[i]))
        web_results.add_pseudo_label(data, data.missing_rows[i], hit->first);
    }
    if (!web_results.pseudo_labels.empty()) model = fit_best_model(data, web_results, *models_);
    warning_log_->add_note(
        note + "; used " +
        (web && model.predictor
             ? "both."
             : (web ? "the table." : (model.predictor ? "the model." : "neither."))));
    return {{std::make_shared<const HybridPredictor>(data.target_column, std::move(web),
                                                     web_accuracy, std::move(model)),
             CandidateBatch(outer_data.split.validation_rows.size())}};
  }

 private:
  const Table& table_;
  FillOptions options_;
  std::shared_ptr<const LakeSearch> search_;
  std::shared_ptr<WarningLog> warning_log_;
  std::unique_ptr<Learner> models_;
};

}  // namespace

std::unique_ptr<Learner> create_hybrid_learner(const Table& table, const FillOptions& options,
                                               std::shared_ptr<const LakeSearch> search,
                                               std::shared_ptr<WarningLog> warning_log) {
  return std::make_unique<HybridLearner>(table, options, std::move(search), std::move(warning_log));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(HybridPredictor, "Hybrid")
