#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sampler/variable.h"

namespace cellfill {

// The product of two features of different variables. Feature 0 is the constant 1.
struct FeatureProduct {
  std::uint32_t first = 0;
  std::uint32_t second = 0;

  CELLFILL_STORED(first, second)
};

// A linear predictor on the features of earlier variables.
struct Equation {
  std::vector<FeatureProduct> terms{
      1};                        // The intercept, the linear terms, and then the nonlinear ones.
  std::size_t linear_count = 1;  // With the intercept.
  std::optional<std::size_t> group_variable;  // It has a random effect for each of its groups.

  CELLFILL_STORED(terms, linear_count, group_variable)
};

// A distribution of a whole row: that of each variable given the earlier ones, without parameter
// values.
//
// A numeric variable has two equations, for the mean and the log standard deviation of its latent
// variable. A category has a probit equation for each level but the last, for the probability of
// that level if it is no earlier one. A group has none.
struct Structure {
  std::vector<Variable> variables;
  std::vector<std::vector<Equation>> equations;  // By variable.

  void validate(const Schema& schema) const;
  CELLFILL_STORED(variables, equations)
};

// An equation has a coefficient for each term, and then its random effects. A group variable has
// the cumulative probabilities of its levels.
using Parameters = std::vector<float>;

// The offsets of a structure's parts in flat arrays. Equations are numbered over all variables.
struct StructureLayout {
  explicit StructureLayout(const Structure& structure);

  // By variable, and one past the last.
  std::vector<std::uint32_t> first_features{1};
  std::vector<std::uint32_t> first_equations{0};
  std::vector<std::uint32_t> first_parameters{0};
  std::vector<std::uint32_t> first_coefficients;  // By equation.
};

// Encoded cells, by row and then variable, with a value in each null cell.
struct CompletedRows {
  std::size_t variable_count = 0;
  std::vector<double> values;
  std::vector<std::uint8_t> is_missing;

  [[nodiscard]] std::size_t get_row_count() const { return values.size() / variable_count; }
  [[nodiscard]] std::size_t get_index(std::size_t row, std::size_t variable) const {
    return (row * variable_count) + variable;
  }
};

}  // namespace cellfill
