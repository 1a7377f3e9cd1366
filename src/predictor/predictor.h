#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cellfill/results.h"
#include "predictor/candidate.h"
#include "table/row_order.h"

namespace cellfill {

class LlmSession;

// A cell that the earlier stages could not resolve.
struct UncertainCell {
  RowIndex row;
  std::string best_guess{};              // The earlier stages', or else the mode or the median.
  std::vector<std::string> shortlist{};  // Their plausible values, most probable first.
};

// The cells of the target column for which candidates are requested.
struct PredictionRequest {
  const Table& table;  // It has the schema that the predictor was trained on.
  std::span<const RowIndex> rows;
  // The other rows whose target cell each row must not read. Empty except during validation.
  ValidationMask mask{};
  // These two are set only for a predictor with a per-call cost. There is one cell for each row.
  std::span<const UncertainCell> uncertain_cells{};
  LlmSession* llm_session = nullptr;

  // The same request for `count` of its rows.
  [[nodiscard]] PredictionRequest get_slice(std::size_t offset, std::size_t count) const {
    return {table, rows.subspan(offset, count), mask,
            uncertain_cells.empty() ? uncertain_cells : uncertain_cells.subspan(offset, count),
            llm_session};
  }
};

// The sizes against which the indices of a loaded predictor are checked.
struct ModelShape {
  const Schema& schema;
  std::size_t target_column;
  std::size_t label_count;  // Of the target column.
};

// Whether a lookup finds one row's key. The views are valid as long as the predictor.
struct KeyMatch {
  enum class Status : std::uint8_t { matched, ambiguous, absent, blank };  // Best first.

  Status status = Status::absent;
  std::string_view table;  // The predictor's most reliable one.
  std::string_view key;    // Its columns, such as `customer_id = id`.
};

// What a source has learned about one column. Immutable, so threads may share it. It keeps no
// reference to its training data. A new class is registered with CELLFILL_STORED_PREDICTOR.
class Predictor {
 public:
  virtual ~Predictor() = default;

  [[nodiscard]] virtual std::vector<OutputSpec> get_output_specs() const = 0;

  // Returns one list for each requested row. It never depends on the row's own target cell, on a
  // cell that the request masks, or on which other rows are requested.
  [[nodiscard]] virtual CandidateBatch predict_candidates(
      const PredictionRequest& request) const = 0;

  // The evidence for one of its candidates, whose formatted value is `value`. The text is empty if
  // there is nothing to show.
  [[nodiscard]] virtual Evidence explain_candidate(const Table& table, RowIndex row,
                                                   const Candidate& candidate,
                                                   std::string_view value) const = 0;

  // Throws CorruptModelError unless every stored size and index is safe to predict with.
  virtual void validate(const ModelShape& shape) const = 0;

  // If true, it is called only for uncertain cells, and only in a run with an LLM session.
  [[nodiscard]] virtual bool has_per_call_cost() const { return false; }

  // The columns, besides the target, of which it retains values or statistics that reveal them.
  [[nodiscard]] virtual std::vector<std::size_t> get_retained_columns() const { return {}; }

  // Only a lookup by key returns a value.
  [[nodiscard]] virtual std::optional<KeyMatch> match_key(const Table& /*table*/,
                                                          RowIndex /*row*/) const {
    return std::nullopt;
  }
  // For a target without observed cells: every text that it can output, so that a type can be
  // inferred.
  [[nodiscard]] virtual std::vector<std::string> list_output_texts() const { return {}; }
};

// Splits the request into chunks and predicts them in parallel.
CandidateBatch predict_in_chunks(const Predictor& predictor, const PredictionRequest& request);

// Returns the predictor's first point estimate for each row, or NaN.
std::vector<float> predict_estimates(const Predictor& predictor, const PredictionRequest& request);

}  // namespace cellfill
