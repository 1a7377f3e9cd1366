#include "sources/rules/arithmetic_sequence.h"

#include <fmt/format.h>

#include <algorithm>

#include "serialization/archive.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct SequenceParameters {
  std::size_t tested_row_count = 300;
  std::size_t max_group_column_count = 11;
  double min_match_fraction = 0.7;  // Allows for restarts and skipped values.
  // A sequence is rejected early if fewer than a fifth of its first steps are equal.
  std::size_t probe_step_count = 20;
  std::ptrdiff_t min_equal_probe_count = 4;
};
constexpr SequenceParameters kSequence;

struct Sequence {
  std::optional<std::size_t> group_column;
  bool is_monthly = false;
  double step = 0;  // In months if is_monthly.

  [[nodiscard]] double advance_value(double value, double step_count) const {
    return is_monthly ? add_months(value, static_cast<int>(step * step_count))
                      : value + (step * step_count);
  }
  [[nodiscard]] bool is_match(double start, double step_count, double end) const {
    return std::abs(advance_value(start, step_count) - end) <= 1e-6 * std::abs(step);
  }
  // The result is a view of this object.
  [[nodiscard]] RowOrder get_row_order(const Table& table, ValidationMask mask) const {
    return {table, mask,
            group_column ? std::span(&*group_column, 1) : std::span<const std::size_t>()};
  }
  CELLFILL_STORED(group_column, is_monthly, step)
};

// The nearest visible number of the same sequence.
struct SequenceNeighbor {
  RowIndex row;
  double step_count;  // Negative if it precedes the start row.
};
std::optional<SequenceNeighbor> find_sequence_neighbor(const RowOrder& order, const Column& target,
                                                       RowIndex row, Direction direction) {
  for (NeighborRowCursor cursor(order, row, direction); cursor.advance_to_visible(target);) {
    if (std::isnan(target.get_number(cursor.get_row()))) continue;
    const auto step_count = static_cast<double>(cursor.get_step_count());
    return SequenceNeighbor{cursor.get_row(),
                            direction == Direction::forward ? step_count : -step_count};
  }
  return std::nullopt;
}

// Sets the sequence's step to the median one, and returns the fraction of tested rows that match
// it.
double fit_sequence_step(const TrainingData& data, Sequence& sequence) {
  const Column& target = data.get_target();
  const RowOrder order = sequence.get_row_order(data.table, {});
  struct Interval {
    double start, step_count, end;
  };
  std::vector<Interval> intervals;
  std::vector<double> steps;
  const std::size_t tested_count = std::min(kSequence.tested_row_count, data.observed_rows.size());
  for (std::size_t i = 0; i < tested_count; ++i) {
    const RowIndex row = data.observed_rows[i * data.observed_rows.size() / tested_count];
    const auto next = find_sequence_neighbor(order, target, row, Direction::forward);
    if (!next || std::isnan(target.get_number(row))) continue;
    const auto [start, step_count, end] = intervals.emplace_back(
        target.get_number(row), next->step_count, target.get_number(next->row));
    steps.push_back(
        (sequence.is_monthly ? get_month_index(end) - get_month_index(start) : end - start) /
        step_count);
    if (steps.size() != kSequence.probe_step_count) continue;
    sequence.step = compute_quantile(steps, 0.5);
    // Decimal steps differ by their rounding errors.
    if (std::ranges::count_if(steps, [&](double step) {
          return std::abs(step - sequence.step) <= 1e-6 * std::abs(sequence.step);
        }) < kSequence.min_equal_probe_count)
      return 0;
  }
  sequence.step = compute_quantile(steps, 0.5);
  if (intervals.size() < 3 || sequence.step == 0) return 0;
  const auto match_count = std::ranges::count_if(intervals, [&](const Interval& interval) {
    return sequence.is_match(interval.start, interval.step_count, interval.end);
  });
  return divide_or_zero(match_count, std::max(intervals.size(), tested_count / 2));
}

class ArithmeticSequencePredictor final : public Predictor {
 public:
  ArithmeticSequencePredictor() = default;
  ArithmeticSequencePredictor(std::size_t target_column, Sequence sequence)
      : target_column_(target_column), sequence_(sequence) {}

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "hole in a series", .kind = OutputKind::copied_value, .prior = 8},
            {.name = "end of a series", .kind = OutputKind::copied_value, .prior = 4.5}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    const RowOrder order = sequence_.get_row_order(request.table, request.mask);
    CandidateBatch batch;
    for (const RowIndex row : request.rows) batch.push_back(predict_cell(order, row));
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex /*row*/,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    const Field& field = table[target_column_].get_field();
    const double magnitude = std::abs(sequence_.step);
    std::string step =
        field.is_numeric() ? field.format_difference(magnitude) : fmt::format("{:g}", magnitude);
    if (sequence_.is_monthly)
      step = fmt::format("{} month{}", magnitude, magnitude == 1 ? "" : "s");
    Evidence evidence{
        .text = fmt::format("{} {} by {} from row to row", truncate_for_display(field.name),
                            sequence_.step > 0 ? "rises" : "falls", step),
        .rows = candidate.get_donor_row_numbers()};
    if (sequence_.group_column)
      evidence.text +=
          " of the same " + truncate_for_display(table[*sequence_.group_column].get_name());
    return evidence;
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column &&
                sequence_.group_column.value_or(0) < shape.schema.size());
  }

  CELLFILL_STORED(target_column_, sequence_)

 private:
  enum Output : std::uint8_t { kInterpolated, kExtrapolated };

  [[nodiscard]] CandidateList predict_cell(const RowOrder& order, RowIndex row) const {
    const Column& target = order.table[target_column_];
    Candidate candidate{.output_index = kExtrapolated, .score = 1};
    DonorRows donors;
    for (const Direction direction : kDirections) {
      const auto neighbor = find_sequence_neighbor(order, target, row, direction);
      if (!neighbor) continue;
      const double value =
          sequence_.advance_value(target.get_number(neighbor->row), -neighbor->step_count);
      donors.add_row(order.table.row_numbers[neighbor->row]);
      if (std::isnan(candidate.number)) {
        candidate.number = value;
      } else if (sequence_.is_match(value, 0, candidate.number)) {
        candidate.output_index = kInterpolated;
      } else {
        return {};  // The sequence restarts here, and either side may be correct.
      }
    }
    if (std::isnan(candidate.number)) return {};
    candidate.provenance = donors;
    return {candidate};
  }

  std::size_t target_column_ = 0;
  Sequence sequence_;
};

// The columns that may identify a sequence: labels before integers, and few values before many.
std::vector<std::size_t> find_group_columns(const TrainingData& data) {
  std::vector<std::size_t> columns = data.feature_columns;
  std::erase_if(columns, [&](std::size_t index) {
    const Column& column = data.table[index];
    const Field& field = column.get_field();
    // Null keys make step counts unreliable, and most integers are not keys anyway.
    return (field.is_numeric() &&
            (field.kind != LogicalType::integer || !column.get_null_rows().empty())) ||
           3 * data.table[index].get_id_count() > data.table.get_row_count() + 3;
  });
  std::ranges::stable_sort(columns, {}, [&](std::size_t index) {
    return std::pair(data.table[index].get_field().is_numeric(), data.table[index].get_id_count());
  });
  columns.resize(std::min(columns.size(), kSequence.max_group_column_count));
  return columns;
}

}  // namespace

std::optional<FitResult> fit_arithmetic_sequence(const TrainingData& data) {
  const Field& field = data.get_target_field();
  if (!data.use_order || !field.has_numbers()) return std::nullopt;
  std::vector<std::optional<std::size_t>> group_columns{std::nullopt};
  group_columns.append_range(find_group_columns(data));

  Sequence best;
  double best_fraction = kSequence.min_match_fraction;
  for (const auto group_column : group_columns) {
    for (const bool is_monthly : {false, true}) {
      if (is_monthly && field.kind != LogicalType::date) continue;
      Sequence sequence{.group_column = group_column, .is_monthly = is_monthly};
      const double fraction = fit_sequence_step(data, sequence);
      if (fraction <= best_fraction) continue;
      best = sequence;
      best_fraction = fraction;
    }
  }
  if (best.step == 0) return std::nullopt;
  return validate_with_mask(
      data, std::make_shared<const ArithmeticSequencePredictor>(data.target_column, best));
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(ArithmeticSequencePredictor, "SeriesRule")
