#include "sources/lookup/lookup_predictor.h"

#include <fmt/format.h>

#include <locale>
#include <set>

#include "serialization/archive.h"
#include "sources/lookup/edition_regression.h"
#include "sources/lookup/lookup_index.h"
#include "text/entity_keys.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

enum : std::uint8_t { kValueOutput, kAgreementOutput, kFuzzyOutput, kEstimateOutput };

// These are part of the stored feature definition: changing one changes a saved model's fills.
struct LookupParameters {
  double min_match_probability = 0.12;  // A less reliable column adds more noise than values.
  double fuzzy_match_discount = 0.6;    // A similar name may be a different entity.
  std::size_t max_value_count = 4;      // Per cell; further values are rarely correct.
  // Without observed cells, numbers above the range of years agree within this relative tolerance.
  double min_approximate_number = 3000;
  double relative_tolerance = 0.05;
  // An estimate blends only a few tables, with errors near the lowest and values near the best's.
  std::size_t max_blended_count = 4;
  double max_blended_error_ratio = 1.8;
  double max_blended_distance = 8;            // In multiples of the lowest error.
  std::size_t max_training_row_count = 1000;  // Bounds the cost of fitting a predictor.
  double min_reliable_probability = 0.5;  // Less reliable columns' errors are of other variables.
};
constexpr LookupParameters kLookup;

struct LookupHit {
  std::uint32_t match_index;
  std::uint32_t row;
  std::string_view cell;
  bool is_approximate;
};

class LookupPredictor final : public Predictor {
 public:
  LookupPredictor() = default;
  LookupPredictor(std::shared_ptr<const LookupIndex> lookup_index,
                  std::vector<MatchReliability> reliabilities, const TrainingData& data,
                  std::span<const RowIndex> training_rows, ErrorScale error_scale)
      : index_(std::move(lookup_index)),
        reliabilities_(std::move(reliabilities)),
        target_column_(data.target_column),
        error_scale_(error_scale),
        is_unvalidated_(data.observed_rows.empty()) {
    for (LabelId label = 0;
         label < std::ssize(data.labels) && !data.get_target_field().is_numeric(); ++label) {
      labels_.try_emplace(hash_spelling(data.labels[label].text), label);
      is_upper_case_ = (label == 0 || is_upper_case_) &&
                       std::ranges::none_of(data.labels[label].text,
                                            [](char c) { return c >= 'a' && c <= 'z'; });
    }
    if (data.get_target_field().is_numeric()) {
      fit_edition_regression(data, training_rows);
    } else {
      fit_invalid_characters(data, training_rows);
    }
  }

  [[nodiscard]] std::vector<OutputSpec> get_output_specs() const override {
    return {
        {.name = "found in a table",
         .kind = OutputKind::copied_value,
         .prior = 8,
         .is_external = true},
        {.name = "tables agree", .kind = OutputKind::copied_value, .prior = 1, .is_external = true},
        {.name = "under a similar name",
         .kind = OutputKind::copied_value,
         .prior = -0.5,
         .is_external = true},
        {.name = "near miss in a table", .kind = OutputKind::point_estimate, .is_external = true}};
  }

  [[nodiscard]] CandidateBatch predict_candidates(const PredictionRequest& request) const override {
    const Table& table = request.table;
    CandidateBatch batch;
    for (const RowIndex row : request.rows) {
      const std::vector<LookupHit> hits = find_hits(table, row);
      CandidateList& candidates =
          batch.emplace_back(build_candidates(hits, table[target_column_].get_field()));
      if (table[target_column_].get_field().is_numeric()) add_estimate(hits, candidates);
    }
    return batch;
  }

  [[nodiscard]] Evidence explain_candidate(const Table& /*table*/, RowIndex /*row*/,
                                           const Candidate& candidate,
                                           std::string_view /*value*/) const override {
    const auto [index, row, agreeing_count] = std::get<LakeCell>(candidate.provenance);
    const ColumnMatch& match = index_->column_matches[index];
    const MatchReliability& reliability = reliabilities_[index];
    const Relation& relation = index_->tables[match.table].relation;
    std::string text = fmt::format(
        "{}{} has {} for {}", candidate.output_index == kEstimateOutput ? "an estimate: " : "",
        format_citation(relation, row, match.column), quote_text(relation.rows[row][match.column]),
        quote_text(relation.rows[row][index_->tables[match.table].key_column]));
    const AffineTransform& transform = reliability.transform;
    if (transform.scale != 1) text += fmt::format(", taken × {:.4g}", transform.scale);
    if (transform.offset != 0) text += fmt::format(", plus {:.5g}", transform.offset);
    if (const std::string& key_text = index_->tables[match.table].key_text; !key_text.empty())
      text += "; matched on " + truncate_for_display(key_text, 200);
    const char* subject = reliability.is_pooled ? "columns of that name" : "that column";
    if (reliability.test_count == 0) {
      text += "; untested, as it has none of the known cells";
    } else if (candidate.output_index == kEstimateOutput) {
      const std::string error = error_scale_.is_relative
                                    ? fmt::format("{:.2g}%", 100 * transform.error)
                                    : fmt::format("{:.2g}", transform.error);
      text += fmt::format("; {} came within about {} of {} known cells", subject, error,
                          reliability.test_count);
    } else {
      text += fmt::format("; {} matched {} of {} known cells", subject, reliability.hit_count,
                          reliability.test_count);
    }
    if (agreeing_count > 0)
      text += fmt::format("; {} {} more table{}",
                          candidate.output_index == kEstimateOutput ? "blended with" : "as in",
                          agreeing_count, agreeing_count == 1 ? "" : "s");
    return {.text = text};
  }

  [[nodiscard]] std::vector<std::size_t> get_retained_columns() const override {
    return index_->get_key_columns();
  }

  [[nodiscard]] std::optional<KeyMatch> match_key(const Table& table, RowIndex row) const override {
    return index_->match_key(table, row, reliabilities_);
  }

  [[nodiscard]] std::vector<std::string> list_output_texts() const override {
    std::vector<std::string> texts;
    for (std::uint32_t index = 0; is_unvalidated_ && index < reliabilities_.size(); ++index) {
      const ColumnMatch& match = index_->column_matches[index];
      for (const Line& row : index_->tables[match.table].relation.rows) {
        Candidate candidate;
        if (parse_hit({index, 0, row[match.column], false}, {}, candidate) != 0)
          texts.push_back(std::move(candidate.text));
      }
    }
    return texts;
  }
  void validate(const ModelShape& shape) const override {
    check_model(index_ != nullptr && target_column_ == shape.target_column);
    index_->validate(shape.schema.size());
    check_model(reliabilities_.size() == index_->column_matches.size());
    const auto check_labels = [&](const HashMap<LabelId>& labels) {
      for (const auto& [hash, label] : labels)
        check_model(label >= 0 && std::cmp_less(label, shape.label_count));
    };
    check_labels(labels_);
    edition_regression_.validate();
    for (const MatchReliability& reliability : reliabilities_) check_labels(reliability.aliases);
  }
  CELLFILL_STORED(index_, reliabilities_, target_column_, error_scale_, is_unvalidated_,
                  is_upper_case_, labels_, kEndOfFormat1, edition_regression_, invalid_characters_)

 private:
  [[nodiscard]] std::vector<LookupHit> find_hits(const Table& table, RowIndex row) const {
    const ValueHash name = index_->hash_key(table, row);
    const auto match_indices = index_->match_indices_by_name.find(name);
    std::vector<LookupHit> hits;
    if (match_indices == index_->match_indices_by_name.end()) return hits;
    for (const std::uint32_t index : match_indices->second) {
      const ColumnMatch& match = index_->column_matches[index];
      const MatchedTable& matched_table = index_->tables[match.table];
      const MatchedTable::RowSet rows =
          matched_table.find_rows(table, index_->key_column, row, name);
      const std::string_view cell = match.get_agreed_cell(matched_table, rows);
      const auto source = std::ranges::find(rows.rows, cell, [&](auto other) {
        return std::string_view(matched_table.relation.rows[other][match.column]);
      });
      if (!cell.empty()) hits.push_back({index, *source, cell, rows.is_approximate});
    }
    // A secondary key confirms a fuzzy match, unless another table has the exact name.
    const auto is_fuzzy_match = [&](const LookupHit& hit) {
      return index_->tables[index_->column_matches[hit.match_index].table]
          .rows.at(name)[0]
          .is_fuzzy;
    };
    if (!std::ranges::all_of(hits, is_fuzzy_match)) {
      for (LookupHit& hit : hits) hit.is_approximate = hit.is_approximate || is_fuzzy_match(hit);
    }
    return hits;
  }

  // Stores the hit's value in `candidate`, in the target's format. Returns the value's hash, or 0
  // if it is not a valid value.
  [[nodiscard]] ValueHash parse_hit(const LookupHit& hit, const Field& field,
                                    Candidate& candidate) const {
    const ColumnMatch& match = index_->column_matches[hit.match_index];
    const MatchReliability& reliability = reliabilities_[hit.match_index];
    if (field.is_numeric()) {
      candidate.number = reliability.transform(match.parser.get_number(hit.cell));
      return std::isfinite(candidate.number)
                 ? field.hash_value(field.format_value(candidate.number))
                 : 0;
    }
    candidate.text = match.parser.get_text(hit.cell, match.keeps_parenthetical);
    if (const double number = match.parser.get_number(hit.cell);
        is_unvalidated_ && match.parser.is_numeric() &&
        !std::ranges::all_of(candidate.text, is_digit)) {
      if (std::isnan(number)) return 0;
      candidate.text = fmt::format("{:.15g}", number);
    }
    if (field.is_missing(candidate.text) && !field.has_unique_values()) return 0;
    const ValueHash key = hash_spelling(candidate.text);
    for (const auto* labels : {&labels_, &reliability.aliases}) {
      if (const auto label = labels->find(key); label != labels->end())
        candidate.label = label->second;
    }
    if (candidate.label == kNoLabel &&
        candidate.text.find_first_of(invalid_characters_) != std::string::npos)
      return 0;
    if (is_upper_case_)
      std::ranges::transform(candidate.text, candidate.text.begin(),
                             [](char c) { return c >= 'a' && c <= 'z' ? c - 32 : c; });
    return candidate.label == kNoLabel ? key : mix_hash(candidate.label + 1);
  }

  [[nodiscard]] CandidateList build_candidates(std::vector<LookupHit> hits,
                                               const Field& field) const {
    const auto get_probability = [&](const LookupHit& hit) {
      return reliabilities_[hit.match_index].match_probability *
             (hit.is_approximate ? kLookup.fuzzy_match_discount : 1);
    };
    std::ranges::stable_sort(hits, std::greater(), get_probability);
    struct VotedValue {
      ValueHash key;
      double number;
      Candidate candidate;
      bool is_approximate;
      double weight = 0;

      std::uint32_t& get_agreeing_count() {
        return std::get<LakeCell>(candidate.provenance).agreeing_table_count;
      }
    };
    std::vector<VotedValue> values;
    HashSet seen_sources;  // One vote for each document.
    double total_weight = 0;
    for (const LookupHit& hit : hits) {
      Candidate candidate{.output_index = kValueOutput,
                          .score = static_cast<float>((logit(get_probability(hit)) + 1.5) / 8),
                          .provenance = LakeCell{hit.match_index, hit.row}};
      const ValueHash key = get_probability(hit) < kLookup.min_match_probability
                                ? 0
                                : parse_hit(hit, field, candidate);
      if (key == 0 ||
          !seen_sources
               .insert(hash_text(
                   index_->tables[index_->column_matches[hit.match_index].table].relation.address))
               .second)
        continue;
      const double number = is_unvalidated_ ? NumberFormat().parse(candidate.text) : kNaN;
      auto existing = std::ranges::find_if(values, [&](const VotedValue& value) {
        return value.key == key ||
               (number > kLookup.min_approximate_number &&
                std::abs(value.number / number - 1) < kLookup.relative_tolerance);
      });
      if (existing == values.end()) {
        existing = values.insert(existing, {key, number, candidate, hit.is_approximate});
      } else {
        ++existing->get_agreeing_count();
        if (existing->candidate.text == normalize_text(existing->candidate.text) &&
            !is_unvalidated_)
          existing->candidate.text = candidate.text;
      }
      const double weight = square(get_probability(hit)) / (existing->get_agreeing_count() + 1);
      existing->weight += weight;
      total_weight += weight;
    }
    if (is_unvalidated_)
      std::ranges::stable_sort(values, std::greater(), [](const VotedValue& value) {
        return (8 * value.candidate.score) + std::log(value.weight);
      });
    CandidateList candidates;
    for (VotedValue& value : std::span(values).first(
             std::min<std::size_t>(values.size(), is_unvalidated_ ? 1 : kLookup.max_value_count))) {
      const auto add_candidate = [&](std::uint32_t output_index, double score) {
        candidates.push_back(value.candidate);
        candidates.back().output_index = output_index;
        candidates.back().score = static_cast<float>(score);
      };
      add_candidate(kValueOutput, value.candidate.score);
      add_candidate(kAgreementOutput, is_unvalidated_ ? 2 * (value.weight / total_weight - 0.6)
                                                      : value.weight / (total_weight + 0.5));
      if (value.is_approximate) add_candidate(kFuzzyOutput, 1);
    }
    return candidates;
  }

  struct BlendedHits {
    EditionValues values;
    LakeCell provenance;
  };

  // Averages the best column's value with those of other tables that have a similar error. Returns
  // nullopt if no hit gives an estimate.
  [[nodiscard]] std::optional<BlendedHits> blend_hits(std::span<const LookupHit> hits) const {
    struct NumericHit {
      const LookupHit* hit;
      double transformed_value;
      double error;
    };
    std::vector<NumericHit> numeric_hits;
    for (const LookupHit& hit : hits) {
      const AffineTransform& transform = reliabilities_[hit.match_index].transform;
      const double value =
          transform(index_->column_matches[hit.match_index].parser.get_number(hit.cell));
      const double error =
          transform.error + (error_scale_.mean_deviation * (hit.is_approximate ? 0.1 : 1e-4));
      if (std::isfinite(value) && std::isfinite(error) && (value > 0 || !error_scale_.is_relative))
        numeric_hits.push_back({&hit, error_scale_.transform_value(value), error});
    }
    if (numeric_hits.empty()) return std::nullopt;
    std::ranges::stable_sort(numeric_hits, {}, &NumericHit::error);
    const NumericHit best = numeric_hits[0];
    EditionValues values;
    for (const auto& [hit, value, error] : numeric_hits)
      values.editions.push_back({hit->match_index, value, error});
    HashSet seen_sources;
    std::erase_if(numeric_hits, [&](const NumericHit& numeric_hit) {
      return numeric_hit.error > kLookup.max_blended_error_ratio * best.error ||
             seen_sources.size() == kLookup.max_blended_count ||
             !seen_sources
                  .insert(mix_hash(index_->column_matches[numeric_hit.hit->match_index].table))
                  .second;
    });
    std::erase_if(numeric_hits, [&](const NumericHit& numeric_hit) {
      return std::abs(numeric_hit.transformed_value - best.transformed_value) >
             kLookup.max_blended_distance * best.error;
    });
    double sum = 0;
    double total_weight = 0;
    for (const NumericHit& numeric_hit : numeric_hits) {
      const double weight = square(square(best.error / numeric_hit.error));
      sum += weight * numeric_hit.transformed_value;
      total_weight += weight;
    }
    values.average = sum / total_weight;
    values.average_error = best.error / std::sqrt(total_weight);
    return BlendedHits{std::move(values),
                       {best.hit->match_index, best.hit->row,
                        static_cast<std::uint32_t>(numeric_hits.size() - 1)}};
  }

  void add_estimate(std::span<const LookupHit> hits, CandidateList& candidates) const {
    const std::optional<BlendedHits> blend = blend_hits(hits);
    if (!blend) return;
    const double number =
        error_scale_.inverse_transform_value(edition_regression_.predict_value(blend->values));
    candidates.push_back({.output_index = kEstimateOutput,
                          .score = static_cast<float>(blend->values.average_error *
                                                      (error_scale_.is_relative ? number : 1)),
                          .number = number,
                          .provenance = blend->provenance});
  }

  // Returns a sample of the training rows that have a hit, each with its hits.
  [[nodiscard]] std::vector<std::pair<RowIndex, std::vector<LookupHit>>> sample_hits(
      const Table& table, std::span<const RowIndex> training_rows) const {
    std::vector<std::pair<RowIndex, std::vector<LookupHit>>> sample;
    // Each pass spans the table, which may be sorted. A lake that has few of its rows needs more.
    const std::size_t stride = (training_rows.size() / kLookup.max_training_row_count) + 1;
    for (std::size_t first = 0; first < stride && sample.size() < kLookup.max_training_row_count;
         ++first) {
      for (std::size_t i = first; i < training_rows.size(); i += stride) {
        if (std::vector<LookupHit> hits = find_hits(table, training_rows[i]); !hits.empty())
          sample.emplace_back(training_rows[i], std::move(hits));
      }
    }
    return sample;
  }

  void fit_edition_regression(const TrainingData& data, std::span<const RowIndex> training_rows) {
    std::vector<EditionValues> rows;
    std::vector<double> true_values;
    for (const auto& [row, hits] : sample_hits(data.table, training_rows)) {
      const double number = data.get_target().get_number(row);
      std::optional<BlendedHits> blend = blend_hits(hits);
      if (!blend || !(blend->values.average_error > 0) || !std::isfinite(number) ||
          (error_scale_.is_relative && number <= 0))
        continue;
      rows.push_back(std::move(blend->values));
      true_values.push_back(error_scale_.transform_value(number));
    }
    edition_regression_ = EditionRegression(rows, true_values);
  }

  // Finds the punctuation that occurs in a reliable column's wrong values and in no observed value.
  // It marks a placeholder such as "\N", a list of values, or text with a broken encoding.
  void fit_invalid_characters(const TrainingData& data, std::span<const RowIndex> training_rows) {
    std::set<char> characters;
    for (const auto& [row, hits] : sample_hits(data.table, training_rows)) {
      for (const LookupHit& hit : hits) {
        Candidate candidate{};
        if (hit.is_approximate ||
            reliabilities_[hit.match_index].match_probability < kLookup.min_reliable_probability ||
            parse_hit(hit, data.get_target_field(), candidate) == 0 || candidate.label != kNoLabel)
          continue;
        for (const char c : candidate.text) {
          if (std::ispunct(c, std::locale::classic())) characters.insert(c);
        }
      }
    }
    for (LabelId label = 0; label < std::ssize(data.labels) && !characters.empty(); ++label)
      std::erase_if(characters, [&](char c) { return data.labels[label].text.contains(c); });
    invalid_characters_.assign_range(characters);
  }

  std::shared_ptr<const LookupIndex> index_;
  std::vector<MatchReliability> reliabilities_;  // One for each column match.
  std::size_t target_column_ = 0;
  ErrorScale error_scale_;
  bool is_unvalidated_ = false;
  bool is_upper_case_ = false;
  HashMap<LabelId> labels_;  // Keyed by hash_spelling().
  EditionRegression edition_regression_;
  std::string invalid_characters_;  // A value that has one, and is not a label, is rejected.
};

// Clears the cells that are not needed to find or cite the table's column matches.
void clear_unused_columns(MatchedTable& matched_table, std::span<const ColumnMatch> column_matches,
                          std::size_t table) {
  for (std::size_t c = 0; c < matched_table.relation.header.size(); ++c) {
    const bool is_matched = std::ranges::any_of(column_matches, [&](const ColumnMatch& match) {
      return match.table == table && match.column == c;
    });
    if (is_matched || c == matched_table.key_column ||
        (matched_table.secondary_key && c == matched_table.secondary_key->lake_column))
      continue;
    for (Line& row : matched_table.relation.rows) std::string().swap(row[c]);
  }
}

}  // namespace

std::string format_citation(const Relation& relation, std::size_t row, std::size_t column) {
  return fmt::format("{}{}{}, row {}, column {}", truncate_for_display(relation.address, 300),
                     relation.location.empty() ? "" : ", ", truncate_for_display(relation.location),
                     relation.get_row_number(row), quote_text(relation.header[column]));
}

std::optional<FitResult> fit_lookup_predictor(const TrainingData& data,
                                              const MatchedTableSet& table_set) {
  const ColumnMatchSet match_set(data, table_set);
  const std::vector<MatchReliability> full_reliabilities =
      match_set.estimate_reliabilities(data, table_set, data.observed_rows);
  std::vector<std::size_t> retained_indices = make_index_range(full_reliabilities.size());
  std::erase_if(retained_indices, [&](std::size_t match_index) {
    return full_reliabilities[match_index].match_probability < kLookup.min_match_probability &&
           !std::isfinite(full_reliabilities[match_index].transform.error);
  });
  if (retained_indices.empty()) return std::nullopt;

  const auto lookup_index = std::make_shared<LookupIndex>(
      LookupIndex{.key_column = table_set.key[0].column, .key = table_set.key});
  for (std::size_t i = 0; i < retained_indices.size(); ++i) {
    const std::size_t table = match_set.column_matches[retained_indices[i]].table;
    if (i == 0 || table != match_set.column_matches[retained_indices[i - 1]].table) {
      lookup_index->tables.push_back(table_set.tables[table]);
      clear_unused_columns(
          lookup_index->tables.back(),
          std::span(match_set.column_matches)
              .subspan(retained_indices[i],
                       std::min<std::size_t>(8, full_reliabilities.size() - retained_indices[i])),
          table);
    }
    lookup_index->column_matches.emplace_back(match_set.column_matches[retained_indices[i]]).table =
        lookup_index->tables.size() - 1;
    for (const auto& entry : lookup_index->tables.back().rows)
      lookup_index->match_indices_by_name[entry.first].push_back(static_cast<std::uint32_t>(i));
  }
  return cross_fit(data, [&](std::span<const RowIndex> training_rows) {
    const std::vector<MatchReliability> fold_reliabilities =
        training_rows.size() == data.observed_rows.size()
            ? full_reliabilities
            : match_set.estimate_reliabilities(data, table_set, training_rows);
    std::vector<MatchReliability> reliabilities;
    for (const std::size_t match_index : retained_indices)
      reliabilities.push_back(fold_reliabilities[match_index]);
    return std::make_shared<const LookupPredictor>(lookup_index, std::move(reliabilities), data,
                                                   training_rows, match_set.error_scale);
  });
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(LookupPredictor, "Finder")
