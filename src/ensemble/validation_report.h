#pragma once

#include <span>
#include <string>
#include <vector>

#include "ensemble/column_ensemble.h"

namespace cellfill {

// One column's validation results, for the HTML report.
struct ValidationReport {
  struct SourceScore {
    std::string source_name;  // Or "all", "mode" or "median".
    double coverage = 0;      // The fraction of the cells for which it has a candidate.
    double score = 0;         // On those: the accuracy, or for numbers the mean absolute error.
  };
  struct Cell {
    LabelId true_label;
    std::string predicted_text;
    double predicted_number;
    bool is_correct;
  };
  std::size_t cell_count = 0;  // A sample of the validation cells.
  std::vector<SourceScore> source_scores;
  std::vector<Cell> cells;  // Those of the sample that have a prediction.
};

// The last two arguments have one entry for each validation row.
ValidationReport create_validation_report(const ColumnEnsemble& ensemble, const TrainingData& data,
                                          const CandidateBatch& oof_candidates,
                                          std::span<const Prediction> oof_predictions);

}  // namespace cellfill
