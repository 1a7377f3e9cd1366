#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "sampler/structure.h"

namespace cellfill {

// A latent variable's log standard deviation stays in this range.
inline constexpr Interval kLogStddevLimits{-5.5, 2};

// Draws the missing cells of one row from their joint distribution given its observed cells.
//
// A numeric cell is updated by elliptical slice sampling (Murray, Adams and MacKay, 2010) of its
// error term. Later missing numbers keep their own error terms and move with it, so strongly
// correlated cells mix quickly. A level is drawn from its full conditional.
//
// One thread may use an object at a time. `structure` outlives it.
class RowSampler {
 public:
  explicit RowSampler(const Structure& structure);

  // `parameters` outlives its use.
  void set_parameters(std::span<const float> parameters) { parameters_ = parameters; }
  // Starts at `values`, in which a missing cell may be NaN: it is then drawn given the earlier
  // variables alone.
  void load_row(std::span<const double> values, std::span<const std::uint8_t> is_missing,
                Random& random);
  void run_sweeps(std::size_t sweep_count, Random& random);
  [[nodiscard]] std::span<const double> get_values() const { return values_; }
  [[nodiscard]] std::span<const double> get_features() const { return features_; }
  // The number of sweeps after which a row no longer depends on its start.
  [[nodiscard]] std::size_t get_burn_in_count() const;

 private:
  struct FeatureUse {
    std::uint32_t equation;
    std::uint32_t parameter;
    std::uint32_t other_feature;  // For a random effect, unused.
  };

  void assign_value(std::size_t variable, double value);
  void assign_error(std::size_t variable, double error);
  [[nodiscard]] double get_mean(std::size_t variable) const {
    return predictors_[layout_.first_equations[variable]];
  }
  [[nodiscard]] double get_log_stddev(std::size_t variable) const;
  [[nodiscard]] Interval standardize_interval(std::size_t variable) const;
  [[nodiscard]] double compute_log_likelihood(std::size_t variable) const;
  // Moves the later missing numbers to their error terms. Returns the log-likelihood of the other
  // later variables.
  double propagate_change(std::size_t variable);
  double draw_level_from_prior(std::size_t variable, Random& random) const;
  void update_number(std::size_t variable, Random& random);
  void update_level(std::size_t variable, Random& random);

  const Structure& structure_;
  StructureLayout layout_;
  std::vector<std::vector<FeatureUse>> feature_uses_;  // By feature.
  std::vector<std::vector<FeatureUse>> group_uses_;    // By variable.
  std::span<const float> parameters_;

  std::vector<double> values_;  // These four are by variable.
  std::vector<double> errors_;
  std::vector<Interval> intervals_;
  std::span<const std::uint8_t> is_missing_;
  std::size_t informative_count_ = 0;  // The variables up to the last observed one.
  std::vector<double> features_;
  std::vector<double> predictors_;  // By equation.
};

}  // namespace cellfill
