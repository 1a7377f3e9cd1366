#include "imputation/fill_policy.h"

#include <fmt/format.h>

namespace cellfill {
namespace {

constexpr const char* kImprobableReason = "more likely wrong than right";

// Empty if the prediction is accepted.
std::string get_rejection_reason(const Prediction& prediction, const ColumnEnsemble& ensemble,
                                 const FillPolicy::ColumnPolicy& policy) {
  const Field& field = ensemble.get_field();
  const bool has_value = prediction.form != Prediction::Form::none;
  const bool is_probable = prediction.beats_baseline &&
                           prediction.confidence > ensemble.get_thresholds().fill_confidence;
  if (!has_value && ensemble.get_labels().size() == 0 && !field.has_unique_values())
    return "the column has no known value";
  if (field.has_unique_values() && !is_probable && !prediction.is_copied) {
    return field.kind == LogicalType::text ? "free text is not invented"
                                           : "an identifier is not invented";
  }
  if (!has_value || (!prediction.beats_baseline && !policy.fill_all))
    return field.is_numeric() ? "no better than the median" : "the row says nothing about it";
  if (policy.is_exact_only &&
      !(prediction.is_validated_exact() &&
        (prediction.is_copied || ensemble.is_looked_up_or_derived(prediction))))
    return "only exact values are written";
  if (policy.min_confidence) {
    if (prediction.confidence >= *policy.min_confidence) return {};
    return fmt::format("confidence below {}", *policy.min_confidence);
  }
  const bool is_accepted = prediction.bypasses_threshold || policy.fill_all || is_probable ||
                           prediction.form == Prediction::Form::estimate;
  return is_accepted ? "" : kImprobableReason;
}

bool overrides_constraint(const EnsembleResult& result, const ColumnEnsemble& ensemble) {
  if (!result.prediction.is_validated_exact()) return false;
  return result.constraint == Constraint::missing_dependency ||
         (!ensemble.get_field().is_numeric() &&
          result.prediction.confidence >= ensemble.get_thresholds().near_certain_confidence);
}

// The reason why the cell stays empty whatever its confidence, or an empty string.
std::string apply_constraints(FillDecision& decision, const MissingnessRule* rule,
                              const FillPolicy::ColumnPolicy& policy) {
  const ColumnEnsemble& ensemble = *decision.ensemble;
  if (rule != nullptr && (rule->constraint == Constraint::not_applicable ||
                          !(ensemble.includes_unsupported(policy.fills_unsupported) ||
                            ensemble.is_looked_up_or_derived(decision.prediction)))) {
    decision.missingness_rule = rule;
    return rule->reason;
  }
  if (decision.constraint == Constraint::not_applicable ||
      (decision.constraint != Constraint::none && !policy.fill_all))
    return ensemble.get_output_spec(decision.constraint_candidate).name;
  const auto is_stable = [&](const Candidate& candidate) {
    return policy.stable_outputs.contains(candidate.output_index);
  };
  if (policy.has_drifted && !policy.fill_all &&
      std::ranges::none_of(decision.prediction.supporting_candidates, is_stable))
    return "the model does not fit this table";
  return {};
}

}  // namespace

void FillDecision::fill_as_instructed(const Field& field, std::string text, Evidence evidence) {
  const double number = field.is_numeric() ? field.parse(text) : kNaN;
  const bool is_seen_value = ensemble->get_labels().find(field.hash_value(text)) != kNoLabel;
  *this = {.row = row,
           .ensemble = ensemble,
           .is_filled = true,
           .prediction = {.form = Prediction::Form::exact,
                          .text = std::move(text),
                          .number = number,
                          .is_seen_value = is_seen_value,
                          .confidence = kNaN},
           .source_name = evidence.source,
           .is_instructed = true,
           .instruction_evidence = std::move(evidence)};
}

FillPolicy FillPolicy::create(const FillOptions& options, const TableModel& model,
                              std::span<const ColumnSettings> overrides) {
  using Fill = ColumnSettings::Fill;
  const bool is_exact_only = options.exact_only || (model.is_exact_only && !options.fill_all);
  const bool fill_all = options.fill_all || (model.fill_all && !options.exact_only);
  const auto min_confidence =
      options.min_confidence ? options.min_confidence : model.min_confidence;
  FillPolicy policy{.columns = std::vector<ColumnPolicy>(model.schema.size())};
  std::vector<std::string> tolerance_settings;
  for (std::size_t c = 0; c < model.schema.size(); ++c) {
    ColumnPolicy& column = policy.columns[c];
    if (!model.column_settings.empty()) column.settings = model.column_settings[c];
    if (!overrides.empty()) column.settings.merge(overrides[c]);
    const ColumnSettings& settings = column.settings;
    column.fill_all = settings.fill ? settings.fill == Fill::all : fill_all;
    column.is_exact_only = settings.fill ? settings.fill == Fill::exact : is_exact_only;
    column.min_confidence = settings.min_confidence ? settings.min_confidence : min_confidence;
    column.fills_unsupported = column.fill_all || !options.columns.empty();
    if (!settings.tolerance.empty())
      tolerance_settings.push_back(model.schema[c].name + '=' + settings.tolerance);
  }
  tolerance_settings.append_range(options.tolerances);
  const auto tolerances = parse_tolerances(tolerance_settings, model.schema);
  for (const ColumnEnsemble& ensemble : model.ensembles) {
    if (!ensemble.get_field().is_numeric()) continue;
    const LabelEncoder& labels = ensemble.get_labels();
    ColumnPolicy& column = policy.columns[ensemble.get_column()];
    column.tolerance = tolerances[ensemble.get_column()].value_or(
        compute_default_tolerance(ensemble.get_field(), labels));
    const double median = ensemble.predict_baseline().number;
    for (LabelId label = 0; label < std::ssize(labels); ++label) {
      if (std::abs(labels[label].number - median) <= column.tolerance.compute_distance(median))
        column.median_confidence +=
            divide_or_zero(labels[label].count, labels.get_total_count() + 1);
    }
  }
  return policy;
}

void reformat_value(FillDecision& decision, const Table& table) {
  const Field& training_field = decision.ensemble->get_field();
  const Field& field = table[decision.ensemble->get_column()].get_field();
  Prediction& prediction = decision.prediction;
  if (std::isnan(prediction.number) || (training_field.number_format == field.number_format &&
                                        training_field.date_format == field.date_format))
    return;
  if (training_field.is_high_precision && field.parse(prediction.text) == prediction.number) return;
  prediction.text = field.format_value(prediction.number);
}

FillDecision decide_fill(const ColumnEnsemble& ensemble, RowIndex row, EnsembleResult result,
                         const FillPolicy& policy) {
  const Field& field = ensemble.get_field();
  if (overrides_constraint(result, ensemble)) result.constraint = Constraint::none;
  FillDecision decision{.row = row,
                        .ensemble = &ensemble,
                        .prediction = std::move(result.prediction),
                        .constraint = result.constraint,
                        .constraint_candidate = std::move(result.constraint_candidate)};
  for (const WeightedValue& mass : result.distribution.point_masses) {
    if (mass.number == 0) decision.zero_probability = mass.probability;
  }
  Prediction& prediction = decision.prediction;
  if (field.is_sentinel(prediction.text)) prediction = {};
  decision.reason =
      apply_constraints(decision, result.missingness_rule, policy.columns[ensemble.get_column()]);

  const FillPolicy::ColumnPolicy& column = policy.columns[ensemble.get_column()];
  const bool uses_baseline =
      decision.reason.empty() && column.fill_all && prediction.form == Prediction::Form::none;
  if (uses_baseline) prediction = ensemble.predict_baseline();
  if (prediction.form == Prediction::Form::estimate) {
    decision.tolerance = column.tolerance.compute_distance(prediction.number);
    if (const auto& continuous = result.distribution.continuous; continuous && !uses_baseline) {
      prediction.confidence =
          continuous->compute_probability_within(prediction.number, decision.tolerance, field.step);
    } else if (uses_baseline) {
      prediction.confidence = column.median_confidence;
    }
  }
  if (decision.reason.empty() && result.is_improbable && !column.fill_all &&
      !column.min_confidence) {
    decision.reason = kImprobableReason;
    decision.lacks_prediction = true;
  } else if (decision.reason.empty()) {
    decision.reason = get_rejection_reason(prediction, ensemble, column);
    decision.lacks_prediction =
        !decision.reason.empty() &&
        !((column.min_confidence || column.is_exact_only) && prediction.beats_baseline);
  }
  decision.is_filled = decision.reason.empty();
  if (!decision.is_filled) return decision;

  if (!prediction.beats_baseline && !field.is_numeric() &&
      prediction.text == ensemble.predict_baseline().text)
    prediction.supporting_candidates.clear();
  if (prediction.supporting_candidates.empty()) {
    decision.source_name = field.is_numeric() ? "median" : "mode";
  } else {
    decision.source_name = ensemble.get_source_name(prediction.supporting_candidates.front());
  }
  return decision;
}

}  // namespace cellfill
