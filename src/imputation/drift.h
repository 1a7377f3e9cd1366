#pragma once

#include <optional>
#include <set>

#include "ensemble/column_ensemble.h"

namespace cellfill {

// A saved ensemble's results on a new table's observed cells, where they are clearly worse than it
// states. A value is correct if it is exact, or for an estimate within its 90% interval.
struct ColumnDrift {
  std::size_t tested_count = 0;
  double expected_accuracy = 0;
  double accuracy = 0;
  std::set<std::uint32_t> stable_outputs;  // The exact rules that still hold, such as a formula.
};

// Predicts a sample of the observed cells, each with the other cells that a missing row lacks.
std::optional<ColumnDrift> detect_drift(const ColumnEnsemble& ensemble, const Table& table);

// A note for the summary.
std::string describe_drift(const std::string& column_name, const ColumnDrift& drift, bool fill_all);

}  // namespace cellfill
