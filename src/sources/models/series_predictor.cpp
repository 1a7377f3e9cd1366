#include "sources/models/series_predictor.h"

#include <fmt/format.h>

#include "serialization/archive.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Each seasonal feature is a mean over these numbers of periods, in both directions. The last two
// are for working weeks and weeks of daily seasons. Part of the stored feature definition.
constexpr std::array<std::ptrdiff_t, 2> kNearLags{1, 2};
constexpr std::array<std::ptrdiff_t, 8> kFarLags{3, 4, 6, 8, 9, 11, 12, 13};
constexpr std::array<std::ptrdiff_t, 4> kWorkingWeekLags{5, 10, 15, 20};
constexpr std::array<std::ptrdiff_t, 4> kWeekLags{7, 14, 21, 28};
constexpr std::array<std::span<const std::ptrdiff_t>, 4> kSeasonalLags{kNearLags, kFarLags,
                                                                       kWorkingWeekLags, kWeekLags};

// The best covariates also get a seasonal feature, so that the regression can use their anomalies.
constexpr std::size_t kSeasonalCovariateCount = 2;
constexpr std::array<std::ptrdiff_t, 5> kCovariateLags{1, 2, 3, 7, 14};

// The mean of the column's differences over the seasons at these lags that have the nearest
// neighbors.
std::vector<double> compute_seasonal_differences(const SeriesWindow& window, const Column& column,
                                                 const SeriesScale& scale, std::size_t period,
                                                 std::span<const std::ptrdiff_t> lags) {
  std::vector<double> mean;
  double count = 0;
  for (const std::ptrdiff_t lag : lags) {
    for (const std::ptrdiff_t period_count : {-lag, lag}) {
      const auto get_value = [&](RowIndex row) {
        return scale.transform_value(window.get_lagged_value(
            column, row, period_count * static_cast<std::ptrdiff_t>(period)));
      };
      if (!window.has_nearest_values(get_value)) continue;
      const std::vector<double> differences = window.compute_differences(get_value);
      if (differences.empty()) continue;
      mean.resize(differences.size());
      ++count;
      for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += (differences[i] - mean[i]) / count;
    }
  }
  return mean;
}

}  // namespace

SeriesPredictor::Neighborhood SeriesPredictor::gather_neighborhood(const PredictionRequest& request,
                                                                   RowIndex row) const {
  const Table& table = request.table;
  Neighborhood neighborhood{{request, target_column_, row, time_step_}, {}, {}};
  auto& [window, values, features] = neighborhood;
  if (window.empty()) return neighborhood;
  for (const RowIndex neighbor : window.get_neighbor_rows()) {
    double value = scale_.transform_value(table[target_column_].get_number(neighbor));
    if (scale_.wrap_period > 0 && !values.empty())
      value = values.back() + std::remainder(value - values.back(), scale_.wrap_period);
    values.push_back(value);
  }

  for (const Covariate& covariate : covariates_) {
    features.push_back(window.compute_differences([&](RowIndex other) {
      return covariate.scale.transform_value(table[covariate.column].get_number(other));
    }));
  }
  if (period_ > 0) {
    for (const auto& lags : kSeasonalLags)
      features.push_back(
          compute_seasonal_differences(window, table[target_column_], scale_, period_, lags));
    for (const auto& [column, scale] :
         std::span(covariates_).first(std::min(covariates_.size(), kSeasonalCovariateCount)))
      features.push_back(
          compute_seasonal_differences(window, table[column], scale, period_, kCovariateLags));
  }
  for (const PanelValues& panel : panels_) panel.append_differences(window, features);
  return neighborhood;
}

SeriesPredictor::Interpolation SeriesPredictor::interpolate_cell(
    const Neighborhood& neighborhood) const {
  const auto [weights, standard_error] =
      compute_kriging_weights(kernel_, neighborhood.window.get_offsets());
  Interpolation interpolation{dot(weights, neighborhood.values), standard_error, {kNaN}};
  for (const std::vector<double>& differences : neighborhood.features)
    interpolation.errors.push_back(
        differences.empty() ? kNaN : -dot(weights, differences) / standard_error);
  return interpolation;
}

std::uint64_t SeriesPredictor::hash_series(const Table& table, RowIndex row) {
  std::uint64_t hash = 0;
  for (const std::size_t column : table.series_key.group_columns)
    hash = combine_hashes(hash, table[column].get_key(row));
  return hash;
}

void SeriesPredictor::add_candidate(const Table& table, const Neighborhood& neighborhood,
                                    const Interpolation& interpolation,
                                    std::span<const double> feature_scales, const Gaussian& model,
                                    OutputIndex output, CandidateList& candidates) const {
  if (neighborhood.window.is_one_sided() && has_end_output_) {
    if (output == kOwnSeries) return;
    output = kSeriesEnd;
  }
  std::vector<float> row(feature_scales.size(), kNaNf);
  for (std::size_t i = 1; i < std::min(row.size(), interpolation.errors.size()); ++i)
    row[i] = static_cast<float>(interpolation.errors[i] / feature_scales[i]);
  const double variance = model.impute_row(row);
  const double unit = feature_scales[0] * interpolation.standard_error;
  const double transformed_value = interpolation.value + (row[0] * unit);
  double value = scale_.inverse_transform_value(transformed_value);
  const double error =
      scale_.inverse_transform_value(transformed_value + (std::sqrt(variance) * unit)) - value;
  if (!std::isfinite(value + error)) return;
  if (is_nonnegative_ && scale_.wrap_period == 0) value = std::max(value, 0.0);
  if (scale_.wrap_period > 0)
    value = scale_.wrap_center + std::remainder(value - scale_.wrap_center, scale_.wrap_period);

  DonorRows donors;
  const std::span<const RowIndex> rows = neighborhood.window.get_neighbor_rows();
  const std::size_t next_index = neighborhood.window.get_next_index();
  if (next_index > 0) donors.add_row(table.row_numbers[rows[next_index - 1]]);
  if (next_index < rows.size()) donors.add_row(table.row_numbers[rows[next_index]]);
  candidates.push_back({.output_index = output,
                        .score = static_cast<float>(error),
                        .number = value,
                        .provenance = donors});
}

std::vector<OutputSpec> SeriesPredictor::get_output_specs() const {
  // Extrapolation is a separate output, so that the blender weights it separately.
  std::vector<OutputSpec> specs{{.name = "series", .kind = OutputKind::point_estimate},
                                {.name = "end of a series", .kind = OutputKind::point_estimate}};
  if (!own_regressions_.empty())
    specs.push_back({.name = "series, fitted alone", .kind = OutputKind::point_estimate});
  return specs;
}

CandidateBatch SeriesPredictor::predict_candidates(const PredictionRequest& request) const {
  CandidateBatch batch(request.rows.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Neighborhood neighborhood = gather_neighborhood(request, request.rows[i]);
    if (neighborhood.window.empty()) continue;
    const Interpolation interpolation = interpolate_cell(neighborhood);
    add_candidate(request.table, neighborhood, interpolation, feature_scales_, model_, kAllSeries,
                  batch[i]);
    if (const auto own = own_regressions_.find(hash_series(request.table, request.rows[i]));
        own != own_regressions_.end()) {
      add_candidate(request.table, neighborhood, interpolation, own->second.feature_scales,
                    own->second.model, kOwnSeries, batch[i]);
    }
  }
  return batch;
}

Evidence SeriesPredictor::explain_candidate(const Table& table, RowIndex /*row*/,
                                            const Candidate& candidate,
                                            std::string_view /*value*/) const {
  std::vector<std::string> inputs{"its own series over time"};
  if (period_ > 0) inputs.push_back(fmt::format("its season of {} rows", period_));
  if (!covariates_.empty()) inputs.emplace_back("the row's other numbers");
  if (!panels_.empty()) inputs.emplace_back("the other series");
  return {.text = fmt::format("from {}: {}", join_list(inputs, "and"),
                              table[target_column_].get_field().format_value(candidate.number)),
          .rows = candidate.get_donor_row_numbers()};
}

void SeriesPredictor::validate(const ModelShape& shape) const {
  check_model(target_column_ == shape.target_column && !feature_scales_.empty() &&
              period_ <= std::numeric_limits<std::uint16_t>::max());
  for (const Covariate& covariate : covariates_)
    check_model(covariate.column < shape.schema.size());
  model_.validate(feature_scales_.size());
}

}  // namespace cellfill

CELLFILL_STORED_PREDICTOR(SeriesPredictor, "SeriesPredictor")
