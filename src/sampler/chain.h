#pragma once

#include <Eigen/Core>
#include <vector>

#include "sampler/row_sampler.h"

namespace cellfill {

// A Gibbs sampler that alternates between a structure's parameters and the missing cells.
//
// Linear terms have a weak normal prior, squares and products a horseshoe prior, and random effects
// a normal prior whose variance is drawn.
class Chain {
 public:
  // `structure` outlives the chain.
  Chain(const Structure& structure, CompletedRows rows, std::uint64_t seed);

  void draw_parameters();
  void draw_missing_cells();

  [[nodiscard]] const Parameters& get_parameters() const { return parameters_; }
  [[nodiscard]] const CompletedRows& get_rows() const { return rows_; }

 private:
  // The hyperparameters of one equation.
  struct PriorState {
    Eigen::ArrayXd local_variances;  // By nonlinear term.
    double global_variance = 0.01;
    double group_variance = 0.25;
  };
  // One equation's data in one sweep.
  struct Regression;

  [[nodiscard]] Regression build_regression(std::size_t variable, std::size_t equation,
                                            std::span<const Eigen::Index> rows);
  // The rows that inform a variable's parameters: it or a later one is observed there. Only those
  // with at least `min_value`.
  [[nodiscard]] std::vector<Eigen::Index> select_rows(std::size_t variable, double min_value) const;
  void draw_coefficients(Regression& regression, const Eigen::VectorXd& latents,
                         const Eigen::VectorXd& weights, bool is_probit);
  void draw_hyperparameters(const Regression& regression);
  void draw_log_stddev(Regression& regression, const Eigen::VectorXd& residuals);
  void draw_numeric_parameters(std::size_t variable);
  void draw_level_parameters(std::size_t variable, std::size_t level);
  void draw_group_probabilities(std::size_t variable);
  void update_interval(std::size_t cell);

  const Structure& structure_;
  StructureLayout layout_;
  CompletedRows rows_;
  std::vector<std::size_t> informative_counts_;  // By row: the variables up to its last observed.
  Random random_;
  RowSampler row_sampler_;
  Parameters parameters_;
  std::vector<PriorState> priors_;  // By equation.
  Eigen::MatrixXd features_;
  std::vector<Interval> intervals_;  // By cell of `rows_`: a number's latent interval.
};

}  // namespace cellfill
