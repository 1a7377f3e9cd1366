#include "sources/models/cycle_predictor.h"

#include <fmt/format.h>

#include <map>

#include "serialization/archive.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct CycleParameters {
  std::size_t max_period = kMaxRowDistance / 2;
  std::size_t period_sample_count = 200;  // Enough to tell a rate of agreement within 0.1.
  std::size_t min_pair_count = 20;
  // An order must remove this fraction of the errors of copying the adjacent row or the mode.
  double min_error_reduction = 0.4;
  double period_rate_margin = 0.03;  // A multiple of the period must beat it by this much.
  std::uint32_t min_transition_count = 2;
};
constexpr CycleParameters kCycle;

// Part of the stored feature definition.
constexpr std::size_t kMaxChainLength = 8;  // In rows, from the nearest observed cell.
constexpr std::size_t kMaxPeriodCount = 4;

// The most frequent value in the row after, or before, a row with some value.
struct Transition {
  ValueHash key = 0;
  LabelId label = kNoLabel;
  float share = 0;

  CELLFILL_STORED(key, label, share)
};
using TransitionTables = std::array<HashMap<Transition>, 2>;  // By the side of the observed cell.

bool are_rows_apart(const Table& table, RowIndex row, std::size_t distance) {
  return row + distance < table.get_row_count() &&
         table.positions[row + distance] - table.positions[row] == distance;
}

// The fraction of the sampled observed cells that equal the observed cell `distance` rows below.
double measure_agreement(const TrainingData& data, std::size_t distance) {
  std::size_t pair_count = 0;
  std::size_t match_count = 0;
  const std::vector<RowIndex>& rows = data.observed_rows;
  const std::size_t sample_count = std::min(rows.size(), kCycle.period_sample_count);
  for (std::size_t i = 0; i < sample_count; ++i) {
    const RowIndex row = rows[i * rows.size() / sample_count];
    if (!are_rows_apart(data.table, row, distance)) continue;
    pair_count += data.label_ids[row + distance] != kNoLabel ? 1 : 0;
    match_count += data.label_ids[row + distance] == data.label_ids[row] ? 1 : 0;
  }
  return pair_count < kCycle.min_pair_count ? 0 : divide_or_zero(match_count, pair_count);
}

// 0 if no period reaches `min_rate`.
std::size_t find_period(const TrainingData& data, double min_rate) {
  std::size_t best_period = 0;
  for (std::size_t period = 2; period <= kCycle.max_period && min_rate < 1; ++period) {
    const double rate = measure_agreement(data, period);
    if (rate <= min_rate) continue;
    best_period = period;
    min_rate = rate + kCycle.period_rate_margin;
  }
  return best_period;
}

// Also returns the fraction of adjacent pairs that the tables predict from the other pairs.
std::pair<TransitionTables, double> count_transitions(const TrainingData& data,
                                                      std::span<const RowIndex> rows) {
  HashMap<std::uint32_t> pair_counts;
  std::size_t total_count = 0;
  for (std::size_t i = 0; i + 1 < rows.size(); ++i) {
    if (rows[i + 1] != rows[i] + 1 || !are_rows_apart(data.table, rows[i], 1)) continue;
    ++pair_counts[combine_hashes(data.label_ids[rows[i]], data.label_ids[rows[i + 1]])];
    ++total_count;
  }
  TransitionTables tables;
  double predicted_count = 0;
  for (std::size_t side = 0; side < tables.size(); ++side) {
    std::vector<std::pair<std::uint32_t, LabelId>> best(data.labels.size());
    std::vector<std::uint32_t> totals(data.labels.size());
    for (std::size_t i = 0; i + 1 < rows.size(); ++i) {
      if (rows[i + 1] != rows[i] + 1 || !are_rows_apart(data.table, rows[i], 1)) continue;
      const std::array labels{data.label_ids[rows[i]], data.label_ids[rows[i + 1]]};
      ++totals[labels[side]];
      best[labels[side]] =
          std::max(best[labels[side]],
                   {pair_counts[combine_hashes(labels[0], labels[1])], labels[1 - side]});
    }
    for (LabelId label = 0; label < std::ssize(best); ++label) {
      const auto [count, next] = best[label];
      if (count < kCycle.min_transition_count) continue;
      tables[side][data.labels[label].key] = {data.labels[next].key, next,
                                              static_cast<float>(count / (totals[label] + 0.5))};
      predicted_count += (count - 1) / 2.0;
    }
  }
  return {std::move(tables),
          total_count < kCycle.min_pair_count ? 0 : divide_or_zero(predicted_count, total_count)};
}

class CyclePredictor final : public Predictor {
 public:
  CyclePredictor() = default;
  CyclePredictor(const TrainingData& data, std::size_t period, TransitionTables transitions)
      : target_column_(data.target_column), period_(period), transitions_(std::move(transitions)) {
    for (LabelId label = 0; label < std::ssize(data.labels); ++label)
      levels_.push_back(data.labels[label].number);
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "usual successor of the value above", .prior = 3},
            {.name = "usual predecessor of the value below", .prior = 3},
            {.name = "value one period above", .prior = 3},
            {.name = "value one period below", .prior = 3},
            {.name = "recurring order", .kind = OutputKind::point_estimate}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    const RowOrder order{request.table, request.mask};
    CandidateBatch batch;
    for (const RowIndex row : request.rows) {
      CandidateList& candidates = batch.emplace_back();
      for (const Direction direction : kDirections) {
        follow_transitions(order, row, direction, candidates);
        copy_period(order, row, direction, candidates);
      }
      if (!candidates.empty() && request.table[target_column_].get_field().is_numeric())
        candidates.push_back(average_candidates(candidates));
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& /*table*/, RowIndex /*row*/,
                                           const Candidate& candidate,
                                           std::string_view value) const override {
    const bool is_periodic =
        candidate.output_index == kPeriod || candidate.output_index == kPeriod + 1;
    return {.text = is_periodic
                        ? fmt::format("the values repeat every {} rows", period_)
                        : fmt::format("the values recur in one order, which leads to {} here",
                                      quote_text(value)),
            .rows = candidate.get_donor_row_numbers()};
  }

  void validate(const ModelShape& shape) const override {
    check_model(target_column_ == shape.target_column && levels_.size() == shape.label_count);
    for (const HashMap<Transition>& table : transitions_) {
      for (const auto& [key, transition] : table)
        check_model(static_cast<std::size_t>(transition.label) < levels_.size());
    }
  }

  CELLFILL_STORED(target_column_, period_, transitions_, levels_)

 private:
  // The first two have an output for each direction.
  enum OutputIndex : std::uint8_t { kTransition = 0, kPeriod = 2, kEstimate = 4 };

  static DonorRows cite_row(const Table& table, RowIndex row) {
    DonorRows rows;
    rows.add_row(table.row_numbers[row]);
    return rows;
  }

  void follow_transitions(const RowOrder& order, RowIndex row, Direction direction,
                          CandidateList& candidates) const {
    const Column& column = order.table[target_column_];
    const HashMap<Transition>& table = transitions_.at(std::to_underlying(direction));
    NeighborRowCursor cursor(order, row, direction);
    if (table.empty() || !cursor.advance_to_visible(column) ||
        cursor.get_distance() > kMaxChainLength)
      return;
    Transition current{.key = column.get_key(cursor.get_row()), .share = 1};
    for (auto count = static_cast<std::size_t>(cursor.get_distance()); count > 0; --count) {
      const auto entry = table.find(current.key);
      if (entry == table.end()) return;
      current = {entry->second.key, entry->second.label, current.share * entry->second.share};
    }
    candidates.push_back(
        {.output_index = std::uint32_t{kTransition} + std::to_underlying(direction),
         .score = current.share,
         .label = current.label,
         .number = levels_[current.label],
         .provenance = cite_row(order.table, cursor.get_row())});
  }

  void copy_period(const RowOrder& order, RowIndex row, Direction direction,
                   CandidateList& candidates) const {
    const Column& column = order.table[target_column_];
    for (NeighborRowCursor cursor(order, row, direction); period_ > 0 && cursor.advance();) {
      const auto distance = static_cast<std::size_t>(cursor.get_distance());
      if (distance > kMaxPeriodCount * period_) return;
      if (distance % period_ != 0 || !cursor.is_visible(column)) continue;
      candidates.push_back(
          {.output_index = std::uint32_t{kPeriod} + std::to_underlying(direction),
           .score = static_cast<float>(1 / std::sqrt(divide_or_zero(distance, period_))),
           .number = column.get_number(cursor.get_row()),
           .text = std::string(column.get_text(cursor.get_row())),
           .provenance = cite_row(order.table, cursor.get_row())});
      return;
    }
  }

  static Candidate average_candidates(const CandidateList& candidates) {
    double total = 0;
    double mean = 0;
    double variance = 0;
    for (const Candidate& candidate : candidates) total += candidate.score;
    for (const Candidate& candidate : candidates)
      mean += candidate.score / total * candidate.number;
    for (const Candidate& candidate : candidates)
      variance += candidate.score / total * square(candidate.number - mean);
    return {.output_index = kEstimate,
            .score = static_cast<float>(std::sqrt(variance)),
            .number = mean,
            .provenance = candidates[0].provenance};
  }

  std::size_t target_column_ = 0;
  std::size_t period_ = 0;  // In rows. 0 if there is none.
  TransitionTables transitions_;
  std::vector<double> levels_;  // By label.
};

}  // namespace

std::optional<FitResult> fit_cycle_predictor(const TrainingData& data) {
  if (!data.use_order || data.labels.size() < 2 ||
      2 * data.labels.size() > data.observed_rows.size())
    return std::nullopt;
  const double mode_rate = divide_or_zero(data.labels[0].count, data.labels.get_total_count());
  const double min_rate =
      std::lerp(std::max(mode_rate, measure_agreement(data, 1)), 1.0, kCycle.min_error_reduction);
  const std::size_t period = find_period(data, min_rate);
  constexpr std::size_t max_tested_row_count = 5000;
  const auto tested_rows = std::span(data.observed_rows)
                               .first(std::min(max_tested_row_count, data.observed_rows.size()));
  const bool has_transitions = count_transitions(data, tested_rows).second > min_rate;
  if (period == 0 && !has_transitions) return std::nullopt;
  const auto fit = [&](std::span<const RowIndex> rows) {
    return std::make_shared<const CyclePredictor>(
        data, period, has_transitions ? count_transitions(data, rows).first : TransitionTables());
  };
  // Each fold is predicted by tables without its cells, and under the split's mask.
  FitResult result{fit(data.observed_rows), CandidateBatch(data.split.validation_rows.size())};
  for (int fold = 0; fold < data.split.fold_count; ++fold) {
    const auto predictor = fit(data.get_training_rows(fold));
    for (const auto& [i, row] : std::views::enumerate(data.split.validation_rows)) {
      if (data.split.fold_ids[row] != fold) continue;
      result.oof_candidates[i] = std::move(
          predictor->predict_candidates({data.table, {&row, 1}, data.split.get_mask()})[0]);
    }
  }
  return result;
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(CyclePredictor, "Cycle")
