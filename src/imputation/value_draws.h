#pragma once

#include <vector>

#include "imputation/batch_draws.h"
#include "sampler/joint_model.h"

namespace cellfill {

// Draws cell values for one imputation of one batch. They do not depend on the thread count.
class ValueDrawer {
 public:
  // `model` and `input` outlive the drawer. Each `attempt` gives other values from the same
  // parameters.
  ValueDrawer(const JointModel& model, const Table& input, const DrawRequest& request,
              std::size_t attempt);

  // Draws the null cells of `rows`, which ascend, from the joint model, and keeps the values.
  void draw_joint_rows(const Table& table, std::vector<RowIndex> rows);

  // Fills `decision` with the kept value or, in a column that its ensemble draws, with a draw from
  // `distribution`. A number's form is `estimate`, and it is not yet rounded. Threads may call it.
  void draw_cell(const Table& table, const PredictiveDistribution& distribution,
                 FillDecision& decision) const;

 private:
  [[nodiscard]] Random create_random(RowIndex row, std::uint64_t stream) const;
  [[nodiscard]] double draw_quantile_level(const Table& table, const FillDecision& decision,
                                           Random& random) const;
  [[nodiscard]] WeightedValue get_joint_value(const FillDecision& decision) const;
  void enforce_key_dependencies(const Table& table, const PredictiveDistribution& distribution,
                                const FillDecision& decision, WeightedValue& value,
                                Random& random) const;

  const JointModel& model_;
  const Table& input_;
  std::size_t imputation_index_;
  std::uint64_t seed_;  // Of the parameters, which all batches share.
  // It depends on the batch's cells, because the parts of a distributed table have equal positions.
  std::uint64_t cell_seed_;
  std::vector<RowIndex> joint_rows_;
  std::vector<double> joint_values_;  // By joint row and then variable.
  std::size_t joint_round_ = 0;
};

}  // namespace cellfill
