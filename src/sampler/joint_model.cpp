#include "sampler/joint_model.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>

#include "base/numeric.h"
#include "base/parallel.h"
#include "sampler/chain.h"
#include "sampler/structure_search.h"

namespace cellfill {
namespace {

struct JointFitParameters {
  std::size_t max_variable_count = 200;  // A sweep's time grows with the square of this.

  std::size_t chain_count = 2;
  std::size_t pilot_sweep_count = 5;  // They complete the rows on which the structure is chosen.
  std::size_t min_sweep_count = 24;
  // The sweep counts suit a table with up to this fraction of missing cells, and grow beyond it.
  double usual_missing_fraction = 0.2;
  double max_sweep_factor = 6;

  double max_r_hat = 1.2;  // Brooks and Gelman's (1998) threshold.
};
constexpr JointFitParameters kJointFit;

struct SamplerBudget {
  // Beyond this the parameters are fitted on a random sample. Their posterior is then wider than
  // the whole table's, so intervals stay valid.
  std::size_t max_cell_count;
  std::size_t min_sampled_row_count;
  std::size_t max_sweep_count;
  std::size_t draw_spacing;  // The least number of sweeps between two draws of one chain.
};
constexpr SamplerBudget kRequestedBudget{300'000, 3000, 400, 6};
// Most saved models never draw, so this one adds little to their training time.
constexpr SamplerBudget kUnrequestedBudget{10'000, 500, 54, 2};

std::vector<Variable> create_variables(const Table& table, std::span<const RowIndex> rows,
                                       std::span<const std::size_t> target_columns) {
  std::vector<std::size_t> columns = make_index_range(table.get_column_count());
  if (columns.size() > kJointFit.max_variable_count) {
    const std::set<std::size_t> targets(std::from_range, target_columns);
    std::ranges::stable_partition(columns, [&](std::size_t c) { return targets.contains(c); });
  }
  std::vector<Variable> variables;
  for (const std::size_t column : columns) {
    if (variables.size() == kJointFit.max_variable_count) break;
    if (auto variable = Variable::create(table, column, rows))
      variables.push_back(std::move(*variable));
  }
  return variables;
}

void fill_with_random_donors(CompletedRows& rows, Random& random) {
  for (std::size_t v = 0; v < rows.variable_count; ++v) {
    std::vector<double> donors;
    for (std::size_t i = v; i < rows.values.size(); i += rows.variable_count) {
      if (rows.is_missing[i] == 0) donors.push_back(rows.values[i]);
    }
    for (std::size_t i = v; i < rows.values.size(); i += rows.variable_count) {
      if (rows.is_missing[i] != 0) rows.values[i] = donors[random.next_index(donors.size())];
    }
  }
}

// A chain's autocorrelation time is about inversely proportional to the fraction of observed pairs.
std::size_t scale_sweep_count(std::size_t sweep_count, const CompletedRows& rows) {
  const double observed_fraction =
      divide_or_zero(std::ranges::count(rows.is_missing, 0), rows.is_missing.size());
  const double factor = square((1 - kJointFit.usual_missing_fraction) / observed_fraction);
  return static_cast<std::size_t>(static_cast<double>(sweep_count) *
                                  std::clamp(factor, 1.0, kJointFit.max_sweep_factor));
}

// The search needs complete rows, so it runs twice: on random donors, and on a short chain's draws.
Structure choose_structure(std::vector<Variable> variables, CompletedRows& rows, Random& random) {
  fill_with_random_donors(rows, random);
  Structure pilot_structure = search_structure(std::move(variables), rows);
  if (!std::ranges::contains(rows.is_missing, 1)) return pilot_structure;
  const std::size_t sweep_count = scale_sweep_count(kJointFit.pilot_sweep_count, rows);
  Chain chain(pilot_structure, std::move(rows), random.next());
  for (std::size_t sweep = 0; sweep < sweep_count; ++sweep) {
    chain.draw_parameters();
    chain.draw_missing_cells();
  }
  rows = chain.get_rows();
  return search_structure(pilot_structure.variables, rows);
}

// Split R-hat (Gelman and others, 2013): each half of a chain counts as a chain.
double compute_split_r_hat(const ColumnTrace& trace, std::size_t burn_in_count) {
  const std::size_t length = (trace.chains[0].size() - burn_in_count) / 2;
  std::vector<double> means;
  std::vector<double> variances;
  for (const std::vector<float>& chain : trace.chains) {
    for (const std::size_t begin : {burn_in_count, burn_in_count + length}) {
      const std::vector<double> half(std::from_range, std::span(chain).subspan(begin, length));
      means.push_back(compute_mean(half));
      variances.push_back(square(compute_stddev(half)));
    }
  }
  const double between =
      square(compute_stddev(means)) * divide_or_zero(means.size(), means.size() - 1);
  // The offset ignores differences of a hundredth of the column's standard deviation.
  const double within = compute_mean(variances);
  return std::sqrt(std::max(
      1.0, (within + between + 1e-4) / ((within * divide_or_zero(length, length - 1)) + 1e-4)));
}

// The chains, and their traces and parameters after each sweep.
class ChainRunner {
 public:
  ChainRunner(const Structure& structure, const CompletedRows& rows, Random& random)
      : structure_(structure), histories_(kJointFit.chain_count) {
    for (std::size_t c = 0; c < kJointFit.chain_count; ++c)
      chains_.emplace_back(structure, rows, random.next());
    for (std::size_t v = 0; v < rows.variable_count; ++v) {
      std::vector<std::size_t> cells;
      for (std::size_t i = v; i < rows.values.size(); i += rows.variable_count) {
        if (rows.is_missing[i] != 0) cells.push_back(i);
      }
      if (cells.empty()) continue;
      missing_cells_.push_back(std::move(cells));
      report_.traces.push_back({.column = structure.variables[v].column,
                                .chains = std::vector<std::vector<float>>(chains_.size())});
    }
  }

  void run_until(std::size_t sweep_count) {
    parallel_for(chains_.size(), [&](std::size_t c) {
      for (std::size_t sweep = report_.sweep_count; sweep < sweep_count; ++sweep) run_sweep(c);
    });
    report_.sweep_count = sweep_count;
    report_.burn_in_count = sweep_count / 3;
    report_.max_r_hat = 1;
    for (ColumnTrace& trace : report_.traces) {
      trace.r_hat = compute_split_r_hat(trace, report_.burn_in_count);
      report_.max_r_hat = std::max(report_.max_r_hat, trace.r_hat);
    }
    report_.has_converged = report_.max_r_hat <= kJointFit.max_r_hat;
  }

  [[nodiscard]] const ConvergenceReport& get_report() const { return report_; }

  // Evenly spaced after the burn-in. Consecutive draws come from different chains.
  [[nodiscard]] std::vector<Parameters> select_draws(std::size_t draw_count) const {
    const std::size_t draws_per_chain = (draw_count + chains_.size() - 1) / chains_.size();
    const std::size_t spacing = (report_.sweep_count - report_.burn_in_count - 1) /
                                std::max<std::size_t>(1, draws_per_chain - 1);
    std::vector<Parameters> draws;
    for (std::size_t i = 0; i < draw_count; ++i) {
      draws.push_back(
          histories_[i % chains_.size()][report_.sweep_count - 1 - (i / chains_.size() * spacing)]);
    }
    return draws;
  }

 private:
  void run_sweep(std::size_t c) {
    chains_[c].draw_parameters();
    chains_[c].draw_missing_cells();
    histories_[c].push_back(chains_[c].get_parameters());
    const CompletedRows& rows = chains_[c].get_rows();
    for (std::size_t t = 0; t < missing_cells_.size(); ++t) {
      const Variable& variable = structure_.variables[missing_cells_[t][0] % rows.variable_count];
      double sum = 0;
      for (const std::size_t cell : missing_cells_[t]) {
        const double value = rows.values[cell];
        sum += variable.kind == Variable::Kind::numeric ? variable.standardize(value)
                                                        : static_cast<double>(value == 0);
      }
      report_.traces[t].chains[c].push_back(
          static_cast<float>(divide_or_zero(sum, missing_cells_[t].size())));
    }
  }

  const Structure& structure_;
  std::deque<Chain> chains_;
  std::vector<std::vector<Parameters>> histories_;       // By chain and then sweep.
  std::vector<std::vector<std::size_t>> missing_cells_;  // By trace.
  ConvergenceReport report_;
};

}  // namespace

std::optional<std::size_t> JointModel::find_variable(std::size_t column) const {
  const auto variable = std::ranges::find(structure.variables, column, &Variable::column);
  if (variable == structure.variables.end()) return std::nullopt;
  return variable - structure.variables.begin();
}

std::set<std::size_t> JointModel::get_retained_columns() const {
  return {std::from_range, structure.variables | std::views::transform(&Variable::column)};
}

void JointModel::validate(const Schema& schema) const {
  structure.validate(schema);
  const std::size_t parameter_count = StructureLayout(structure).first_parameters.back();
  check_model(!parameter_draws.empty());
  for (const Parameters& parameters : parameter_draws)
    check_model(parameters.size() == parameter_count);
  for (const ColumnTrace& trace : convergence.traces) {
    check_model(trace.column < schema.size());
    for (const std::vector<float>& chain : trace.chains)
      check_model(chain.size() == convergence.sweep_count);
  }
  for (const KeyDependency& dependency : key_dependencies)
    check_model(std::max(dependency.key_column, dependency.dependent_column) < schema.size());
  for (const std::size_t column : drawn_columns) check_model(find_variable(column).has_value());
}

CompletedRows encode_rows(std::span<const Variable> variables, const Table& table,
                          std::span<const RowIndex> rows) {
  CompletedRows encoded{.variable_count = variables.size()};
  for (const RowIndex row : rows) {
    for (const Variable& variable : variables) {
      encoded.values.push_back(variable.encode_cell(table, row));
      encoded.is_missing.push_back(std::isnan(encoded.values.back()) ? 1 : 0);
    }
  }
  return encoded;
}

JointModel fit_joint_model(const Table& table, std::span<const std::size_t> target_columns,
                           std::size_t draw_count, bool is_requested, std::uint64_t seed) {
  const SamplerBudget& budget = is_requested ? kRequestedBudget : kUnrequestedBudget;
  Random random(seed);
  const std::vector<RowIndex> sampled_rows = random.sample(
      make_index_range<RowIndex>(table.get_row_count()),
      std::max(budget.min_sampled_row_count, budget.max_cell_count / table.columns.size()));
  std::vector<Variable> variables = create_variables(table, sampled_rows, target_columns);
  if (variables.empty()) return {.parameter_draws = {{}}};
  CompletedRows rows = encode_rows(variables, table, sampled_rows);
  JointModel model{.structure = choose_structure(std::move(variables), rows, random)};

  ChainRunner runner(model.structure, rows, random);
  // Without missing cells, consecutive parameter draws are almost independent.
  const std::size_t spacing = runner.get_report().traces.empty() ? 1 : budget.draw_spacing;
  const std::size_t draw_span = (draw_count - 1) / kJointFit.chain_count * spacing;
  runner.run_until(
      scale_sweep_count(std::max(kJointFit.min_sweep_count, (draw_span * 3 / 2) + 2), rows));
  while (!runner.get_report().has_converged &&
         runner.get_report().sweep_count < budget.max_sweep_count)
    runner.run_until(std::min(budget.max_sweep_count, runner.get_report().sweep_count * 3 / 2));
  model.parameter_draws = runner.select_draws(draw_count);
  model.convergence = runner.get_report();
  model.key_dependencies = find_key_dependencies(
      table, sampled_rows, model.get_retained_columns() | std::ranges::to<std::vector>());
  return model;
}

}  // namespace cellfill
