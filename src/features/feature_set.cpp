#include "features/feature_set.h"

#include <array>

#include "table/row_order.h"

namespace cellfill {
namespace {

struct FeatureSelectionParameters {
  // These limits bound the cost of the models, which is up to cubic in the feature count.
  std::size_t max_row_feature_count = 40;
  std::size_t max_order_feature_count = 12;
  std::size_t max_high_cardinality_column_count = 12;
  std::size_t max_target_count = 8;
  std::size_t max_anova_class_count = 32;  // Rarer labels are merged, as they add only noise.
  double min_relevance_z_score = 2.8;      // Below it, the relevance is treated as noise.
  // The relevance of a high-cardinality column beyond that of its one-hot features, which cover
  // only its frequent categories.
  double high_cardinality_relevance = 0.02;
  double min_random_code_relevance = 0.04;  // Codes of a weaker column only dilute the distance.
  ValueHash random_code_count = 2;          // In one dimension, many categories nearly collide.
  double position_relevance = 0.5;          // High, as it is added only to autocorrelated data.
  int target_mean_fold_count = 5;           // As in a default validation split.
};
constexpr FeatureSelectionParameters kFeatureSelection;

// These three are part of the stored feature definition.
constexpr std::size_t kWindowCellCount = 10;  // On each side of the row.
constexpr double kWindowDistanceOffset = 3;   // A cell's weight is 1 / (distance + offset).
constexpr double kTargetMeanPriorCount = 2;   // Pseudo-rows that shrink a category's mean.

// The target in the catalog's sampled rows, as a centered number or as a class indicator.
class TargetSample {
 public:
  struct Association {
    double explained_variance = 0;  // A fraction, less its expectation under independence.
    double z_score = 0;
  };

  TargetSample(const TrainingData& data, const FeatureCatalog& catalog, const Feature& target) {
    const bool is_numeric = data.get_target_field().is_numeric();
    if (!is_numeric)
      class_count_ = std::min(kFeatureSelection.max_anova_class_count, data.labels.size());
    for (std::uint32_t i = 0; i < catalog.sample_rows.size(); ++i) {
      const LabelId label = data.label_ids[catalog.sample_rows[i]];
      if (label == kNoLabel) continue;
      sample_indices_.push_back(i);
      class_ids_.push_back(std::min<std::uint32_t>(label, class_count_ - 1));
      values_.push_back(is_numeric ? target.transform_value(data.labels[label].number) : 1);
    }
    const double mean = is_numeric ? compute_mean(values_) : 0;
    for (double& value : values_) value -= mean;
  }

  // One-way analysis of variance over a feature's bins.
  [[nodiscard]] Association measure_association(std::span<const std::uint8_t> bins) const {
    std::vector<double> sums((FeatureCatalog::kMissingBin + 1) * class_count_);
    std::array<double, FeatureCatalog::kMissingBin + 1> counts{};
    double total_squares = 0;
    for (std::size_t i = 0; i < sample_indices_.size(); ++i) {
      const std::uint8_t bin = bins[sample_indices_[i]];
      sums[(bin * class_count_) + class_ids_[i]] += values_[i];
      ++counts[bin];
      total_squares += bin == FeatureCatalog::kMissingBin ? 0 : square(values_[i]);
    }
    const double row_count = static_cast<double>(sample_indices_.size()) - counts.back();
    const auto degrees_of_freedom =
        static_cast<double>(std::count_if(counts.begin(), counts.end() - 1, std::identity()) - 1);
    double between_squares = 0;
    for (std::size_t class_id = 0; class_id < class_count_; ++class_id) {
      double sum = 0;
      for (std::size_t bin = 0; bin < FeatureCatalog::kMaxBinCount; ++bin) {
        sum += sums[(bin * class_count_) + class_id];
        between_squares +=
            divide_or_zero(square(sums[(bin * class_count_) + class_id]), counts[bin]);
      }
      between_squares -= divide_or_zero(square(sum), row_count);
      total_squares -= divide_or_zero(square(sum), row_count);
    }
    if (degrees_of_freedom < 1 || total_squares <= 0) return {};
    // The Wilson-Hilferty normal approximation of a chi-square distribution.
    const double variance = 2 / (9 * degrees_of_freedom);
    const double cube_root =
        std::cbrt(row_count * between_squares / total_squares / degrees_of_freedom);
    return {
        .explained_variance = (between_squares / total_squares) - (degrees_of_freedom / row_count),
        .z_score = (cube_root - 1 + variance) / std::sqrt(variance)};
  }

 private:
  std::vector<std::uint32_t> sample_indices_;  // The sampled rows whose target is observed.
  std::vector<std::uint32_t> class_ids_;
  std::vector<double> values_;
  std::size_t class_count_ = 1;
};

double compute_window_mean(const Feature& feature, const RowOrder& order, RowIndex row) {
  const Column& column = order.table[feature.column];
  double sum = 0;
  double total_weight = 0;
  for (const Direction direction : kDirections) {
    NeighborRowCursor cursor(order, row, direction);
    for (std::size_t i = 0; i < kWindowCellCount && cursor.advance_to_visible(column); ++i) {
      const double divisor = cursor.get_distance() + kWindowDistanceOffset;
      sum += feature.compute_value(order.table, cursor.get_row()) / divisor;
      total_weight += 1 / divisor;
    }
  }
  return total_weight > 0 ? sum / total_weight : kNaN;
}

// Unlike the split, it assigns a fold to every row.
int get_target_mean_fold(const ValidationSplit& split, RowIndex row) {
  constexpr int fold_count = kFeatureSelection.target_mean_fold_count;
  return split.fold_ids[row] >= 0
             ? split.fold_ids[row] % fold_count
             : static_cast<int>(mix_hash(split.cv_group_ids[row]) % fold_count);
}

}  // namespace

FeatureSet::FeatureSet(const TrainingData& data, const PriorStageResults& prior,
                       const FeatureCatalog& catalog)
    : target_column_(data.target_column), stacked_predictor_(prior.stacked_predictor) {
  const auto target_encoding =
      data.get_target_field().is_numeric() ? Feature::Encoding::number : Feature::Encoding::one_hot;
  for (const Feature& feature : catalog.columns[target_column_].features) {
    if (feature.encoding == target_encoding && inputs_.size() < kFeatureSelection.max_target_count)
      inputs_.push_back({.feature = feature, .relevance = 1});
  }
  target_count_ = inputs_.size();
  if (target_count_ == 0) return;
  select_row_features(data, catalog);
  add_high_cardinality_features(data, catalog);
  if (stacked_predictor_)
    inputs_.push_back(
        {.feature = inputs_[0].feature, .origin = Origin::stacked_prediction, .relevance = 1});
  add_order_features(data, catalog);

  for (const RowIndex row : data.observed_rows)
    target_mean_ += divide_or_zero(inputs_[0].feature.compute_value(data.table, row),
                                   data.observed_rows.size());
  for (const Input& input : inputs_) {
    category_sums_.push_back(input.origin == Origin::target_mean
                                 ? compute_category_sums(data, input.feature.column)
                                 : CategorySums());
  }
}

void FeatureSet::select_row_features(const TrainingData& data, const FeatureCatalog& catalog) {
  const TargetSample target_sample(data, catalog, inputs_[0].feature);
  std::vector<std::pair<Input, double>> scored_inputs;
  std::size_t non_word_count = 0;
  for (const std::size_t column : data.feature_columns) {
    const FeatureCatalog::Entry& entry = catalog.columns[column];
    for (std::size_t i = 0; i < entry.features.size(); ++i) {
      const auto [explained_variance, z_score] = target_sample.measure_association(entry.bins[i]);
      const double relevance =
          z_score > kFeatureSelection.min_relevance_z_score ? explained_variance : 0;
      scored_inputs.emplace_back(Input{.feature = entry.features[i], .relevance = relevance},
                                 z_score);
      if (entry.features[i].encoding != Feature::Encoding::word) ++non_word_count;
    }
  }
  // Selecting among many features on the validation rows overfits them, so a selected feature must
  // exceed the expected maximum z-score of noise. The count includes screened-out columns.
  const std::size_t other_column_count = data.table.get_column_count() - 1;
  const double test_count =
      divide_or_zero(scored_inputs.size() * other_column_count, data.feature_columns.size());
  const double min_z_score = std::sqrt(2 * std::log(test_count + 1));
  const bool keeps_all_non_words = non_word_count <= kFeatureSelection.max_row_feature_count &&
                                   data.feature_columns.size() == other_column_count;
  std::vector<Input> selected_inputs;
  for (const auto& [input, z_score] : scored_inputs) {
    if (z_score > min_z_score ||
        (keeps_all_non_words && input.feature.encoding != Feature::Encoding::word))
      selected_inputs.push_back(input);
  }
  std::ranges::stable_sort(selected_inputs, std::greater(), &Input::relevance);
  selected_inputs.resize(std::min(selected_inputs.size(), kFeatureSelection.max_row_feature_count));
  inputs_.append_range(selected_inputs);
}

void FeatureSet::add_high_cardinality_features(const TrainingData& data,
                                               const FeatureCatalog& catalog) {
  // With few rows, no feature that identifies the category may accompany its target mean.
  const bool uses_only_mean =
      target_count_ == 1 && data.observed_rows.size() < kMinRowsForMeanFeatures;
  std::size_t added_column_count = 0;
  for (const std::size_t column_index : data.feature_columns) {
    const auto column = static_cast<std::uint32_t>(column_index);
    if (!catalog.columns[column].is_high_cardinality) continue;
    if (++added_column_count > kFeatureSelection.max_high_cardinality_column_count) break;
    double relevance = kFeatureSelection.high_cardinality_relevance;
    for (const Input& input : inputs_)
      relevance += input.feature.column == column ? input.relevance : 0;
    if (uses_only_mean) {
      std::erase_if(inputs_, [&](const Input& input) {
        return input.feature.column == column &&
               input.feature.encoding == Feature::Encoding::one_hot;
      });
    }
    if (target_count_ == 1)
      inputs_.push_back(
          {.feature = {.column = column}, .origin = Origin::target_mean, .relevance = relevance});
    if (uses_only_mean || !(relevance > kFeatureSelection.min_random_code_relevance)) continue;
    for (ValueHash salt = 0; salt < kFeatureSelection.random_code_count; ++salt) {
      inputs_.push_back(
          {.feature = {.column = column, .encoding = Feature::Encoding::random_code, .key = salt},
           .relevance = relevance});
    }
  }
}

void FeatureSet::add_order_features(const TrainingData& data, const FeatureCatalog& catalog) {
  if (!data.use_order) return;
  const std::size_t initial_size = inputs_.size();
  const std::size_t max_size =
      initial_size + target_count_ + kFeatureSelection.max_order_feature_count;
  for (std::size_t i = 0; i < initial_size && inputs_.size() < max_size; ++i) {
    Input input = inputs_[i];
    if (input.origin != Origin::same_row || input.feature.encoding > Feature::Encoding::one_hot ||
        !catalog.columns[input.feature.column].is_autocorrelated) {
      continue;
    }
    input.relevance /= 2;
    input.origin = Origin::interpolation;
    inputs_.push_back(input);
    input.origin = Origin::window_mean;
    if (i < target_count_) inputs_.push_back(input);
  }
  if (data.is_transductive && inputs_.size() > initial_size) {
    inputs_.push_back({.feature = {.encoding = Feature::Encoding::position},
                       .relevance = kFeatureSelection.position_relevance});
  }
}

bool FeatureSet::has_random_code(std::size_t column) const {
  return std::ranges::any_of(inputs_, [&](const Input& input) {
    return input.feature.column == column &&
           input.feature.encoding == Feature::Encoding::random_code;
  });
}

FeatureSet::CategorySums FeatureSet::compute_category_sums(const TrainingData& data,
                                                           std::size_t column) const {
  CategorySums sums;
  for (const RowIndex row : data.observed_rows) {
    Sum& sum = sums[data.table[column].get_key(row)];
    sum.total += inputs_[0].feature.compute_value(data.table, row) - target_mean_;
    ++sum.count;
  }
  return sums;
}

float FeatureSet::compute_target_mean(const CategorySums& sums, const Column& column, RowIndex row,
                                      const Sum& excluded) {
  const auto entry = sums.find(column.get_key(row));
  if (entry == sums.end() || column.is_null(row) || entry->second.count == excluded.count)
    return kNaNf;
  return static_cast<float>((entry->second.total - excluded.total) /
                            (entry->second.count - excluded.count + kTargetMeanPriorCount));
}

Matrix FeatureSet::build_cell_features(const PredictionRequest& request) const {
  const Table& table = request.table;
  const RowOrder target_order = create_row_order(table, target_column_, request.mask);
  const RowOrder unmasked_order = create_row_order(table, target_column_);
  Matrix features(request.rows.size(), size(), kNaNf);
  for (std::size_t r = 0; r < request.rows.size(); ++r) {
    const RowIndex row = request.rows[r];
    for (std::size_t i = target_count_; i < size(); ++i) {
      const Feature& feature = inputs_[i].feature;
      const RowOrder& order = feature.column == target_column_ ? target_order : unmasked_order;
      const auto get_value = [&](RowIndex other) { return feature.compute_value(table, other); };
      switch (inputs_[i].origin) {
        case Origin::same_row:
          features[r][i] = static_cast<float>(get_value(row));
          break;
        case Origin::interpolation:
          features[r][i] = static_cast<float>(
              AdjacentObservations(order, table[feature.column], row).interpolate(get_value));
          break;
        case Origin::window_mean:
          features[r][i] = static_cast<float>(compute_window_mean(feature, order, row));
          break;
        case Origin::target_mean:
        case Origin::stacked_prediction:
          break;
      }
    }
  }
  return features;
}

Matrix FeatureSet::build_features(const PredictionRequest& request) const {
  Matrix features = build_cell_features(request);
  for (std::size_t i = target_count_; i < size(); ++i) {
    if (inputs_[i].origin == Origin::target_mean) {
      const Column& column = request.table[inputs_[i].feature.column];
      for (std::size_t r = 0; r < request.rows.size(); ++r)
        features[r][i] = compute_target_mean(category_sums_[i], column, request.rows[r], {});
    } else if (inputs_[i].origin == Origin::stacked_prediction) {
      const std::vector<float> estimates = predict_estimates(*stacked_predictor_, request);
      for (std::size_t r = 0; r < request.rows.size(); ++r) features[r][i] = estimates[r];
    }
  }
  return features;
}

Matrix FeatureSet::build_oof_features(const TrainingData& data, const PriorStageResults& prior,
                                      std::span<const RowIndex> rows) const {
  Matrix features =
      build_cell_features({.table = data.table, .rows = rows, .mask = data.split.get_mask()});
  for (std::size_t i = target_count_; i < size(); ++i) {
    if (inputs_[i].origin == Origin::target_mean) {
      const std::size_t column = inputs_[i].feature.column;
      const Column& categories = data.table[column];

      const auto get_key = [&](RowIndex row) {
        return combine_hashes(categories.get_key(row), get_target_mean_fold(data.split, row));
      };
      CategorySums fold_sums;

      for (const RowIndex row : data.observed_rows) {
        Sum& sum = fold_sums[get_key(row)];
        sum.total += inputs_[0].feature.compute_value(data.table, row) - target_mean_;
        ++sum.count;
      }
      for (std::size_t r = 0; r < rows.size(); ++r) {
        features[r][i] = compute_target_mean(category_sums_[i], categories, rows[r],
                                             fold_sums[get_key(rows[r])]);
      }
    } else if (inputs_[i].origin == Origin::stacked_prediction) {
      for (std::size_t r = 0; r < rows.size(); ++r)
        features[r][i] = prior.stacked_predictions[rows[r]];
    }
  }
  return features;
}

void FeatureSet::validate(const ModelShape& shape) const {
  check_model(target_column_ == shape.target_column && target_count_ >= 1 &&
              target_count_ <= size() && category_sums_.size() == size());
  for (const Input& input : inputs_) {
    input.feature.validate(shape.schema);
    check_model(input.origin <= Origin::stacked_prediction);
    check_model(input.origin != Origin::stacked_prediction || stacked_predictor_ != nullptr);
  }
  if (!stacked_predictor_) return;
  // Stacking is one level deep. A corrupt file could link predictors in a cycle.
  thread_local bool is_nested = false;
  check_model(!is_nested && !stacked_predictor_->has_per_call_cost());
  const std::unique_ptr<bool, decltype([](bool* flag) { *flag = false; })> reset_guard(&is_nested);
  is_nested = true;
  stacked_predictor_->validate(shape);
}

}  // namespace cellfill
