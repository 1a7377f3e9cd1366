#pragma once

#include <Eigen/Core>
#include <span>

#include "sampler/structure.h"

namespace cellfill {

// A row for each of `rows`, and a column for each feature of `variables`, after the constant.
inline Eigen::MatrixXd build_feature_matrix(std::span<const Variable> variables,
                                            const CompletedRows& rows) {
  std::size_t feature_count = 1;
  for (const Variable& variable : variables) feature_count += variable.get_feature_count();
  Eigen::MatrixXd matrix(rows.get_row_count(), feature_count);
  Eigen::RowVectorXd features = Eigen::RowVectorXd::Ones(matrix.cols());
  for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
    std::span<double> remaining = std::span(features.data(), feature_count).subspan(1);
    for (std::size_t v = 0; v < variables.size(); ++v) {
      variables[v].compute_features(rows.values[rows.get_index(row, v)], remaining);
      remaining = remaining.subspan(variables[v].get_feature_count());
    }
    matrix.row(row) = features;
  }
  return matrix;
}

inline Eigen::MatrixXd build_design_matrix(const Eigen::MatrixXd& features,
                                           std::span<const Eigen::Index> rows,
                                           std::span<const FeatureProduct> terms) {
  Eigen::MatrixXd design(rows.size(), terms.size());
  for (Eigen::Index t = 0; t < design.cols(); ++t) {
    const auto [first, second] = terms[t];
    for (Eigen::Index i = 0; i < design.rows(); ++i)
      design(i, t) = features(rows[i], first) * features(rows[i], second);
  }
  return design;
}

// The lower triangle of design' * design.
inline Eigen::MatrixXd compute_gram_matrix(const Eigen::MatrixXd& design) {
  Eigen::MatrixXd gram(design.cols(), design.cols());
  for (Eigen::Index t = 0; t < design.cols(); ++t) {
    const Eigen::Index count = design.cols() - t;
    gram.col(t).tail(count).noalias() = design.rightCols(count).transpose() * design.col(t);
  }
  return gram;
}

}  // namespace cellfill
