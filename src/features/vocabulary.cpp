#include "features/vocabulary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "text/unicode.h"

namespace cellfill {
namespace {

struct VocabularyParameters {
  std::size_t bin_count = 64;       // The quantile bins of a numeric column.
  std::uint32_t min_row_count = 2;  // An n-gram of a single row matches no other row.
  // Character n-grams help in names and codes. In prose they are expensive and add little to words.
  double min_prose_bytes = 150;
  // With no more distinct values, the whole value is as informative as its character n-grams.
  std::size_t max_low_cardinality = 50;
  // A shape is frequent, so its IDF would vanish beside those of a text's many n-grams. It gets
  // this fraction of the typical norm of a cell instead.
  double shape_weight = 0.2;
};
constexpr VocabularyParameters kVocabulary;

// The numbers of adjacent bins that form one feature. Part of the stored feature definition.
constexpr std::array<std::uint64_t, 3> kMergedBinWidths{1, 4, 16};

// Part of the stored feature definition.
std::array<std::uint64_t, 3> hash_text_shapes(std::string_view text) {
  std::size_t item_count = 0;
  std::size_t word_count = 0;
  std::size_t capitalized_count = 0;
  char previous = ' ';
  for (const char c : text) {
    item_count += c == ',' || c == ';' ? 1 : 0;
    if (std::exchange(previous, c) != ' ' || !is_ascii_letter(c)) continue;
    ++word_count;
    capitalized_count += c <= 'Z' ? 1 : 0;
  }
  return {combine_hashes(hash_text("length"), std::bit_width(text.size() * text.size())),
          combine_hashes(hash_text("items"), std::min<std::size_t>(item_count, 7)),
          combine_hashes(hash_text("case"),
                         3 * capitalized_count / std::max<std::size_t>(word_count, 1))};
}

}  // namespace

Vocabulary::Vocabulary(const Column& column, CellFeatures& cell_features)
    : max_text_bytes_(kMaxTextBytes), uses_all_trigrams_(false) {
  std::vector<RowIndex> representative_rows(column.get_id_count());  // By cell id.
  std::vector<std::uint32_t> row_counts(column.get_id_count());
  std::size_t byte_count = 0;
  const std::vector<RowIndex> observed_rows = column.get_observed_rows();
  for (const RowIndex row : observed_rows) {
    representative_rows[column.get_id(row)] = row;
    ++row_counts[column.get_id(row)];
    byte_count += column.get_text(row).size();
  }
  use_character_ngrams_ =
      divide_or_zero(byte_count, observed_rows.size()) < kVocabulary.min_prose_bytes &&
      column.get_id_count() > kVocabulary.max_low_cardinality;
  uses_shapes_ = column.get_id_count() > kVocabulary.max_low_cardinality;
  if (column.get_field().is_numeric() && !observed_rows.empty()) {
    std::vector<double> values;
    for (const RowIndex row : observed_rows) values.push_back(column.get_number(row));
    std::ranges::sort(values);
    for (std::size_t i = 1; i < kVocabulary.bin_count; ++i)
      bin_edges_.push_back(values[i * values.size() / kVocabulary.bin_count]);
  }

  struct NgramStats {
    std::uint64_t hash;
    std::uint32_t row_count = 0;
    std::uint32_t last_id = 0;
    bool is_shape = false;
  };
  std::vector<NgramStats> stats;
  HashMap<std::uint32_t> ngram_indices;
  CellFeatures cell_ngrams;
  std::string normalized_text;
  std::vector<Ngram> ngrams;
  for (std::uint32_t id = 0; id < column.get_id_count(); cell_ngrams.end_list(), ++id) {
    if (row_counts[id] == 0) continue;
    extract_cell_ngrams(column, representative_rows[id], normalized_text, ngrams);
    for (const Ngram& ngram : ngrams) {
      const auto [entry, is_new] = ngram_indices.try_emplace(ngram.hash, stats.size());
      if (is_new)
        stats.push_back({.hash = ngram.hash,
                         .is_shape = !column.get_field().is_numeric() &&
                                     ngram.form == Ngram::Form::letters && ngram.text.empty()});
      if (std::exchange(stats[entry->second].last_id, id) == id) continue;
      stats[entry->second].row_count += row_counts[id];
      cell_ngrams.add(entry->second);
    }
  }

  constexpr std::uint32_t no_feature = UINT32_MAX;
  std::vector<std::uint32_t> feature_indices(stats.size(), no_feature);
  double squared_norm_sum = 0;
  for (std::size_t i = 0; i < stats.size(); ++i) {
    if (stats[i].row_count < kVocabulary.min_row_count) continue;
    feature_indices[i] = static_cast<std::uint32_t>(idf_.size());
    idf_.push_back(
        static_cast<float>(1 + std::log(divide_or_zero(observed_rows.size(), stats[i].row_count))));
    squared_norm_sum += stats[i].row_count * square(idf_.back());
  }
  const double typical_norm = std::sqrt(divide_or_zero(squared_norm_sum, observed_rows.size()));
  feature_by_hash_.reserve(idf_.size());
  for (std::size_t i = 0; i < stats.size(); ++i) {
    if (feature_indices[i] == no_feature) continue;
    feature_by_hash_[stats[i].hash] = feature_indices[i];
    if (stats[i].is_shape)
      idf_[feature_indices[i]] = static_cast<float>(kVocabulary.shape_weight * typical_norm);
  }
  std::vector<std::uint32_t> features;
  for (std::uint32_t id = 0; id < column.get_id_count(); ++id) {
    features.resize(cell_ngrams[id].size());
    std::size_t size = 0;
    for (const std::uint32_t ngram : cell_ngrams[id]) {
      features[size] = feature_indices[ngram];
      size += feature_indices[ngram] == no_feature ? 0 : 1;
    }
    cell_features.add_list(std::span(features).first(size));
  }
}

void Vocabulary::extract_cell_ngrams(const Column& column, RowIndex row,
                                     std::string& normalized_text,
                                     std::vector<Ngram>& ngrams) const {
  ngrams.clear();
  if (!column.is_observed(row)) return;
  if (!column.get_field().is_numeric()) {
    normalized_text = normalize_text(column.get_text(row).substr(0, max_text_bytes_));
    extract_ngrams(normalized_text, get_character_ngrams(), ngrams);
    if (!uses_shapes_) return;
    for (const std::uint64_t hash :
         hash_text_shapes(column.get_text(row).substr(0, max_text_bytes_)))
      ngrams.push_back({hash, {}, Ngram::Form::letters});
    return;
  }
  ngrams.push_back({column.get_key(row), column.get_text(row), Ngram::Form::whole});
  const auto bin = static_cast<std::uint64_t>(
      std::ranges::upper_bound(bin_edges_, column.get_number(row)) - bin_edges_.begin());
  for (const std::uint64_t bin_width : kMergedBinWidths) {
    ngrams.push_back({combine_hashes(bin_width, bin / bin_width), {}, Ngram::Form::letters});
  }
}

const std::uint32_t* Vocabulary::find_feature(const Ngram& ngram) const {
  const auto entry = feature_by_hash_.find(ngram.hash);
  return entry == feature_by_hash_.end() ? nullptr : &entry->second;
}

void Vocabulary::encode_cell(const Column& column, RowIndex row,
                             std::vector<std::uint32_t>& features) const {
  std::string normalized_text;
  std::vector<Ngram> ngrams;
  extract_cell_ngrams(column, row, normalized_text, ngrams);
  features.clear();
  for (const Ngram& ngram : ngrams) {
    if (const std::uint32_t* feature = find_feature(ngram)) features.push_back(*feature);
  }
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features).begin(), features.end());
}

void Vocabulary::validate() const {
  for (const auto& [hash, feature] : feature_by_hash_) check_model(feature < idf_.size());
}

}  // namespace cellfill
