// Stored models may contain this predictor. It is no longer trained: beside the TextClassifier's
// neighbors, it added a tenth to the time and no measurable accuracy.

#include <fmt/format.h>

#include "features/row_vectors.h"
#include "predictor/predictor.h"
#include "serialization/archive.h"
#include "sources/patterns/label_validation.h"
#include "text/similar_rows.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct SubstringNeighborParameters {
  double min_evidence_similarity = 0.6;  // A lower similarity is not shown as evidence.
  // The rest are part of the stored feature definition: the fills of saved models depend on them.
  std::size_t max_cell_bytes = 200;   // Bounds the index; longer cells are usually prose.
  std::size_t neighbor_count = 3;     // Each has a different label.
  std::size_t max_step_count = 1500;  // Bounds the time spent on the lower-ranked neighbors.
};
constexpr SubstringNeighborParameters kSubstringNeighbors;

std::string get_search_text(const Column& column, RowIndex row) {
  return normalize_text(column.get_text(row).substr(0, kSubstringNeighbors.max_cell_bytes));
}

class SubstringNeighborPredictor final : public Predictor {
 public:
  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "common substring", .prior = 1}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    const std::span<const RowIndex> rows = request.rows;
    std::vector<std::string> cells(rows.size());
    std::vector<SimilarRows::Query> queries(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      cells[i] = get_search_text(request.table[column_], rows[i]);
      queries[i] = {.cells = {cells[i]},
                    .k = cells[i].empty() ? 0 : kSubstringNeighbors.neighbor_count,
                    .skip = {},
                    .step_limit = kSubstringNeighbors.max_step_count};
    }
    CandidateBatch batch;
    for (const auto& matches : index_.find(queries)) {
      CandidateList& candidates = batch.emplace_back();
      for (const auto [donor, similarity] : matches) {
        if (similarity == 0) break;
        DonorRows donors;
        donors.add_row(donor_row_numbers_[donor]);
        candidates.push_back({.score = static_cast<float>(similarity),
                              .label = static_cast<LabelId>(donor_labels_[donor]),
                              .provenance = donors});
      }
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    if (candidate.score < kSubstringNeighbors.min_evidence_similarity ||
        is_identifier_code(table[column_], row))
      return {};
    return {
        .source = {},
        .text = fmt::format("{} shares {:.0f}% of its text with a row that has {}",
                            table[column_].get_name(), 100 * candidate.score, quote_text(value)),
        .rows = candidate.get_donor_row_numbers()};
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override { return {column_}; }

  void validate(const ModelShape& shape) const override {
    check_model(column_ < shape.schema.size() && donor_row_numbers_.size() == donor_labels_.size());
    index_.validate(1, donor_labels_.size());
    for (const std::uint32_t label : donor_labels_)
      check_label_id(static_cast<LabelId>(label), shape);
  }

  CELLFILL_STORED(column_, index_, donor_labels_, donor_row_numbers_)

 private:
  std::size_t column_ = 0;
  SimilarRows index_;
  std::vector<std::uint32_t> donor_labels_;
  std::vector<std::uint32_t> donor_row_numbers_;
};

}  // namespace
}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(SubstringNeighborPredictor, "SimilarCells")
