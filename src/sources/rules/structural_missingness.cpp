// Models of format 1 store their missingness rules as this predictor. It is only loaded, never
// fitted.
#include <fmt/format.h>

#include <algorithm>

#include "predictor/predictor.h"
#include "serialization/archive.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

class StructuralMissingnessPredictor final : public Predictor {
 public:
  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "not applicable",
             .kind = OutputKind::no_value,
             .constraint = Constraint::not_applicable},
            {.name = "no row of its kind has a value",
             .kind = OutputKind::no_value,
             .constraint = Constraint::unobserved_group}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch(request.rows.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto gate = std::ranges::find_if(gates_, [&](const GateValue& value) {
        return request.table[value.column].get_key(request.rows[i]) == value.key;
      });
      if (gate == gates_.end()) continue;
      batch[i].push_back(
          {.output_index = gate->is_not_applicable ? 0U : 1U,
           .provenance = RuleSupport{static_cast<std::uint32_t>(gate - gates_.begin())}});
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    const GateValue& gate = gates_[std::get<RuleSupport>(candidate.provenance).rule_index];
    return {.text = fmt::format("{} is empty in {} of the {} rows where {} is {}",
                                truncate_for_display(table[target_column_].get_name()),
                                gate.missing_count, gate.missing_count + gate.observed_count,
                                truncate_for_display(table[gate.column].get_name()),
                                quote_text(table[gate.column].get_text(row)))};
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    std::vector<std::size_t> columns;
    for (const GateValue& gate : gates_) columns.push_back(gate.column);
    return columns;
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column);
  }
  CELLFILL_STORED(target_column_, gates_)

 private:
  struct GateValue {
    std::size_t column = 0;
    ValueHash key = 0;
    bool is_not_applicable = false;
    std::uint32_t missing_count = 0;
    std::uint32_t observed_count = 0;
    CELLFILL_STORED(column, key, is_not_applicable, missing_count, observed_count)
  };

  std::size_t target_column_ = 0;
  std::vector<GateValue> gates_;
};

}  // namespace
}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(StructuralMissingnessPredictor, "Applicability")
