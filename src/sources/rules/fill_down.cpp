#include "sources/rules/fill_down.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "serialization/archive.h"
#include "sources/rules/rule_support.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

class FillDownPredictor final : public Predictor {
 public:
  FillDownPredictor() = default;
  FillDownPredictor(const TrainingData& data, const PivotLayout& layout)
      : item_column_(layout.item_column) {
    std::vector<std::size_t> columns = layout.label_columns;
    std::erase_if(columns, [&](std::size_t column) { return column > data.target_column; });
    if (data.all_rows) {
      data.all_rows(columns, [&](const Table& table) {
        add_labels(table, make_index_range(columns.size()));
      });
    } else {
      add_labels(data.table, columns);
    }
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "label above", .kind = OutputKind::final_value}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    constexpr float confidence = 0.99F;  // The layout's evidence is at least 5 nats.
    CandidateBatch batch(request.rows.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const RowIndex row = request.rows[i];
      auto label = labels_.lower_bound(request.table.row_numbers[row]);
      const bool starts_group =
          label != labels_.end() && label->first == request.table.row_numbers[row];
      if (starts_group || label == labels_.begin() || (--label)->second.empty() ||
          request.table[item_column_].is_null(row))
        continue;
      DonorRows donors;
      donors.add_row(label->first);
      batch[i].push_back({.score = confidence, .text = label->second, .provenance = donors});
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex /*row*/,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    return {
        .text = fmt::format("the label above: each is written once, where the order of {} restarts",
                            truncate_for_display(table[item_column_].get_name())),
        .rows = candidate.get_donor_row_numbers()};
  }

  void validate(const ModelShape& shape) const override {
    check_model(item_column_ < shape.schema.size());
  }

  CELLFILL_STORED(item_column_, labels_)

 private:
  // `columns` are the outer label columns, and last the target.
  void add_labels(const Table& table, std::span<const std::size_t> columns) {
    for (RowIndex row = 0; row < table.get_row_count(); ++row) {
      if (std::ranges::any_of(columns, [&](std::size_t c) { return !table[c].is_null(row); }))
        labels_[table.row_numbers[row]] = table[columns.back()].get_text(row);
    }
  }

  std::size_t item_column_ = 0;
  // By the number of the row that starts a group. Empty if only an outer column has a label there.
  std::map<std::size_t, std::string> labels_;
};

}  // namespace

std::optional<FitResult> fit_fill_down(const TrainingData& data, const PivotLayout& layout) {
  if (!data.is_transductive || !std::ranges::contains(layout.label_columns, data.target_column))
    return std::nullopt;
  return skip_validation(data, std::make_shared<const FillDownPredictor>(data, layout));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(FillDownPredictor, "FillDown")
