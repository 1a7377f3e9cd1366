#include "sources/patterns/label_name_matcher.h"

#include <algorithm>

#include "ml/top_entries.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

struct LabelNameParameters {
  std::size_t max_name_bytes = 100;    // A longer label is prose.
  std::size_t max_label_count = 40;    // An n-gram of more labels costs much and selects none.
  std::size_t sample_row_count = 200;  // Enough to detect `min_gain`.
  double min_gain = 0.05;              // In the mean score of a row's own label over another's.
  // The rest are part of the stored feature definition: the fills of saved models depend on them.
  float min_score = 0.1F;      // Unrelated texts reach this by their common character n-grams.
  float min_new_score = 0.3F;  // For a label that no other output proposes.
  std::size_t top_label_count = 2;
};
constexpr LabelNameParameters kLabelNames;

// Returns the features of each label's text, weighted by their fraction of its total IDF.
SparseMatrix encode_label_names(const LabelEncoder& labels, const Vocabulary& vocabulary,
                                std::size_t row_count) {
  const auto max_idf = static_cast<float>(1 + std::log(static_cast<double>(row_count)));
  SparseMatrix names;
  std::vector<Ngram> ngrams;
  std::vector<SparseEntry> entries;
  for (LabelId label = 0; label < std::ssize(labels); ++label) {
    const std::string text =
        normalize_text(std::string_view(labels[label].text).substr(0, kLabelNames.max_name_bytes));
    ngrams.clear();
    extract_ngrams(text, vocabulary.get_character_ngrams(), ngrams);
    entries.clear();
    float idf_sum = 0;
    for (const Ngram& ngram : ngrams) {
      if (ngram.form == Ngram::Form::whole || ngram.form == Ngram::Form::start) continue;
      const std::uint32_t* feature = vocabulary.find_feature(ngram);
      if (feature == nullptr) {
        idf_sum += max_idf;
      } else if (!std::ranges::contains(entries, *feature, &SparseEntry::index)) {
        idf_sum += entries.emplace_back(*feature, vocabulary.get_idf(*feature)).value;
      }
    }
    for (SparseEntry& entry : entries) entry.value /= idf_sum;
    names.add_list(entries);
  }
  return names;
}

}  // namespace

template <typename Visitor>
void LabelNameMatcher::visit_matches(SparseRow vector, const Visitor& visit) const {
  for (const SparseEntry& entry : vector) {
    const std::uint32_t feature = entry.index - feature_offset_;  // Wraps for an earlier block.
    if (feature >= postings_.size()) continue;
    for (const auto [label, weight] : postings_[feature]) visit(label, weight);
  }
}

LabelNameMatcher LabelNameMatcher::fit(const TrainingData& data, const RowVectorizer::Block& block,
                                       const SparseMatrix& validation_vectors) {
  const SparseMatrix postings = transpose_sparse_matrix(
      encode_label_names(data.labels, *block.vocabulary, data.table.get_row_count()),
      block.vocabulary->size());
  LabelNameMatcher matcher;
  matcher.feature_offset_ = block.offset;
  for (std::size_t feature = 0; feature < postings.size(); ++feature) {
    const bool is_selective = postings[feature].size() <= kLabelNames.max_label_count;
    matcher.postings_.add_list(is_selective ? postings[feature] : SparseRow());
  }

  const std::vector<RowIndex>& rows = data.split.validation_rows;
  const std::size_t stride = (rows.size() / kLabelNames.sample_row_count) + 1;
  std::vector<double> gains;
  for (std::size_t i = 0; i < rows.size(); i += stride) {
    const LabelId own_label = data.label_ids[rows[i]];
    const LabelId other_label = data.label_ids[rows[(i + (rows.size() / 2)) % rows.size()]];
    double& gain = gains.emplace_back();
    matcher.visit_matches(validation_vectors[i], [&](LabelId label, float weight) {
      gain += (label == own_label ? weight : 0) - (label == other_label ? weight : 0);
    });
  }
  return compute_mean(gains) >= kLabelNames.min_gain ? matcher : LabelNameMatcher();
}

void LabelNameMatcher::add_candidates(SparseRow vector, std::span<const std::uint32_t> label_counts,
                                      std::uint32_t output_index, std::span<float> scores,
                                      CandidateList& candidates) const {
  if (empty()) return;
  visit_matches(vector, [&](std::uint32_t label, float weight) { scores[label] += weight; });
  for (std::size_t i = 0, proposed_count = candidates.size(); i < proposed_count; ++i) {
    const LabelId label = candidates[i].label;
    if (const float score = std::exchange(scores[label], 0); score >= kLabelNames.min_score)
      candidates.push_back({.output_index = output_index, .score = score, .label = label});
  }
  std::vector<SparseEntry> top_labels;
  visit_matches(vector, [&](std::uint32_t label, float /*weight*/) {
    const float score = std::exchange(scores[label], 0);
    if (score >= kLabelNames.min_new_score && label_counts[label] > 0)
      insert_top_entry(top_labels, {label, score}, kLabelNames.top_label_count);
  });
  for (const auto [label, score] : top_labels)
    candidates.push_back(
        {.output_index = output_index, .score = score, .label = static_cast<LabelId>(label)});
}

}  // namespace cellfill
