#include "sources/patterns/span_extractor.h"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "base/random.h"
#include "ml/conditional_logit.h"
#include "serialization/archive.h"
#include "sources/patterns/folds.h"
#include "sources/patterns/label_validation.h"
#include "sources/patterns/span_context_filter.h"
#include "sources/patterns/span_search.h"
#include "sources/patterns/span_training.h"

namespace cellfill {
namespace {

enum : std::uint8_t { kSpanProbability, kSpanLogOdds, kSeenValue };

struct SpanTrainingParameters {
  std::size_t max_span_count = 150000;  // Bounds the time; sets the number of rows.
  // The feature hashing table has a weight for every few spans, since most never change one.
  std::size_t spans_per_weight = 2;
  std::size_t min_weight_count = 1 << 14;
  std::size_t context_row_count =
      1000;  // The missing rows whose spans are compared with validation.
};
constexpr SpanTrainingParameters kSpanTraining;

// Part of the stored feature definition: the fills of saved models depend on these.
struct SpanPredictionParameters {
  double min_unseen_probability = 0.01;  // A span that equals a seen value needs no minimum.
  std::size_t max_value_count = 5;       // Lower ranks are rarely correct.
  // These map log-odds from -7 to 5 onto scores from 0 to 1.
  double log_odds_offset = 7;
  double log_odds_range = 12;
  // A span in this many other cells that is never their value is part of the ordinary vocabulary.
  std::uint32_t min_non_value_count = 3;
};
constexpr SpanPredictionParameters kSpanPrediction;

struct RowSpans {
  std::vector<Span> spans;
  std::vector<std::uint32_t> columns;  // By span.
};

RowSpans extract_row_spans(const Table& table, RowIndex row, const SpanSearch& search) {
  RowSpans row_spans;
  for (const std::size_t column : search.columns) {
    extract_spans(table[column].get_text(row), search.get_span_options(), column, *search.counts,
                  row_spans.spans);
    row_spans.columns.resize(row_spans.spans.size(), static_cast<std::uint32_t>(column));
  }
  return row_spans;
}

// A log-linear model over a row's spans and "none of them".
class SpanExtractor final : public Predictor {
 public:
  SpanExtractor() = default;
  // Has no weights. `label_hashes` has the Span::content_hash of each label.
  SpanExtractor(const TrainingData& data, SpanSearch search,
                std::span<const std::uint64_t> label_hashes,
                std::span<const RowIndex> training_rows)
      : search_(std::move(search)), field_(data.get_target_field()) {
    for (const RowIndex row : training_rows) {
      const LabelId label = data.label_ids[row];
      SeenValue& seen = seen_values_[label_hashes[label]];
      seen.label = seen.row_count++ == 0 ? label : std::min(seen.label, label);
      label_by_key_[data.get_target().get_key(row)] = label;
    }
  }

  // `value_hash` is the content hash of the row's value, and `weight_count` a power of 2.
  [[nodiscard]] SpanExample create_example(const TrainingData& data, RowIndex row,
                                           std::uint64_t value_hash,
                                           std::size_t weight_count) const {
    const RowSpans row_spans = extract_row_spans(data.table, row, search_);
    SpanExample example{.spans = compute_weight_indices(row_spans, value_hash, weight_count),
                        .fold = data.split.fold_ids[row]};
    for (std::size_t i = 0; i < example.spans.size(); ++i) {
      if (row_spans.spans[i].content_hash == value_hash)
        std::swap(example.spans[i], example.spans[example.true_span_count++]);
    }
    return example;
  }

  void set_weights(std::vector<float> weights) { weights_ = std::move(weights); }

  // From now on, proposes a new value only in a context like those of `oof_candidates`.
  void restrict_to_validated_contexts(const TrainingData& data,
                                      const CandidateBatch& oof_candidates) {
    const auto get_best_spans = [&](std::span<const RowIndex> rows, const CandidateBatch& batch) {
      std::vector<ProposedSpan> spans;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (!batch[i].empty())
          spans.push_back(describe_span(data.table, rows[i], batch[i].front()));
      }
      return spans;
    };
    const std::vector<RowIndex> missing_rows =
        Random(data.seed).sample(data.missing_rows, kSpanTraining.context_row_count);
    context_filter_ = SpanContextFilter::fit(
        get_best_spans(data.split.validation_rows, oof_candidates),
        get_best_spans(missing_rows, predict_in_chunks(*this, {data.table, missing_rows})));
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {{.name = "cut from the row", .kind = OutputKind::copied_value, .prior = 4},
            {.name = "odds of the cut", .kind = OutputKind::copied_value, .prior = 2},
            {.name = "known value in the row", .kind = OutputKind::copied_value, .prior = 1}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    CandidateBatch batch;
    for (const RowIndex row : request.rows) batch.push_back(predict_row(request.table, row));
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    const auto [column, begin, end] = std::get<TextSpan>(candidate.provenance);
    const std::string_view text = table[column].get_text(row);
    return {.source = {},
            .text = fmt::format("{} is part of this row's {}, {}",
                                quote_text(Word{begin, end}.get_text(text)),
                                table[column].get_name(), quote_text(text)),
            .rows = {}};
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return search_.columns;
  }

  void validate(const ModelShape& shape) const override {
    for (const std::size_t column : search_.columns) check_model(column < shape.schema.size());
    check_model(search_.max_word_count <= kMaxCellWordCount && search_.counts != nullptr &&
                search_.letter_case <= SpanSearch::Case::lower &&
                std::has_single_bit(weights_.size()));
    field_.validate();
    check_model(field_.is_numeric() == shape.schema[shape.target_column].is_numeric());
    if (field_.is_numeric()) return;  // Its candidates have no labels.
    for (const auto& [hash, seen] : seen_values_) check_label_id(seen.label, shape);
    for (const auto& [key, label] : label_by_key_) check_label_id(label, shape);
  }

  CELLFILL_STORED(search_, field_, seen_values_, label_by_key_, weights_, kEndOfFormat1,
                  context_filter_)

 private:
  struct SeenValue {
    LabelId label = kNoLabel;
    std::uint32_t row_count = 0;
    CELLFILL_STORED(label, row_count)
  };

  [[nodiscard]] ProposedSpan describe_span(const Table& table, RowIndex row,
                                           const Candidate& candidate) const {
    const auto [column, begin, end] = std::get<TextSpan>(candidate.provenance);
    const std::string_view cell = table[column].get_text(row);
    const Word range{begin, end};
    return {
        cell, range,
        !seen_values_.contains(search_.hash_content(range.get_text(cell))) &&
            search_.counts->count_other_cells(cell, range) >= kSpanPrediction.min_non_value_count};
  }

  // Returns each span's indices into `weights_`. `own_hash` is the content hash of a training row's
  // true value, whose frequency then excludes that row. Part of the stored feature definition.
  [[nodiscard]] std::vector<SpanWeightIndices> compute_weight_indices(
      const RowSpans& row, std::uint64_t own_hash, std::size_t weight_count) const {
    std::vector<SpanWeightIndices> indices(row.spans.size());
    std::vector<std::size_t> seen_spans;
    std::vector<std::uint32_t> frequency_buckets;
    frequency_buckets.reserve(indices.size());
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const auto seen = seen_values_.find(row.spans[i].content_hash);
      const std::uint32_t row_count =
          seen == seen_values_.end() ? 0
                                     : seen->second.row_count - (seen->first == own_hash ? 1 : 0);
      frequency_buckets.push_back((std::bit_width(row_count) + 1) / 2);
      if (row_count > 0) seen_spans.push_back(i);
    }
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const Word range = row.spans[i].byte_range;
      std::uint64_t relation = 0;  // Bits: inside, around, after, before a seen value of the cell.
      for (const std::size_t seen_index : seen_spans) {
        const Word other = row.spans[seen_index].byte_range;
        if (seen_index == i || row.columns[seen_index] != row.columns[i]) continue;
        if (other.begin <= range.begin && range.end <= other.end) {
          relation |= 1;
        } else if (range.begin <= other.begin && other.end <= range.end) {
          relation |= 2;
        } else {
          relation |= other.begin < range.begin ? 4 : 8;
        }
      }
      const std::uint64_t column = row.columns[i];
      const std::uint64_t is_seen = std::min(frequency_buckets[i], 1U);
      const std::span features(row.spans[i].features);
      std::ranges::copy(features.first<Span::kBasicFeatureCount>(), indices[i].begin());
      std::ranges::copy_backward(features.subspan<Span::kBasicFeatureCount>(), indices[i].end());
      indices[i][Span::kBasicFeatureCount] =
          combine_hashes(combine_hashes(column, 1), frequency_buckets[i]);
      indices[i][Span::kBasicFeatureCount + 1] =
          combine_hashes(combine_hashes(column, 2 + is_seen), relation);
      indices[i][Span::kBasicFeatureCount + 2] = combine_hashes(row.spans[i].features[1], is_seen);
      indices[i][Span::kBasicFeatureCount + 3] =
          combine_hashes(combine_hashes(row.spans[i].features[6], is_seen), relation & 3);
      for (std::uint32_t& weight_index : indices[i]) weight_index &= weight_count - 1;
    }
    return indices;
  }

  [[nodiscard]] std::vector<double> predict_probabilities(
      std::span<const SpanWeightIndices> spans) const {
    const std::size_t unused_count =
        search_.uses_all_features ? 0 : Span::kFeatureCount - Span::kBasicFeatureCount;
    std::vector<double> scores;
    scores.reserve(spans.size());
    for (const SpanWeightIndices& span : spans) {
      float score = 0;
      for (const std::uint32_t weight_index : std::span(span).first(span.size() - unused_count))
        score += weights_[weight_index];
      scores.push_back(score);
    }
    apply_softmax_with_outside_option(scores);
    return scores;
  }

  [[nodiscard]] CandidateList predict_row(const Table& table, RowIndex row) const {
    const RowSpans row_spans = extract_row_spans(table, row, search_);
    const std::vector<double> probabilities =
        predict_probabilities(compute_weight_indices(row_spans, 0, weights_.size()));
    std::vector<SparseEntry> ranked;  // Each value's most probable span and total probability.
    for (std::uint32_t i = 0; i < probabilities.size(); ++i) {
      const bool is_seen = seen_values_.contains(row_spans.spans[i].content_hash);
      if (probabilities[i] < kSpanPrediction.min_unseen_probability && !is_seen) continue;
      const auto duplicate = std::ranges::find(
          ranked, row_spans.spans[i].content_hash,
          [&](const SparseEntry& other) { return row_spans.spans[other.index].content_hash; });
      SparseEntry& entry = duplicate == ranked.end() ? ranked.emplace_back(i, 0) : *duplicate;
      if (probabilities[i] > probabilities[entry.index]) entry.index = i;
      entry.value += static_cast<float>(probabilities[i]);
    }
    keep_top_k(ranked, kSpanPrediction.max_value_count, has_greater_weight);

    CandidateList candidates;
    for (const auto [i, score] : ranked) {
      const Word range = row_spans.spans[i].byte_range;
      Candidate candidate{.output_index = kSpanProbability,
                          .score = score,
                          .provenance = TextSpan{row_spans.columns[i], range.begin, range.end}};
      const std::string_view text = range.get_text(table[row_spans.columns[i]].get_text(row));
      const auto seen = seen_values_.find(row_spans.spans[i].content_hash);
      if (seen == seen_values_.end() && context_filter_.can_reject() &&
          !context_filter_.is_validated(describe_span(table, row, candidate)))
        continue;
      if (field_.is_numeric()) {
        candidate.number = field_.parse(text);
        if (std::isnan(candidate.number)) continue;
      } else if (seen != seen_values_.end()) {
        const auto exact_match = label_by_key_.find(field_.hash_value(text));
        candidate.label =
            exact_match == label_by_key_.end() ? seen->second.label : exact_match->second;
      } else {
        candidate.text = search_.format_value(text);
      }
      candidates.push_back(candidate);
      candidate.output_index = kSpanLogOdds;
      candidate.score = static_cast<float>(std::max(
          0.0, (logit(score) + kSpanPrediction.log_odds_offset) / kSpanPrediction.log_odds_range));
      candidates.push_back(candidate);
      candidate.output_index = kSeenValue;
      candidate.score = 1;
      if (seen != seen_values_.end()) candidates.push_back(candidate);
    }
    return candidates;
  }

  SpanSearch search_;
  Field field_;
  HashMap<SeenValue> seen_values_;  // By Span::content_hash.
  HashMap<LabelId> label_by_key_;   // By ValueHash, for the exact spelling.
  std::vector<float> weights_;      // A feature hashing table, whose size is a power of 2.
  SpanContextFilter context_filter_;
};

}  // namespace

std::optional<FitResult> fit_span_extractor(const TrainingData& data) {
  const auto has_text = [&](const Column& column) {
    return &column != &data.get_target() && !column.get_field().is_numeric();
  };
  if (std::ranges::none_of(data.table.columns, has_text)) return std::nullopt;
  const SpanSearch search = plan_span_search(data);
  if (search.columns.empty()) return std::nullopt;
  std::vector<std::uint64_t> label_hashes;
  for (LabelId label = 0; label < std::ssize(data.labels); ++label)
    label_hashes.push_back(search.hash_content(data.labels[label].text));

  const auto extractor =
      std::make_shared<SpanExtractor>(data, search, label_hashes, data.observed_rows);
  const std::vector<RowIndex> rows = Random(data.seed).sample(
      data.observed_rows, kSpanTraining.max_span_count / search.spans_per_row);
  const std::size_t weight_count =
      std::bit_floor(std::max(kSpanTraining.min_weight_count,
                              rows.size() * search.spans_per_row / kSpanTraining.spans_per_weight));
  std::vector<std::vector<float>> weights = fit_span_weights(
      {.example_count = rows.size(),
       .create_example =
           [&](std::size_t i) {
             return extractor->create_example(data, rows[i], label_hashes[data.label_ids[rows[i]]],
                                              weight_count);
           },
       .weight_count = weight_count,
       .fold_count = data.split.fold_count,
       .seed = data.seed});
  extractor->set_weights(std::move(weights[0]));
  CandidateBatch oof_candidates =
      predict_out_of_fold(data.split, [&](int fold, std::span<const RowIndex> fold_rows) {
        SpanExtractor fold_extractor(data, search, label_hashes, data.get_training_rows(fold));
        fold_extractor.set_weights(std::move(weights[fold + 1]));
        return predict_in_chunks(fold_extractor, {data.table, fold_rows});
      });
  extractor->restrict_to_validated_contexts(data, oof_candidates);
  return FitResult{extractor, std::move(oof_candidates)};
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(SpanExtractor, "SpanPicker")
