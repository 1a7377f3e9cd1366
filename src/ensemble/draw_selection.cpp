#include "ensemble/draw_selection.h"

#include <array>
#include <cmath>

#include "sampler/row_sampler.h"

namespace cellfill {
namespace {

struct DrawSelectionParameters {
  std::size_t max_row_count = 160;
  std::size_t ensemble_draw_count = 12;
  std::size_t joint_draw_count = 4;
  // The ensemble must be better by this many standard errors, and by this fraction.
  double min_z_score = 2.3;
  double min_relative_gain = 0.08;
  std::size_t early_stopping_row_count = 48;  // It stops here if the ensemble is not ahead.
};
constexpr DrawSelectionParameters kDrawSelection;

// Numbers are compared by their distance, and any other values by identity. Two lists of
// independent draws give an unbiased estimate.
double compute_crps(std::span<const double> draws, std::span<const double> other_draws,
                    double true_value, bool is_numeric) {
  const auto compute_distance = [&](double a, double b) {
    return is_numeric ? std::abs(a - b) : static_cast<double>(a != b);
  };
  double sum = 0;
  for (const double a : draws) {
    for (const double b : other_draws)
      sum += compute_distance(a, true_value) + compute_distance(b, true_value) -
             compute_distance(a, b);
  }
  return divide_or_zero(sum / 2, draws.size() * other_draws.size());
}

// The joint model has seen the masked cells. This approximates the ratio of its leave-one-out error
// to its error on them.
double estimate_optimism(const Structure& structure, std::size_t variable, std::size_t row_count) {
  double parameter_count = 0;
  for (std::size_t v = variable; v < structure.variables.size(); ++v) {
    const Equation* equation = structure.equations[v].data();
    if (structure.equations[v].empty()) continue;
    parameter_count += v == variable ? static_cast<double>(equation->linear_count) : 1;
    if (equation->group_variable && (v == variable || equation->group_variable == variable)) {
      parameter_count +=
          static_cast<double>(structure.variables[*equation->group_variable].get_group_count());
    }
  }
  return 1 / std::max(0.5, 1 - divide_or_zero(parameter_count, row_count));
}

}  // namespace

DrawScores score_ensemble_draws(const TrainingData& data, const ColumnEnsembleTrainer& trainer) {
  DrawScores result{.column = data.target_column};
  const Column& target = data.get_target();
  if (target.get_field().has_unique_values()) return result;
  const bool is_numeric = target.get_field().is_numeric();
  Random random(data.seed);
  for (const std::size_t i : random.sample(make_index_range(data.split.validation_rows.size()),
                                           kDrawSelection.max_row_count)) {
    const RowIndex row = data.split.validation_rows[i];
    if (!target.is_observed(row)) continue;
    const PredictiveDistribution distribution = trainer.predict_validation_cell(i).distribution;
    std::array<std::vector<double>, 2> draws;
    for (std::vector<double>& list : draws) {
      for (std::size_t stratum = 0; stratum < kDrawSelection.ensemble_draw_count; ++stratum) {
        const WeightedValue value = distribution.get_quantile(
            divide_or_zero(static_cast<double>(stratum) + random.next_uniform(),
                           kDrawSelection.ensemble_draw_count),
            data.labels, random);
        list.push_back(is_numeric ? value.number : value.label);
      }
    }
    result.rows.push_back(row);
    result.scores.push_back(compute_crps(
        draws[0], draws[1],
        is_numeric ? target.get_number(row) : data.labels.find(target.get_key(row)), is_numeric));
  }
  return result;
}

bool prefers_joint_model(const JointModel& model, const Table& table, const DrawScores& ensemble,
                         std::uint64_t seed) {
  const std::optional<std::size_t> index = model.find_variable(ensemble.column);
  if (!index) return false;
  const Variable& variable = model.structure.variables[*index];
  const Column& target = table[ensemble.column];
  const bool is_numeric = variable.kind == Variable::Kind::numeric;
  // A numeric column with two values is a category, and its ensemble's scores are distances.
  const double distance_factor = !is_numeric && target.get_field().is_numeric()
                                     ? std::abs(target.get_field().parse(variable.level_texts[0]) -
                                                target.get_field().parse(variable.level_texts[1]))
                                     : 1;
  const double factor = distance_factor * estimate_optimism(model.structure, *index,
                                                            target.get_observed_rows().size());
  RowSampler sampler(model.structure);
  Random random(combine_hashes(seed, ensemble.column));
  std::vector<double> gains;
  for (std::size_t i = 0; i < ensemble.rows.size(); ++i) {
    if (i >= kDrawSelection.early_stopping_row_count && compute_sum(gains) <= 0) return true;
    CompletedRows row = encode_rows(model.structure.variables, table, {&ensemble.rows[i], 1});
    const double true_value = std::exchange(row.values[*index], kNaN);
    row.is_missing[*index] = 1;
    std::array<std::vector<double>, 2> draws;
    for (std::size_t chain = 0; chain < draws.size(); ++chain) {
      sampler.set_parameters(model.get_parameters((2 * i) + chain));
      sampler.load_row(row.values, row.is_missing, random);
      for (std::size_t draw = 0; draw < kDrawSelection.joint_draw_count; ++draw) {
        sampler.run_sweeps(draw == 0 ? sampler.get_burn_in_count() : 1, random);
        draws.at(chain).push_back(sampler.get_values()[*index]);
      }
    }
    gains.push_back((factor * compute_crps(draws[0], draws[1], true_value, is_numeric)) -
                    ensemble.scores[i]);
  }
  const double standard_error = compute_stddev(gains) / std::sqrt(gains.size() + 1);
  return !(compute_mean(gains) >
           std::max(kDrawSelection.min_z_score * standard_error,
                    kDrawSelection.min_relative_gain * compute_mean(ensemble.scores)));
}

}  // namespace cellfill
