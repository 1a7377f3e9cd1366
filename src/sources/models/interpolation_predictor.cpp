#include "sources/models/interpolation_predictor.h"

#include <fmt/format.h>

#include "serialization/archive.h"
#include "table/row_order.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Part of the stored feature definition: saved ensemble weights depend on these values.
struct InterpolationParameters {
  std::size_t window_cell_count = 8;  // On each side of the row.
  double window_vote_weight = 0.25;   // It scales a unanimous window's score to about 2.
  float min_window_score = 0.15F;     // Discards a value that only one distant cell has.
  // The standard error has a random-walk term, which grows with the distance, and a term for the
  // difference between the two neighbors.
  double random_walk_error_scale = 0.4;
  double difference_error_scale = 0.25;
  double extrapolation_step_count = 3;  // The assumed difference if there is only one neighbor.
};
constexpr InterpolationParameters kInterpolation;

class InterpolationPredictor final : public Predictor {
 public:
  InterpolationPredictor() = default;
  explicit InterpolationPredictor(const TrainingData& data) : target_column_(data.target_column) {
    if (!data.get_target_field().is_numeric()) return;
    const Column& column = data.get_target();
    const std::vector<RowIndex>& rows = data.observed_rows;
    double sum_of_squares = 0;
    for (std::size_t i = 1; i < rows.size(); ++i)
      sum_of_squares += square(column.get_number(rows[i]) - column.get_number(rows[i - 1]));
    rms_step_ = std::sqrt(divide_or_zero(sum_of_squares, rows.size()));
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "same value on both sides", .prior = 2},
            {.name = "value above", .prior = 1},
            {.name = "value below", .prior = 1},
            {.name = "values nearby", .prior = 1},
            {.name = "line between the neighbours", .kind = OutputKind::point_estimate}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    const RowOrder order = create_row_order(request.table, target_column_, request.mask);
    const bool is_numeric = request.table[target_column_].get_field().is_numeric();
    CandidateBatch batch;
    for (const RowIndex row : request.rows)
      batch.push_back(is_numeric ? interpolate_number(order, row) : collect_votes(order, row));
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    const Column& column = table[target_column_];
    if (candidate.output_index == kWindow)
      return {.text = "the rows nearby often have " + quote_text(value)};
    const AdjacentObservations adjacent(create_row_order(table, target_column_), column, row);
    Evidence evidence;
    for (const auto& [neighbor, direction_name] :
         {std::pair(adjacent.previous_row, "above"), std::pair(adjacent.next_row, "below")}) {
      if (!neighbor || (candidate.output_index != kLinear &&
                        column.get_key(*neighbor) != column.get_field().hash_value(value)))
        continue;
      evidence.text += fmt::format(
          "{} {} is {}", evidence.rows.empty() ? "the nearest known cell" : ", and the one",
          direction_name, quote_text(column.get_text(*neighbor)));
      evidence.rows.push_back(table.row_numbers[*neighbor]);
    }
    return evidence;
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column);
  }

  CELLFILL_STORED(target_column_, rms_step_)

 private:
  enum OutputIndex : std::uint8_t { kBothSides, kPrevious, kNext, kWindow, kLinear };

  [[nodiscard]] CandidateList interpolate_number(const RowOrder& order, RowIndex row) const {
    const Column& column = order.table[target_column_];
    const AdjacentObservations adjacent(order, column, row);
    const double number =
        adjacent.interpolate([&](RowIndex other) { return column.get_number(other); });
    if (std::isnan(number)) return {};
    const double difference =
        adjacent.previous_row && adjacent.next_row
            ? column.get_number(*adjacent.next_row) - column.get_number(*adjacent.previous_row)
            : kInterpolation.extrapolation_step_count * rms_step_;
    const double error = std::hypot(
        kInterpolation.random_walk_error_scale * rms_step_ * std::sqrt(adjacent.min_distance),
        kInterpolation.difference_error_scale * difference);
    return {{.output_index = kLinear, .score = static_cast<float>(error), .number = number}};
  }

  [[nodiscard]] CandidateList collect_votes(const RowOrder& order, RowIndex row) const {
    const Column& column = order.table[target_column_];
    CandidateList candidates;
    std::vector<std::pair<OutputIndex, ValueHash>> candidate_keys;  // One for each candidate.
    const auto add_vote = [&](OutputIndex output_index, RowIndex neighbor, double score) {
      const std::pair key(output_index, column.get_key(neighbor));
      const std::size_t index = std::ranges::find(candidate_keys, key) - candidate_keys.begin();
      if (index == candidates.size()) {
        candidate_keys.push_back(key);
        candidates.push_back(
            {.output_index = output_index, .text = std::string(column.get_text(neighbor))});
      }
      candidates[index].score += static_cast<float>(score);
    };
    std::optional<ValueHash> previous_key;
    for (const Direction direction : kDirections) {
      NeighborRowCursor cursor(order, row, direction);
      for (std::size_t i = 0;
           i < kInterpolation.window_cell_count && cursor.advance_to_visible(column); ++i) {
        const RowIndex neighbor = cursor.get_row();
        add_vote(kWindow, neighbor,
                 kInterpolation.window_vote_weight / std::sqrt(cursor.get_distance() + 1));
        if (i > 0) continue;
        add_vote(direction == Direction::forward ? kNext : kPrevious, neighbor,
                 1 / std::sqrt(cursor.get_distance()));
        if (previous_key == column.get_key(neighbor)) add_vote(kBothSides, neighbor, 1);
        previous_key = column.get_key(neighbor);
      }
    }
    std::erase_if(candidates, [](const Candidate& candidate) {
      return candidate.output_index == kWindow && candidate.score < kInterpolation.min_window_score;
    });
    return candidates;
  }

  std::size_t target_column_ = 0;
  double rms_step_ = 0;  // The root mean square difference between consecutive observed numbers.
};

}  // namespace

FitResult fit_interpolation_predictor(const TrainingData& data) {
  return validate_with_mask(data, std::make_shared<const InterpolationPredictor>(data));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(InterpolationPredictor, "AdjacentRows")
