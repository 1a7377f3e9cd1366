#include "sources/models/kernel_model.h"

#include <map>

#include "base/parallel.h"
#include "ml/kernel_training.h"

namespace cellfill {
namespace {

struct KernelParameters {
  std::size_t max_axis_count = 16;  // The time of a query is proportional to it.
  // The initial cost of an axis is offset + scale * sqrt(relevance).
  double slope_offset = 0.3;
  double slope_scale = 2.5;
  double mismatch_offset = 0.5;
  double mismatch_scale = 3;
  double tie_mismatch = 0.3;  // For a number, times the fraction of its values that repeat.
  double missing_donor_fraction = 0.35;
  double missing_donor_offset = 1.2;    // Even a reliably imputed donor is less near than it seems.
  double imputed_slope_fraction = 0.5;  // Times the squared reliability of the imputed values.
  double rank_share = 0.6;  // A coordinate mixes the value's rank, which tames skew, and the value.
  std::size_t knot_count = 33;
  std::size_t max_knot_sample_count = 1000;
  // The distance is learned once without each fold. A small table has more folds, and hides a
  // fold's donors too. A large one has enough rows outside validation to learn it once.
  std::size_t small_row_count = 400;
  int small_fold_count = 4;
  int medium_fold_count = 2;
  std::size_t min_unvalidated_row_count = 800;
};
constexpr KernelParameters kKernel;

// Part of the stored feature definition.
constexpr std::size_t kEvidenceDonorCount = 5;
constexpr float kMinLabelShare = 0.004F;
constexpr float kMaxCoordinate = 4;
constexpr ValueHash kCategoryCodeMask = (1 << 24) - 1;  // A float holds such a code exactly.

std::vector<AxisCosts> average_costs(std::span<const std::vector<AxisCosts>> fold_costs) {
  std::vector<AxisCosts> means(fold_costs[0].size(), {1, 1, 1, 1});
  const float exponent = 1 / static_cast<float>(fold_costs.size());
  for (const std::vector<AxisCosts>& costs : fold_costs) {
    for (std::size_t axis = 0; axis < means.size(); ++axis) {
      for (const auto member : {&AxisCosts::slope, &AxisCosts::mismatch, &AxisCosts::missing_donor,
                                &AxisCosts::imputed_slope})
        means[axis].*member *= std::pow(costs[axis].*member, exponent);
    }
  }
  return means;
}

void append_rows(const NeighborOutput& part, NeighborOutput& output) {
  for (std::size_t r = 0; r < part.neighbors.size(); ++r)
    output.neighbors.add_list(part.neighbors[r]);
  for (std::size_t r = 0; r < part.label_shares.size(); ++r)
    output.label_shares.add_list(part.label_shares[r]);
  output.similarities.append_range(part.similarities);
  output.means.append_range(part.means);
  output.variances.append_range(part.variances);
  output.mean_residuals.append_range(part.mean_residuals);
}

}  // namespace

float KernelModel::Axis::compute_coordinate(float value) const {
  if (!(value > knots.front())) return knot_coordinates.front();
  if (value >= knots.back()) return knot_coordinates.back();
  // Counting has no branch to mispredict, unlike a binary search.
  std::uint32_t i = 0;
  for (const float knot : std::span(knots).subspan(1))
    i += static_cast<std::uint32_t>(knot <= value);
  return knot_coordinates[i] + ((knot_coordinates[i + 1] - knot_coordinates[i]) *
                                (value - knots[i]) / (knots[i + 1] - knots[i]));
}

void KernelModel::add_feature_axis(const TrainingSet& training_set, const Matrix& imputed_features,
                                   std::size_t feature_index) {
  std::vector<float> values;
  std::vector<double> imputed_squares;
  const std::size_t row_count = training_set.rows.size();
  for (std::size_t r = 0; r < row_count; r += 1 + (row_count / kKernel.max_knot_sample_count)) {
    const float value = imputed_features[r][feature_index];
    std::isnan(training_set.features[r][feature_index]) ? imputed_squares.push_back(value * value)
                                                        : values.push_back(value);
  }
  std::ranges::sort(values);
  if (values.empty()) return;
  Axis& axis = axes_.emplace_back(static_cast<std::uint32_t>(feature_index));
  const auto add_knot = [&](float value) {
    if (!axis.knots.empty() && !(value > axis.knots.back())) return;
    const auto [first, last] = std::ranges::equal_range(values, value);
    const double rank =
        divide_or_zero((first - values.begin()) + (last - values.begin()), 2 * values.size());
    axis.knots.push_back(value);
    axis.knot_coordinates.push_back(
        static_cast<float>(std::lerp<double>(std::clamp(value, -kMaxCoordinate, kMaxCoordinate),
                                             std::sqrt(12) * (rank - 0.5), kKernel.rank_share)));
  };
  // The outer knots keep a value beyond the sample's range distant from it.
  add_knot(values.front() - kMaxCoordinate);
  for (std::size_t i = 0; i < kKernel.knot_count; ++i)
    add_knot(values[i * (values.size() - 1) / (kKernel.knot_count - 1)]);
  add_knot(values.back() + kMaxCoordinate);
  const FeatureSet::Input& input = training_set.feature_set[feature_index];
  const double repeated_fraction =
      divide_or_zero(std::ranges::unique(values).size(), values.size());
  const double slope = kKernel.slope_offset + (kKernel.slope_scale * std::sqrt(input.relevance));
  const double mismatch =
      input.origin == FeatureSet::Origin::same_row ? kKernel.tie_mismatch * repeated_fraction : 0;
  const double reliability = std::min(1.0, compute_mean(imputed_squares));
  costs_.push_back(
      {static_cast<float>(slope), static_cast<float>(mismatch),
       static_cast<float>(kKernel.missing_donor_fraction *
                          ((slope * (kKernel.missing_donor_offset - reliability)) + mismatch)),
       static_cast<float>(kKernel.imputed_slope_fraction * slope * square(reliability))});
}

void KernelModel::select_axes(const TrainingSet& training_set, const Matrix& imputed_features) {
  using enum FeatureSet::Origin;
  const FeatureSet& feature_set = training_set.feature_set;
  // The relevance of each feature, and of each category as the sum of its indicators'.
  std::map<std::pair<bool, std::size_t>, double> relevances;
  for (std::size_t i = feature_set.get_target_count(); i < feature_set.size(); ++i) {
    const auto& [feature, origin, relevance] = feature_set[i];
    const bool is_indicator = origin == same_row && feature.encoding == Feature::Encoding::one_hot;
    if (is_indicator || origin == target_mean ||
        feature.encoding == Feature::Encoding::random_code) {
      double& sum = relevances[{true, feature.column}];
      sum = is_indicator ? sum + relevance : std::max(sum, relevance);
    } else if (origin == same_row || origin == stacked_prediction) {
      relevances[{false, i}] = relevance;
    }
    if (origin == target_mean) relevances[{false, i}] = relevance / 2;
  }
  std::vector<std::pair<double, std::pair<bool, std::size_t>>> ranked;
  for (const auto& [source, relevance] : relevances) ranked.emplace_back(-relevance, source);
  keep_top_k(ranked, kKernel.max_axis_count, std::less());
  for (const auto& [negated_relevance, source] : ranked) {
    if (!source.first) {
      add_feature_axis(training_set, imputed_features, source.second);
      continue;
    }
    axes_.emplace_back(static_cast<std::uint32_t>(source.second), true);
    const auto mismatch = static_cast<float>(
        kKernel.mismatch_offset + (kKernel.mismatch_scale * std::sqrt(-negated_relevance)));
    costs_.push_back(
        {.mismatch = mismatch,
         .missing_donor = static_cast<float>(kKernel.missing_donor_fraction * mismatch)});
  }
}

KernelPoints KernelModel::project_rows(const Table& table, std::span<const RowIndex> rows,
                                       const Matrix& features,
                                       const Matrix& imputed_features) const {
  KernelPoints points{Matrix(rows.size(), axes_.size()), Matrix(rows.size(), axes_.size())};
  for (std::size_t a = 0; a < axes_.size(); ++a) {
    const Axis& axis = axes_[a];
    for (std::size_t r = 0; r < rows.size(); ++r) {
      bool is_missing = false;
      float& coordinate = points.coordinates[r][a];
      if (axis.is_category) {
        const Column& column = table[axis.source];
        is_missing = !column.is_observed(rows[r]);
        coordinate =
            is_missing ? -1 : static_cast<float>(column.get_key(rows[r]) & kCategoryCodeMask);
      } else {
        is_missing = std::isnan(features[r][axis.source]);
        coordinate = axis.compute_coordinate(imputed_features[r][axis.source]);
      }
      points.imputed_flags[r][a] = is_missing ? 1 : 0;
    }
  }
  return points;
}

void KernelModel::append_output(const KernelWeights& weights, std::size_t neighbor_count,
                                NeighborOutput& output) const {
  thread_local std::vector<SparseEntry> entries;
  entries.clear();
  if (weights.total > 0) index_.find_nearest(weights, neighbor_count, entries);
  output.neighbors.add_list(entries);
  output.similarities.push_back(1 / (1 + std::max(0.0F, weights.min_distance)));
  if (label_count_ == 0) {
    output.means.push_back(target_mean_ + (target_scale_ * weights.mean));
    output.variances.push_back(square(target_scale_) * weights.variance);
    output.mean_residuals.push_back(weights.mean_residual);
    return;
  }
  entries.clear();
  if (weights.total > 0) index_.sum_label_weights(weights, label_count_, kMinLabelShare, entries);
  output.label_shares.add_list(entries);
}

NeighborOutput KernelModel::fit_training_set(const TrainingSet& training_set,
                                             const Matrix& imputed_features,
                                             std::span<const Donor> donors,
                                             std::size_t output_row_count) {
  const TrainingData& data = training_set.data;
  const bool is_numeric = data.get_target_field().is_numeric();
  label_count_ = is_numeric ? 0 : data.labels.size();
  const std::vector<double> values(std::from_range, donors | std::views::transform(&Donor::value));
  target_mean_ = compute_mean(values);
  target_scale_ = std::max(compute_stddev(values), 1e-30);
  select_axes(training_set, imputed_features);
  const KernelPoints points =
      project_rows(data.table, training_set.rows, training_set.features, imputed_features);

  const bool is_small = donors.size() < kKernel.small_row_count;
  const bool is_large =
      donors.size() >= data.split.validation_rows.size() + kKernel.min_unvalidated_row_count;
  const int fold_count =
      std::min(data.split.fold_count,
               is_small ? kKernel.small_fold_count : (is_large ? 1 : kKernel.medium_fold_count));
  std::vector<KernelDonor> kernel_donors;
  std::vector<DonorExclusion> exclusions;
  for (std::size_t r = 0; r < donors.size(); ++r) {
    const RowIndex row = training_set.rows[r];
    const MaskWindow window = data.split.mask_windows[row];
    const std::int8_t fold = training_set.fold_ids[r];
    kernel_donors.push_back({static_cast<float>((values[r] - target_mean_) / target_scale_),
                             donors[r].residual, is_numeric ? 0 : donors[r].label, row,
                             data.split.cv_group_ids[row], fold < 0 ? -1 : fold % fold_count});
    exclusions.push_back({static_cast<float>(row) - static_cast<float>(window.before),
                          static_cast<float>(row + window.after),
                          static_cast<float>(data.split.cv_group_ids[row])});
  }
  std::vector<std::vector<AxisCosts>> fold_costs(fold_count);
  parallel_for(fold_costs.size(), [&](std::size_t fold) {
    std::vector<std::uint32_t> queries = make_index_range<std::uint32_t>(donors.size());
    std::erase_if(queries, [&](auto r) { return std::cmp_equal(kernel_donors[r].fold, fold); });
    fold_costs[fold] =
        fit_axis_costs({points, kernel_donors, exclusions, is_numeric}, costs_, std::move(queries),
                       is_small ? static_cast<int>(fold) : static_cast<int>(DonorExclusion().fold),
                       data.seed + fold);
  });
  costs_ = average_costs(fold_costs);
  index_ = KernelIndex(points, kernel_donors, costs_);

  constexpr std::size_t chunk_row_count = 2048;
  std::vector<NeighborOutput> parts((output_row_count / chunk_row_count) + 1);
  parallel_chunks(output_row_count, chunk_row_count, [&](std::size_t begin, std::size_t end) {
    KernelWeights weights;
    for (std::size_t r = begin; r < end; ++r) {
      const int fold = kernel_donors[r].fold;
      index_.compute_weights(points, r, fold < 0 ? costs_ : fold_costs[fold], exclusions[r],
                             weights);
      append_output(weights, 1, parts[begin / chunk_row_count]);
    }
  });
  index_.discard_validation_data();
  NeighborOutput output;
  for (const NeighborOutput& part : parts) append_rows(part, output);
  return output;
}

NeighborOutput KernelModel::predict_rows(const PredictionRequest& request, const Matrix& features,
                                         const Matrix& imputed_features) const {
  const KernelPoints points = project_rows(request.table, request.rows, features, imputed_features);
  NeighborOutput output;
  KernelWeights weights;
  for (std::size_t r = 0; r < request.rows.size(); ++r) {
    index_.compute_weights(points, r, costs_, {}, weights);
    append_output(weights, kEvidenceDonorCount, output);
  }
  return output;
}

void KernelModel::validate(const ModelShape& shape, std::size_t feature_count,
                           std::size_t donor_count) const {
  check_model(costs_.size() == axes_.size() && label_count_ <= shape.label_count &&
              (label_count_ == 0) == shape.schema[shape.target_column].is_numeric());
  for (const Axis& axis : axes_) {
    check_model(axis.source < (axis.is_category ? shape.schema.size() : feature_count));
    check_model(
        axis.is_category ||
        (!axis.knots.empty() && axis.knots.size() == axis.knot_coordinates.size() &&
         std::ranges::adjacent_find(axis.knots, std::not_fn(std::less())) == axis.knots.end() &&
         !std::isnan(axis.knots[0])));
  }
  index_.validate(axes_.size(), donor_count, label_count_);
}

}  // namespace cellfill
