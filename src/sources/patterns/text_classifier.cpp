#include "sources/patterns/text_classifier.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/parallel.h"
#include "base/random.h"
#include "ml/top_entries.h"
#include "serialization/archive.h"
#include "sources/patterns/folds.h"
#include "sources/patterns/label_validation.h"

namespace cellfill {
namespace {

enum : std::uint8_t {
  kNgramPrecision,
  kNgramSupport,
  kLinear,
  kNearestRow,
  kNeighborVote,
  kLabelName
};

struct ClassifierTrainingParameters {
  // These two bound the time and size of the linear model and the neighbor index.
  std::size_t max_column_count = 24;
  std::size_t max_row_count = 20000;
  std::size_t max_name_column_count = 2;  // Tested against the texts of the labels.
  double min_reference_gain = 0.02;       // Smaller gains are noise and must not be scaled up.
  // A weak column keeps the base weight, since several together may be predictive.
  double base_weight = 0.2;
  double gain_weight = 0.8;
  // A column is dropped if it is expensive and weak, and another column is strong.
  double expensive_ngram_count = 40;  // For each distinct cell.
  double weak_relative_gain = 0.3;
  double strong_gain = 0.5;
  // An n-gram that occurs with many labels and predicts none dominates the training time.
  std::uint32_t max_label_count = 50;
  float min_precision = 0.2F;
};
constexpr ClassifierTrainingParameters kClassifierTraining;

// Part of the stored feature definition: the fills of saved models depend on these.
struct ClassifierPredictionParameters {
  float min_precision = 0.2F;  // An n-gram with less proposes no label.
  // Lower-ranked labels are rarely correct, and each adds work for the ensemble.
  std::size_t max_label_count = 4;  // From the n-grams, and from the neighbors.
  std::size_t linear_label_count = 6;
  std::size_t neighbor_count = 10;  // Votes decay with the fourth power of the similarity.
};
constexpr ClassifierPredictionParameters kClassifierPrediction;

struct ClassifierEvidenceParameters {
  double character_ngram_discount = 0.8;  // A word is preferred, as it is easier to verify.
  double significance_level = 0.05;       // For the best of all the n-grams of a row.
  double min_fraction = 0.5;  // An n-gram or a vote is a reason only if most of its rows agree.
};
constexpr ClassifierEvidenceParameters kClassifierEvidence;

// Whether `counts` favor their top label, whose overall rate is `base_rate`, by more than the best
// of `ngram_count` random n-grams would. The first row only selects the label, so it is excluded.
bool is_significant_ngram(const LabelCounts& counts, double base_rate, std::size_t ngram_count) {
  const double hit_count = counts.top_count - 1.0;
  const double miss_count = counts.row_count - counts.top_count;
  const double precision = divide_or_zero(hit_count, hit_count + miss_count);
  if (precision <= base_rate || precision < kClassifierEvidence.min_fraction) return false;
  double log_likelihood_ratio = hit_count * std::log(precision / base_rate);
  if (miss_count > 0)
    log_likelihood_ratio += miss_count * std::log((1 - precision) / (1 - base_rate));
  return log_likelihood_ratio >
         std::log(static_cast<double>(ngram_count) / kClassifierEvidence.significance_level);
}

// Each column's weight increases with its accuracy gain over `base_rate`, that of the mode.
std::vector<double> compute_column_weights(std::span<const NgramLabelCounts> columns,
                                           const TableNgrams& ngrams, double base_rate) {
  std::vector<double> gains;
  for (const NgramLabelCounts& counts : columns) gains.push_back(counts.accuracy - base_rate);
  const double max_gain = std::max(kClassifierTraining.min_reference_gain, std::ranges::max(gains));
  std::vector<std::size_t> order = make_index_range(columns.size());
  std::erase_if(order, [&](std::size_t column) { return columns[column].feature_counts.empty(); });
  keep_top_k(order, kClassifierTraining.max_column_count,
             [&](auto a, auto b) { return std::pair(gains[b], a) < std::pair(gains[a], b); });

  std::vector<double> weights(columns.size());
  for (const std::size_t column : order) {
    const double relative_gain = std::max(0.0, gains[column] / max_gain);
    const CellFeatures& features = ngrams[column].cell_features;
    const double ngrams_per_cell = divide_or_zero(features.get_item_count(), features.size());
    if (ngrams_per_cell > kClassifierTraining.expensive_ngram_count &&
        max_gain > kClassifierTraining.strong_gain &&
        relative_gain < kClassifierTraining.weak_relative_gain)
      continue;
    weights[column] =
        kClassifierTraining.base_weight + (kClassifierTraining.gain_weight * relative_gain);
  }
  return weights;
}

// Returns at most `max_row_count` of `rows`, ascending. Rows with frequent labels are dropped
// first.
std::vector<RowIndex> sample_favoring_rare_labels(const TrainingData& data,
                                                  std::span<const RowIndex> rows) {
  std::vector<RowIndex> sample(rows.begin(), rows.end());
  if (sample.size() <= kClassifierTraining.max_row_count) return sample;
  Random random(data.seed);
  std::vector<double> priority(data.table.get_row_count());
  for (const RowIndex row : rows) {
    priority[row] = random.next_uniform() * std::sqrt(data.labels[data.label_ids[row]].count);
  }
  keep_top_k(sample, kClassifierTraining.max_row_count, [&](RowIndex a, RowIndex b) {
    return std::pair(priority[a], a) < std::pair(priority[b], b);
  });
  std::ranges::sort(sample);
  return sample;
}

SparseMatrix drop_uninformative_features(const SparseMatrix& vectors,
                                         std::span<const LabelCounts> feature_counts) {
  std::vector<std::uint8_t> is_informative;
  for (const LabelCounts& counts : feature_counts) {
    is_informative.push_back(counts.label_count <= kClassifierTraining.max_label_count ||
                                     counts.compute_precision() > kClassifierTraining.min_precision
                                 ? 1
                                 : 0);
  }
  SparseMatrix filtered;
  std::vector<SparseEntry> entries;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    entries.resize(vectors[i].size());
    std::size_t size = 0;
    for (const SparseEntry& entry : vectors[i]) {
      entries[size] = entry;
      size += is_informative[entry.index];
    }
    filtered.add_list(std::span(entries).first(size));
  }
  return filtered;
}

// Proposes the top labels of the most precise features of `vector`.
void add_ngram_candidates(SparseRow vector, std::span<const LabelCounts> feature_counts,
                          std::span<const std::uint32_t> label_counts, CandidateList& candidates) {
  constexpr std::size_t max_count = kClassifierPrediction.max_label_count;
  std::vector<SparseEntry> best_features;  // One for each label, by descending precision.
  best_features.reserve(max_count);
  for (const SparseEntry& entry : vector) {
    const LabelCounts& counts = feature_counts[entry.index];
    const SparseEntry feature{entry.index, counts.compute_precision()};
    if (feature.value <= kClassifierPrediction.min_precision) continue;
    const auto same_label =
        std::ranges::find(best_features, counts.top_label,
                          [&](SparseEntry other) { return feature_counts[other.index].top_label; });
    if (same_label != best_features.end()) {
      if (!has_greater_weight(feature, *same_label)) continue;
      best_features.erase(same_label);
    }
    insert_top_entry(best_features, feature, max_count);
  }
  // The other outputs usually fit too.
  candidates.reserve((4 * max_count) + kClassifierPrediction.linear_label_count);
  for (const auto [feature, precision] : best_features) {
    const LabelCounts& counts = feature_counts[feature];
    const auto recall =
        static_cast<float>(divide_or_zero(counts.top_count, label_counts[counts.top_label] + 1));
    candidates.push_back({.output_index = kNgramPrecision,
                          .score = precision * precision,
                          .label = counts.top_label});
    candidates.push_back(
        {.output_index = kNgramSupport, .score = precision * recall, .label = counts.top_label});
  }
}

void add_linear_candidates(SparseRow top_classes, CandidateList& candidates) {
  for (const auto [label, score] : top_classes) {
    candidates.push_back(
        {.output_index = kLinear, .score = score, .label = static_cast<LabelId>(label)});
  }
}

}  // namespace

TextClassifier::TextClassifier(const TrainingData& data, const TableNgrams& ngrams,
                               std::span<const std::size_t> columns, CandidateBatch& oof_candidates)
    : label_counts_(data.labels.size()) {
  std::vector<RowIndex> sorted_rows = data.observed_rows;
  std::ranges::stable_sort(sorted_rows, {}, [&](RowIndex row) { return data.label_ids[row]; });
  for (const RowIndex row : sorted_rows) ++label_counts_[data.label_ids[row]];
  std::vector<NgramLabelCounts> column_counts(data.table.get_column_count());
  parallel_for(columns.size(), [&](std::size_t i) {
    column_counts[columns[i]] = count_ngram_labels(data, ngrams, columns[i], sorted_rows);
  });
  const double base_rate = divide_or_zero(std::ranges::max(label_counts_), sorted_rows.size());
  vectorizer_ = RowVectorizer(ngrams, compute_column_weights(column_counts, ngrams, base_rate));
  for (const RowVectorizer::Block& block : vectorizer_.get_blocks())
    feature_counts_.append_range(column_counts[block.column].feature_counts);

  const ValidationSplit& split = data.split;
  const std::vector<RowIndex> donors = sample_favoring_rare_labels(data, data.observed_rows);
  for (const RowIndex row : donors) {
    donor_labels_.push_back(data.label_ids[row]);
    donor_row_numbers_.push_back(static_cast<std::uint32_t>(data.table.row_numbers[row]));
  }
  const std::vector<std::int8_t> donor_fold_ids = gather_fold_ids(split, donors);
  const std::vector<std::int8_t> validation_fold_ids =
      gather_fold_ids(split, split.validation_rows);
  SparseMatrix vectors = vectorizer_.encode_rows(data.table, donors, &ngrams);
  const SparseMatrix linear_vectors = drop_uninformative_features(vectors, feature_counts_);
  const SparseMatrix validation_vectors =
      vectorizer_.encode_rows(data.table, split.validation_rows, &ngrams);

  std::vector<std::vector<SparseEntry>> classes;
  SparseMatrix nearest;
  parallel_for(2, [&](std::size_t job_index) {
    if (job_index == 0) {
      linear_ = SparseClassifier({.rows = linear_vectors,
                                  .fold_ids = donor_fold_ids,
                                  .validation_rows = validation_vectors,
                                  .validation_fold_ids = validation_fold_ids,
                                  .fold_count = split.fold_count,
                                  .feature_count = vectorizer_.get_feature_count(),
                                  .seed = data.seed},
                                 donor_labels_, data.labels.size(),
                                 kClassifierPrediction.linear_label_count, classes);
      return;
    }
    neighbors_ = SparseNeighbors(std::move(vectors), vectorizer_.get_feature_count());
    nearest = neighbors_.find_nearest(validation_vectors, kClassifierPrediction.neighbor_count,
                                      validation_fold_ids, donor_fold_ids);
    fit_name_matcher(data, validation_vectors);
  });

  oof_candidates = predict_out_of_fold(split, [&](int fold, std::span<const RowIndex> /*rows*/) {
    const auto [feature_counts, label_counts] = count_without_fold(data, ngrams, sorted_rows, fold);
    std::vector<float> scores(label_counts.size());
    CandidateBatch batch;
    for (std::size_t i = 0; i < validation_fold_ids.size(); ++i) {
      if (validation_fold_ids[i] != fold) continue;
      CandidateList& candidates = batch.emplace_back();
      add_ngram_candidates(validation_vectors[i], feature_counts, label_counts, candidates);
      add_linear_candidates(classes[i], candidates);
      add_neighbor_candidates(nearest[i], candidates);
      name_matcher_.add_candidates(validation_vectors[i], label_counts, kLabelName, scores,
                                   candidates);
    }
    return batch;
  });
}

// Takes the text column with the largest weight among the few that match the labels.
void TextClassifier::fit_name_matcher(const TrainingData& data,
                                      const SparseMatrix& validation_vectors) {
  std::vector<RowVectorizer::Block> blocks = vectorizer_.get_blocks();
  std::erase_if(
      blocks, [&](const auto& block) { return data.table[block.column].get_field().is_numeric(); });
  keep_top_k(blocks, kClassifierTraining.max_name_column_count, [](const auto& a, const auto& b) {
    return std::pair(b.weight, a.column) < std::pair(a.weight, b.column);
  });
  for (std::size_t i = 0; i < blocks.size() && name_matcher_.empty(); ++i)
    name_matcher_ = LabelNameMatcher::fit(data, blocks[i], validation_vectors);
}

TextClassifier::FoldCounts TextClassifier::count_without_fold(const TrainingData& data,
                                                              const TableNgrams& ngrams,
                                                              std::vector<RowIndex> sorted_rows,
                                                              int fold) const {
  std::erase_if(sorted_rows, [&](RowIndex row) { return data.split.fold_ids[row] == fold; });
  FoldCounts counts{std::vector<LabelCounts>(feature_counts_.size()),
                    std::vector<std::uint32_t>(label_counts_.size())};
  for (const RowIndex row : sorted_rows) ++counts.label_counts[data.label_ids[row]];
  for (const RowVectorizer::Block& block : vectorizer_.get_blocks())
    add_ngram_labels(data, ngrams, block.column, sorted_rows,
                     std::span(counts.feature_counts).subspan(block.offset));
  return counts;
}

std::vector<OutputSpec> TextClassifier::get_output_specs() const {
  // A precise n-gram and a unanimous vote also occur for a new value that only resembles a label,
  // so their priors are lower than those of the outputs that grow with the similarity.
  std::vector<OutputSpec> specs{{.name = "marker", .prior = 1},
                                {.name = "marker support", .prior = 0.5},
                                {.name = "linear", .prior = 5},
                                {.name = "nearest row", .prior = 2.5},
                                {.name = "nearest rows", .prior = 0.3F}};
  if (!name_matcher_.empty()) specs.push_back({.name = "words of the value", .prior = 1});
  return specs;
}

void TextClassifier::add_neighbor_candidates(SparseRow nearest, CandidateList& candidates) const {
  const auto compute_vote = [&](float similarity) {
    return square(square(similarity / nearest[0].value));
  };
  double vote_sum = 0;
  for (const SparseEntry& donor : nearest) vote_sum += compute_vote(donor.value);
  std::vector<LabelId> proposed_labels;
  for (const auto [nearest_donor, similarity] : nearest) {
    const LabelId label = donor_labels_[nearest_donor];
    if (std::ranges::contains(proposed_labels, label)) continue;
    proposed_labels.push_back(label);
    Candidate candidate{.output_index = kNeighborVote, .label = label};
    DonorRows donors;
    for (const auto [donor, donor_similarity] : nearest) {
      if (donor_labels_[donor] != label) continue;
      candidate.score += static_cast<float>(compute_vote(donor_similarity) / vote_sum);
      donors.add_row(donor_row_numbers_[donor]);
    }
    candidate.provenance = donors;
    candidates.push_back(candidate);
    candidates.push_back(
        {.output_index = kNearestRow, .score = similarity * similarity, .label = label});
    if (proposed_labels.size() == kClassifierPrediction.max_label_count) break;
  }
}

CandidateBatch TextClassifier::predict_candidates(const PredictionRequest& request) const {
  const SparseMatrix vectors = vectorizer_.encode_rows(request.table, request.rows);
  const SparseMatrix classes =
      linear_.predict_top_classes(vectors, kClassifierPrediction.linear_label_count);
  const SparseMatrix nearest =
      neighbors_.find_nearest(vectors, kClassifierPrediction.neighbor_count);
  CandidateBatch batch(request.rows.size());
  std::vector<float> scores(label_counts_.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    add_ngram_candidates(vectors[i], feature_counts_, label_counts_, batch[i]);
    add_linear_candidates(classes[i], batch[i]);
    add_neighbor_candidates(nearest[i], batch[i]);
    name_matcher_.add_candidates(vectors[i], label_counts_, kLabelName, scores, batch[i]);
  }
  return batch;
}

Evidence TextClassifier::explain_candidate(const Table& table, RowIndex row,
                                           const Candidate& candidate,
                                           std::string_view value) const {
  Evidence evidence;
  if (candidate.output_index == kNeighborVote) {
    if (candidate.score < kClassifierEvidence.min_fraction) return evidence;
    evidence.text = fmt::format("{:.0f}% of the most similar rows have {}", 100 * candidate.score,
                                quote_text(value));
    evidence.rows = candidate.get_donor_row_numbers();
  } else if (candidate.output_index == kLabelName) {
    if (candidate.score < kClassifierEvidence.min_fraction) return evidence;
    evidence.text = fmt::format("this row contains {:.0f}% of the text of {}",
                                100 * candidate.score, quote_text(value));
  } else if (candidate.output_index != kNearestRow) {
    double max_importance = 0;
    const double base_rate = divide_or_zero(
        label_counts_[candidate.label], std::ranges::fold_left(label_counts_, 0UZ, std::plus()));
    const auto descriptions = vectorizer_.describe_features(table, row);
    for (const RowVectorizer::FeatureDescription& description : descriptions) {
      const LabelCounts& counts = feature_counts_[description.feature];
      const double importance =
          counts.compute_precision() * (description.form == Ngram::Form::letters
                                            ? kClassifierEvidence.character_ngram_discount
                                            : 1);
      if (counts.top_label != candidate.label || importance <= max_importance ||
          !is_significant_ngram(counts, base_rate, descriptions.size()))
        continue;
      max_importance = importance;
      evidence.text = fmt::format("{}, as in {} of {} {} rows and {} of the others",
                                  description.format_text(table, row), counts.top_count,
                                  label_counts_[counts.top_label], quote_text(value),
                                  counts.row_count == counts.top_count
                                      ? "none"
                                      : std::to_string(counts.row_count - counts.top_count));
    }
  }
  return evidence;
}

void TextClassifier::validate(const ModelShape& shape) const {
  vectorizer_.validate(shape.schema.size());
  const std::size_t feature_count = vectorizer_.get_feature_count();
  check_model(feature_counts_.size() == feature_count &&
              label_counts_.size() == shape.label_count &&
              donor_row_numbers_.size() == donor_labels_.size());
  for (const LabelCounts& counts : feature_counts_) {
    // A feature that no training row has is never used, and has no label.
    if (counts.top_count > 0) check_label_id(counts.top_label, shape);
  }
  for (const LabelId label : donor_labels_) check_label_id(label, shape);
  name_matcher_.validate(shape.label_count);
  linear_.validate(feature_count, shape.label_count);
  neighbors_.validate(feature_count, donor_labels_.size());
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(TextClassifier, "TextClassifier")
