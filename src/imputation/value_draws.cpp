#include "imputation/value_draws.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/parallel.h"
#include "constraints/feasible_range.h"
#include "sampler/row_sampler.h"

namespace cellfill {
namespace {

constexpr std::size_t kJointChunkRowCount = 512;
std::uint64_t hash_cells(const Table& table) {
  std::uint64_t hash = 0;
  for (const Column& column : table.columns) {
    for (RowIndex row = 0; row < column.size(); ++row)
      hash = combine_hashes(hash, column.get_key(row));
  }
  return hash;
}

}  // namespace

ValueDrawer::ValueDrawer(const JointModel& model, const Table& input, const DrawRequest& request,
                         std::size_t attempt)
    : model_(model),
      input_(input),
      imputation_index_(request.imputation_index),
      seed_(combine_hashes(request.seed, request.imputation_index)),
      cell_seed_(combine_hashes(seed_, hash_cells(input) + attempt)) {}

Random ValueDrawer::create_random(RowIndex row, std::uint64_t stream) const {
  return Random(combine_hashes(combine_hashes(cell_seed_, stream), input_.positions[row]));
}

void ValueDrawer::draw_joint_rows(const Table& table, std::vector<RowIndex> rows) {
  const std::vector<Variable>& variables = model_.structure.variables;
  joint_rows_ = std::move(rows);
  joint_values_.resize(joint_rows_.size() * variables.size());
  const std::uint64_t stream = table.get_column_count() + joint_round_++;
  parallel_chunks(joint_rows_.size(), kJointChunkRowCount, [&](std::size_t begin, std::size_t end) {
    RowSampler sampler(model_.structure);
    sampler.set_parameters(model_.get_parameters(imputation_index_));
    const std::size_t sweep_count = sampler.get_burn_in_count() + 2;
    for (std::size_t i = begin; i < end; ++i) {
      const CompletedRows row = encode_rows(variables, table, {&joint_rows_[i], 1});
      Random random = create_random(joint_rows_[i], stream);
      sampler.load_row(row.values, row.is_missing, random);
      sampler.run_sweeps(sweep_count, random);
      std::ranges::copy(sampler.get_values(), &joint_values_[i * variables.size()]);
    }
  });
}

// An ensemble has no posterior. Its uncertainty is simulated by a Gaussian copula: the cells of one
// imputation share a random linear function of their rows, with the sampling variance of a
// regression's coefficients. Each cell's own distribution stays the calibrated one.
double ValueDrawer::draw_quantile_level(const Table& table, const FillDecision& decision,
                                        Random& random) const {
  const std::size_t column = decision.ensemble->get_column();
  Random coefficients(combine_hashes(~seed_, column));
  double shift = draw_normal(coefficients);
  double variance = 1;
  for (const Variable& variable : model_.structure.variables) {
    const double coefficient = draw_normal(coefficients);
    const double value = variable.encode_cell(table, decision.row);
    if (std::isnan(value)) continue;
    shift += coefficient * variable.standardize(value);
    variance += square(variable.standardize(value));
  }
  const auto count = static_cast<double>(decision.ensemble->get_labels().get_total_count());
  return compute_normal_cdf((shift + (std::sqrt(count) * draw_normal(random))) /
                            std::sqrt(count + variance));
}

WeightedValue ValueDrawer::get_joint_value(const FillDecision& decision) const {
  const std::vector<Variable>& variables = model_.structure.variables;
  const std::size_t index = model_.find_variable(decision.ensemble->get_column()).value_or(0);
  const std::size_t row = std::ranges::lower_bound(joint_rows_, decision.row) - joint_rows_.begin();
  const double value = joint_values_[(row * variables.size()) + index];
  if (variables[index].kind == Variable::Kind::numeric) return {.number = value};
  const std::string& text = variables[index].level_texts[static_cast<std::size_t>(value)];
  return {.text = text, .number = decision.ensemble->get_field().parse(text)};
}

// A key that contradicts the row is redrawn among the labels that are known to agree with it.
void ValueDrawer::enforce_key_dependencies(const Table& table,
                                           const PredictiveDistribution& distribution,
                                           const FillDecision& decision, WeightedValue& value,
                                           Random& random) const {
  const ColumnEnsemble& ensemble = *decision.ensemble;
  const Field& field = ensemble.get_field();
  auto dependencies = model_.key_dependencies | std::views::filter([&](const KeyDependency& each) {
                        return each.key_column == ensemble.get_column();
                      });
  const auto is_allowed = [&](ValueHash key) {
    return std::ranges::all_of(dependencies, [&](const KeyDependency& dependency) {
      return dependency.allows_key(key, table, decision.row);
    });
  };
  if (dependencies.empty()) return;
  if (field.is_numeric() && value.text.empty()) {
    value.number = FeasibleRange().find_nearest_value(value.number, {}, field);
    if (std::isnan(value.number)) value.number = ensemble.get_labels()[0].number;
  }
  if (is_allowed(
          field.hash_value(value.text.empty() ? field.format_value(value.number) : value.text)))
    return;

  const LabelEncoder& labels = ensemble.get_labels();
  double total_weight = 0;
  for (LabelId label = 0; label < std::ssize(labels); ++label) {
    if (!is_allowed(labels[label].key)) continue;
    const auto mass = std::ranges::find(distribution.point_masses, label, &WeightedValue::label);
    const double weight = mass == distribution.point_masses.end()
                              ? divide_or_zero(labels[label].count, labels.get_total_count())
                              : mass->probability;
    total_weight += weight;
    if (random.next_uniform() * total_weight <= weight)
      value = {label, labels[label].text, labels[label].number};
  }
}

void ValueDrawer::draw_cell(const Table& table, const PredictiveDistribution& distribution,
                            FillDecision& decision) const {
  const ColumnEnsemble& ensemble = *decision.ensemble;
  Random random = create_random(decision.row, ensemble.get_column());
  const bool uses_ensemble = model_.is_drawn_by_ensemble(ensemble.get_column());
  WeightedValue value =
      uses_ensemble ? distribution.get_quantile(draw_quantile_level(table, decision, random),
                                                ensemble.get_labels(), random)
                    : get_joint_value(decision);
  enforce_key_dependencies(table, distribution, decision, value, random);
  const bool is_numeric = ensemble.get_field().is_numeric();
  decision.is_filled = true;
  decision.source_name = uses_ensemble ? "ensemble" : "joint model";
  decision.prediction = {
      .form = is_numeric ? Prediction::Form::estimate : Prediction::Form::exact,
      .text = std::move(value.text),
      .number = is_numeric ? value.number : kNaN,
      .is_seen_value = !is_numeric && (!uses_ensemble || value.label != kNoLabel)};
}

}  // namespace cellfill
