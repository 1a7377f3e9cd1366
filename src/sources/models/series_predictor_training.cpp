#include <algorithm>

#include "base/parallel.h"
#include "base/random.h"
#include "ml/ridge.h"
#include "sources/models/series_predictor.h"

namespace cellfill {
namespace {

struct SeriesTrainingParameters {
  std::size_t min_observed_row_count = 12;
  std::size_t max_covariate_count = 10;
  std::size_t min_rows_per_covariate = 15;
  std::ptrdiff_t min_end_example_count = 16;  // Fewer cannot give extrapolation its own weight.
  // The regression trains on the validation rows alone, which in a large table are a single fold.
  // So it divides them itself, into consecutive ranges.
  int fold_count = 5;
  std::size_t min_own_example_count = 60;  // For a series to get a regression of its own.
  std::size_t kernel_sample_count = 500;
  double kernel_ridge_penalty = 10;
  // From quickly mean-reverting to a random walk, and from wavy to a nearly straight trend.
  std::array<KrigingKernel, 7> kernels{
      {{3, false}, {12, false}, {60, false}, {2000, false}, {2, true}, {8, true}, {60, true}}};
  std::array<double, 3> noise_ratios{0.3, 2, 12};
  // A logarithm is tried if the largest values are this many times the smallest.
  double min_log_range_ratio = 3;
  double max_error_ratio = 2;  // A variant with a larger squared error than the best's is dropped.
};
constexpr SeriesTrainingParameters kSeriesTraining;

// No logarithm if the column has a negative value or a narrow range.
SeriesScale choose_log_scale(const Column& column) {
  std::vector<double> values;
  for (const RowIndex row : column.get_observed_rows()) values.push_back(column.get_number(row));
  if (values.empty() || column.get_field().kind == LogicalType::date) return {};
  const auto [min_value, max_value] = std::ranges::minmax(values);
  if (!(min_value >= 0 && max_value > kSeriesTraining.min_log_range_ratio * min_value)) return {};
  std::erase(values, 0);
  return {.log_offset = min_value > 0 ? 0 : compute_quantile(std::move(values), 0.1)};
}

// The absolute correlation of two columns' changes between consecutive rows of a series.
double correlate_changes(const RowOrder& order, std::span<const RowIndex> rows, const Column& a,
                         const SeriesScale& a_scale, const Column& b, const SeriesScale& b_scale) {
  double product = 0;
  double a_squares = 0;
  double b_squares = 0;
  for (const RowIndex row : rows) {
    if (row == 0 || !order.is_same_group(row, row - 1)) continue;
    const auto get_change = [&](const Column& column, const SeriesScale& scale) {
      return scale.transform_value(column.get_number(row)) -
             scale.transform_value(column.get_number(row - 1));
    };
    const double a_change = get_change(a, a_scale);
    const double b_change = get_change(b, b_scale);
    if (std::isnan(a_change + b_change)) continue;
    product += a_change * b_change;
    a_squares += square(a_change);
    b_squares += square(b_change);
  }
  return divide_or_zero(std::abs(product), std::sqrt(a_squares * b_squares));
}

}  // namespace

double SeriesPredictor::compute_residual(double value, const Interpolation& interpolation) const {
  const double residual = scale_.transform_value(value) - interpolation.value;
  return scale_.wrap_period > 0 ? std::remainder(residual, scale_.wrap_period) : residual;
}

// The covariates are on a logarithmic scale if the target is, so that ratios are linear.
void SeriesPredictor::set_scale(const TrainingData& data, const SeriesScale& scale) {
  const Table& table = data.table;
  scale_ = scale;
  const RowOrder order = create_row_order(table, target_column_);
  std::vector<std::pair<double, Covariate>> ranked;
  for (const std::size_t column : data.feature_columns) {
    if (!table[column].get_field().has_numbers() || table.series_key.contains(column)) continue;
    const Covariate covariate{column,
                              scale.log_offset ? choose_log_scale(table[column]) : SeriesScale()};
    const double correlation =
        correlate_changes(order, data.split.validation_rows, data.get_target(), scale,
                          table[column], covariate.scale);
    if (correlation > 0) ranked.emplace_back(correlation, covariate);
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  ranked.resize(std::min({ranked.size(), kSeriesTraining.max_covariate_count,
                          data.observed_rows.size() / kSeriesTraining.min_rows_per_covariate}));
  covariates_.clear();
  for (const auto& entry : ranked) covariates_.push_back(entry.second);
  if (scale.wrap_period > 0) return;
  period_ = find_seasonal_period(table, target_column_, scale);
  if (!data.is_transductive) return;
  panels_.emplace_back(table, target_column_, scale, 0);
  if (period_ > 0) panels_.emplace_back(table, target_column_, scale, period_);
  if (panels_[0].empty()) panels_.clear();
}

double SeriesPredictor::select_kernel(const TrainingData& data, bool is_smooth) {
  const auto rows =
      Random(data.seed).sample(data.split.validation_rows, kSeriesTraining.kernel_sample_count);
  const PredictionRequest request{data.table, rows, data.split.get_mask()};
  std::vector<Neighborhood> neighborhoods;
  for (const RowIndex row : rows) {
    if (Neighborhood neighborhood = gather_neighborhood(request, row); !neighborhood.window.empty())
      neighborhoods.push_back(std::move(neighborhood));
  }
  if (neighborhoods.empty()) return kInfinity;

  KrigingKernel best_kernel;
  double best_error = kInfinity;
  const auto test_kernel = [&](const KrigingKernel& kernel) {
    kernel_ = kernel;
    std::vector<Interpolation> interpolations;
    std::vector<std::vector<double>> features;
    std::vector<double> targets;
    for (const Neighborhood& neighborhood : neighborhoods) {
      const Interpolation& interpolation =
          interpolations.emplace_back(interpolate_cell(neighborhood));
      std::ranges::replace_if(
          features.emplace_back(interpolation.errors),
          [](double error) { return std::isnan(error); }, 0);
      targets.push_back(
          compute_residual(data.get_target().get_number(neighborhood.window.get_row()),
                           interpolation) /
          interpolation.standard_error);
    }
    const std::vector<double> weights =
        fit_ridge(features, targets, kSeriesTraining.kernel_ridge_penalty);
    double error = 0;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const auto restore_value = [&](double standardized) {
        return scale_.inverse_transform_value(interpolations[i].value +
                                              (standardized * interpolations[i].standard_error));
      };
      error += square(restore_value(targets[i]) -
                      restore_value(dot(features[i], weights) + weights.back()));
    }
    if (error < best_error) std::tie(best_kernel, best_error) = std::pair(kernel, error);
  };
  for (const KrigingKernel& kernel : kSeriesTraining.kernels) {
    if (kernel.is_smooth == is_smooth) test_kernel(kernel);
  }
  const KrigingKernel noiseless_kernel = best_kernel;
  for (const double noise_ratio : kSeriesTraining.noise_ratios)
    test_kernel({noiseless_kernel.length_scale, noiseless_kernel.is_smooth, noise_ratio});
  // Noise looks like a short length scale, so a noisy series is tried again with a longer one.
  if (best_kernel.noise_ratio > 0) {
    const KrigingKernel noisy_kernel = best_kernel;
    test_kernel(
        {5 * noisy_kernel.length_scale, noisy_kernel.is_smooth, 4 * noisy_kernel.noise_ratio});
  }
  kernel_ = best_kernel;
  return best_error;
}

SeriesPredictor::ErrorRegression SeriesPredictor::fit_regression(
    const TrainingData& data, std::span<const Example> examples, OutputIndex output,
    CandidateBatch& oof_candidates) const {
  ErrorRegression regression;
  Matrix errors(examples.size(), examples.front().interpolation.errors.size());
  for (std::size_t k = 0; k < errors.get_column_count(); ++k) {
    double squares = 0;
    std::size_t count = 0;
    for (const Example& example : examples) {
      if (std::isnan(example.interpolation.errors[k])) continue;
      squares += square(example.interpolation.errors[k]);
      ++count;
    }
    const double scale = squares > 0 ? std::sqrt(divide_or_zero(squares, count)) : 1;
    regression.feature_scales.push_back(scale);
    for (std::size_t r = 0; r < examples.size(); ++r)
      errors[r][k] = static_cast<float>(examples[r].interpolation.errors[k] / scale);
  }
  std::vector<std::int8_t> fold_ids;
  for (std::size_t r = 0; r < examples.size(); ++r)
    fold_ids.push_back(static_cast<std::int8_t>(r * kSeriesTraining.fold_count / examples.size()));
  const std::vector<Gaussian> models =
      fit_gaussians(errors, 1, fold_ids, kSeriesTraining.fold_count);
  regression.model = models.back();
  for (std::size_t r = 0; r < examples.size(); ++r) {
    const auto& [index, neighborhood, interpolation] = examples[r];
    add_candidate(data.table, neighborhood, interpolation, regression.feature_scales,
                  models[fold_ids[r]], output, oof_candidates[index]);
  }
  return regression;
}

CandidateBatch SeriesPredictor::fit_regressions(const TrainingData& data) {
  const std::vector<RowIndex>& rows = data.split.validation_rows;
  const PredictionRequest request{data.table, rows, data.split.get_mask()};
  std::vector<Example> examples;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Neighborhood neighborhood = gather_neighborhood(request, rows[i]);
    if (neighborhood.window.empty()) continue;
    Interpolation interpolation = interpolate_cell(neighborhood);
    interpolation.errors[0] =
        compute_residual(data.get_target().get_number(rows[i]), interpolation) /
        interpolation.standard_error;
    examples.push_back({i, std::move(neighborhood), std::move(interpolation)});
  }
  has_end_output_ = std::ranges::count_if(examples, [](const Example& example) {
                      return example.neighborhood.window.is_one_sided();
                    }) >= kSeriesTraining.min_end_example_count;
  CandidateBatch oof_candidates(rows.size());
  ErrorRegression pooled = fit_regression(data, examples, kAllSeries, oof_candidates);
  feature_scales_ = std::move(pooled.feature_scales);
  model_ = std::move(pooled.model);

  // The series of a panel differ in how they follow their season and each other.
  const auto get_series = [&](const Example& example) {
    return hash_series(data.table, rows[example.validation_index]);
  };
  const auto is_same_series = [&](const Example& a, const Example& b) {
    return get_series(a) == get_series(b);
  };
  for (const auto series : examples | std::views::chunk_by(is_same_series)) {
    if (panels_.empty() || series.size() < kSeriesTraining.min_own_example_count) continue;
    own_regressions_[get_series(series.front())] =
        fit_regression(data, series, kOwnSeries, oof_candidates);
  }

  // The blender measures errors on a line, so a wrapped estimate is unwrapped toward the true
  // value.
  for (std::size_t i = 0; i < rows.size() && wraps_around(); ++i) {
    const double true_value = data.get_target().get_number(rows[i]);
    for (Candidate& candidate : oof_candidates[i])
      candidate.number =
          true_value + std::remainder(candidate.number - true_value, scale_.wrap_period);
  }
  return oof_candidates;
}

std::vector<FitResult> SeriesPredictor::fit_predictors(const TrainingData& data) {
  const Table& table = data.table;
  const Column& target = data.get_target();
  if (!data.use_order || table.series_key.empty() ||
      table.series_key.contains(data.target_column) || !target.get_field().is_numeric() ||
      data.observed_rows.size() < kSeriesTraining.min_observed_row_count)
    return {};
  const bool is_signed = std::ranges::any_of(
      data.observed_rows, [&](RowIndex row) { return target.get_number(row) < 0; });

  std::vector<SeriesScale> scales{{.wrap_period = find_wrap_period(table, data.target_column)}};
  if (scales[0].wrap_period > 0) {
    scales[0].wrap_center = is_signed ? 0 : scales[0].wrap_period / 2;
  } else if (const SeriesScale log_scale = choose_log_scale(target); log_scale.log_offset) {
    scales.push_back(log_scale);
  }
  std::vector<std::pair<double, SeriesPredictor>> variants(2 * scales.size());
  const double time_step = compute_time_step(table);
  parallel_for(scales.size(), [&](std::size_t i) {
    SeriesPredictor predictor;
    predictor.target_column_ = data.target_column;
    predictor.time_step_ = time_step;
    predictor.is_nonnegative_ = !is_signed;
    predictor.set_scale(data, scales[i]);
    for (const bool is_smooth : {false, true}) {
      const double error = predictor.select_kernel(data, is_smooth);
      variants[(2 * i) + (is_smooth ? 1 : 0)] = {error, predictor};
    }
  });
  std::ranges::stable_sort(variants, {}, [](const auto& variant) { return variant.first; });
  // Wrapped estimates cannot be averaged.
  if (scales[0].wrap_period > 0) variants.resize(1);
  std::erase_if(variants, [max_error = kSeriesTraining.max_error_ratio *
                                       variants[0].first](const auto& variant) {
    return !std::isfinite(variant.first) || variant.first > max_error;
  });

  std::vector<FitResult> results(variants.size());
  parallel_for(variants.size(), [&](std::size_t i) {
    const auto predictor = std::make_shared<SeriesPredictor>(std::move(variants[i].second));
    results[i] = {predictor, predictor->fit_regressions(data)};
  });
  return results;
}

}  // namespace cellfill
